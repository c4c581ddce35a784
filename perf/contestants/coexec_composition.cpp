// Fork-join, timers, channels and locks. A program of its own, so that it compiles beside coexec.cpp.
#include "contestants/coexec_pool.hpp"
#include "scenarios/coroutines.hpp"
#include "scenarios/pools.hpp"
#include "scenarios/trees.hpp"

namespace perf {
namespace {

struct Pool : CoexecPool {
  using CoexecPool::CoexecPool;

  void parallelFor(Count size, const auto& body) {
    coexec::parallelFor(executor, Count{0}, size, body).get();
  }

  static Coroutine nap(std::chrono::microseconds duration) {
    co_await coexec::sleepFor(duration);
    Tally::add(1);
  }

  // The child suspends, so the timer has to be armed.
  static Coroutine yieldUnderTimeouts(Count times) {
    for (Count done = 0; done < times; ++done) {
      co_await coexec::withTimeout(yieldOnce(), kLongTimeout);
      Tally::add(1);
    }
  }

  static Coroutine yieldOnce() { co_await coexec::yield(); }
};

struct Channel {
  Channel(Pool&, Count capacity) : channel(capacity) {}

  Coroutine send(Count items) {
    for (Count number = 1; number <= items; ++number) co_await channel.send(number);
  }

  Coroutine receive(Count items) {
    for (Count taken = 0; taken < items; ++taken) Tally::add((co_await channel.receive()).value());
  }

  Coroutine relay(Count items) {
    for (Count number = 1; number <= items; ++number) {
      co_await channel.send(number);
      Tally::add((co_await channel.receive()).value());
    }
  }

  coexec::Channel<Count> channel;
};

template <class Acquire>
Coroutine passThrough(Acquire acquire, Section& section, Count times) {
  for (Count done = 0; done < times; ++done) {
    const auto held = co_await acquire();
    section.enter();
    if (section.isContended()) co_await coexec::yield();
    section.leave();
  }
}

struct Mutex {
  Mutex(Pool&, Count) {}

  Coroutine hold(Section& section, Count times) {
    return passThrough([this] { return mutex.lock(); }, section, times);
  }

  coexec::Mutex mutex;
};

struct Semaphore {
  Semaphore(Pool&, Count permits) : semaphore(permits) {}

  Coroutine hold(Section& section, Count times) {
    return passThrough([this] { return semaphore.acquire(); }, section, times);
  }

  coexec::Semaphore semaphore;
};

}  // namespace

Catalog catalog() {
  return {"coexec",
          {{"coexec", "fibonacci", forkJoin<Pool, Fibonacci>},
           {"coexec", "queens", forkJoin<Pool, Queens>},
           {"coexec", "tenWay", forkJoin<Pool, TenWay>},
           {"coexec", "parallelFor", parallelFor<Pool>},
           {"coexec", "sleeps", sleeps<Pool>},
           {"coexec", "sleepers", sleepers<Pool>},
           {"coexec", "timeouts", timeouts<Pool>},
           {"coexec", "channel", channel<Pool, Channel>},
           {"coexec", "sharedChannel", channel<Pool, Channel>},
           {"coexec", "mutex", locking<Pool, Mutex>},
           {"coexec", "semaphore", locking<Pool, Semaphore>}}};
}

}  // namespace perf
