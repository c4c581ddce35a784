// Cobalt's channel is not thread-safe, so it runs on one thread whatever the worker count.
// It sits out the workload with several senders, in which Boost 1.88's loses items: a woken sender's place
// is not kept for it.
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/cobalt/channel.hpp>
#include <boost/cobalt/spawn.hpp>
#include <boost/cobalt/task.hpp>

#include "contestants/boost_version.hpp"
#include "scenarios/coroutines.hpp"

namespace perf {
namespace {

namespace asio = boost::asio;
namespace cobalt = boost::cobalt;
using Coroutine = cobalt::task<void>;

class Loop {
 public:
  explicit Loop(Count) {}

  cobalt::executor executor() { return context_.get_executor(); }
  auto start(Coroutine coroutine) {
    return cobalt::spawn(executor(), std::move(coroutine), asio::use_future);
  }

 private:
  void run(const std::stop_token& stop) {
    const auto keepRunning = asio::make_work_guard(context_);
    const std::stop_callback onStop(stop, [this] { context_.stop(); });
    cobalt::this_thread::set_executor(executor());
    context_.run();
  }

  asio::io_context context_{1};
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

struct Channel {
  Channel(Loop& loop, Count capacity) : channel(capacity, loop.executor()) {}

  Coroutine send(Count items) {
    for (Count number = 1; number <= items; ++number) co_await channel.write(number);
  }

  Coroutine receive(Count items) {
    for (Count taken = 0; taken < items; ++taken) Tally::add(co_await channel.read());
  }

  Coroutine relay(Count items) {
    for (Count number = 1; number <= items; ++number) {
      co_await channel.write(number);
      Tally::add(co_await channel.read());
    }
  }

  cobalt::channel<Count> channel;
};

}  // namespace

Catalog catalog() { return {boostVersion("Cobalt"), {{"cobalt", "channel", channel<Loop, Channel>}}}; }

}  // namespace perf
