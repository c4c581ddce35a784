#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "contestants/boost_version.hpp"
#include "scenarios/pools.hpp"
#include "scenarios/tasks.hpp"

namespace perf {
namespace {

struct Pool {
  explicit Pool(Count workers) : threads(workers) {}

  void post(auto task) { boost::asio::post(threads, std::move(task)); }
  auto submit(auto job) { return submitPackaged(*this, std::move(job)); }

  boost::asio::thread_pool threads;
};

}  // namespace

Catalog catalog() {
  return {boostVersion("Asio"), poolEntries<Pool>("asio") + Entries{{"asio", "lifecycle", lifecycle<Pool>}}};
}

}  // namespace perf
