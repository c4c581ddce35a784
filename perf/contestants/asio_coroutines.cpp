// Apart from asio.cpp, which also builds with a Boost that is too old for this.
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/concurrent_channel.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_future.hpp>

#include "contestants/boost_version.hpp"
#include "scenarios/coroutines.hpp"

namespace perf {
namespace {

namespace asio = boost::asio;
using asio::deferred;
using boost::system::error_code;

// Naming the executor's type spares Asio the type erasure of its default.
using Executor = asio::thread_pool::executor_type;
using Coroutine = asio::awaitable<void, Executor>;
using Timer = asio::steady_timer::rebind_executor<Executor>::other;

template <class Host>
asio::awaitable<Count, Host> echoing(Echo echo) {
  co_return echo();
}

template <class Host>
Coroutine awaitEchoesOn(Host host, Count times) {
  for (Count number = 1; number <= times; ++number)
    Tally::add(co_await co_spawn(host, echoing<Host>(Echo{number}), deferred));
}

class Pool {
 public:
  explicit Pool(Count workers) : threads_(workers) {}

  Executor executor() { return threads_.get_executor(); }
  auto yield() { return asio::post(executor(), deferred); }

  auto start(Coroutine coroutine) { return co_spawn(executor(), std::move(coroutine), asio::use_future); }
  void detach(Coroutine coroutine) { co_spawn(executor(), std::move(coroutine), asio::detached); }

  Coroutine awaitEchoes(Count times) { return awaitEchoesOn(executor(), times); }

  Coroutine nap(std::chrono::microseconds duration) {
    Timer timer(executor(), duration);
    co_await timer.async_wait(deferred);
    Tally::add(1);
  }

  Coroutine yieldUnderTimeouts(Count times) {
    Timer timer(executor());
    for (Count done = 0; done < times; ++done) {
      timer.expires_after(kLongTimeout);
      timer.async_wait([](error_code) {});
      co_await yield();
      Tally::add(timer.cancel());
    }
  }

 private:
  asio::thread_pool threads_;
};

struct Serial {
  explicit Serial(Pool& pool) : strand(pool.executor()) {}

  void post(auto task) { asio::post(strand, std::move(task)); }
  Coroutine awaitEchoes(Count times) { return awaitEchoesOn(strand, times); }

  asio::strand<Executor> strand;
};

struct Channel {
  Channel(Pool& pool, Count capacity) : channel(pool.executor(), capacity) {}

  Coroutine send(Count items) {
    for (Count number = 1; number <= items; ++number)
      co_await channel.async_send(error_code(), number, deferred);
  }

  Coroutine receive(Count items) {
    for (Count taken = 0; taken < items; ++taken) Tally::add(co_await channel.async_receive(deferred));
  }

  Coroutine relay(Count items) {
    for (Count number = 1; number <= items; ++number) {
      co_await channel.async_send(error_code(), number, deferred);
      Tally::add(co_await channel.async_receive(deferred));
    }
  }

  asio::experimental::concurrent_channel<Executor, void(error_code, Count)> channel;
};

// Asio has no lock. Its stand-in is a channel with a place for each permit, tried before it is awaited.
struct Lock {
  Lock(Pool& owner, Count permits) : pool(owner), places(owner.executor(), permits) {}

  Coroutine hold(Section& section, Count times) {
    for (Count done = 0; done < times; ++done) {
      if (!places.try_send()) co_await places.async_send(deferred);
      section.enter();
      if (section.isContended()) co_await pool.yield();
      section.leave();
      places.try_receive([](auto...) {});
    }
  }

  Pool& pool;
  asio::experimental::concurrent_channel<Executor, void()> places;
};

}  // namespace

Catalog catalog() {
  return {boostVersion("Asio"),
          {{"asio", "await", await<Pool>},
           {"asio", "hops", hops<Pool>},
           {"asio", "serial", serial<Pool, Serial>},
           {"asio", "serialAwait", serialAwait<Pool, Serial>},
           {"asio", "sleeps", sleeps<Pool>},
           {"asio", "sleepers", sleepers<Pool>},
           {"asio", "timeouts", timeouts<Pool>},
           {"asio", "channel", channel<Pool, Channel>},
           {"asio", "sharedChannel", channel<Pool, Channel>},
           {"asio", "mutex", locking<Pool, Lock>},
           {"asio", "semaphore", locking<Pool, Lock>}}};
}

}  // namespace perf
