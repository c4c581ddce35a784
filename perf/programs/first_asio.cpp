// The README's first program with Asio, and only the headers that it needs. Compiling it is what is timed.
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

namespace asio = boost::asio;
using namespace std::chrono_literals;

asio::awaitable<int> half() { co_return 21; }

asio::awaitable<int> answer(asio::thread_pool& pool) {
  co_return 2 * co_await asio::co_spawn(pool, half(), asio::use_awaitable);
}

int main() {
  asio::thread_pool pool(2);
  int a = asio::post(pool, asio::use_future([] { return 21; })).get();
  std::future<int> b = asio::co_spawn(pool, answer(pool), asio::use_future);
  return b.wait_for(1s) == std::future_status::ready && a * 2 == b.get() ? 0 : 1;
}
