#include <boost/lockfree/queue.hpp>

#include "contestants/boost_version.hpp"
#include "scenarios/queues.hpp"

namespace perf {
namespace {

struct Queue {
  explicit Queue(Count capacity) : queue(capacity) {}

  auto producer() {
    return [this](Count number) { return queue.bounded_push(number); };
  }
  auto consumer() {
    return [this](Count& number) { return queue.pop(number); };
  }

  boost::lockfree::queue<Count> queue;
};

}  // namespace

Catalog catalog() { return {boostVersion("Lockfree"), {{"lockfree", "transfer", transfer<Queue>}}}; }

}  // namespace perf
