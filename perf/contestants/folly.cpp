#include <folly/MPMCQueue.h>
#include <folly/Singleton.h>
#include <folly/coro/AsyncScope.h>
#include <folly/coro/BoundedQueue.h>
#include <folly/coro/CurrentExecutor.h>
#include <folly/coro/Mutex.h>
#include <folly/coro/Sleep.h>
#include <folly/coro/Task.h>
#include <folly/coro/Timeout.h>
#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/executors/SerialExecutor.h>
#include <folly/executors/task_queue/LifoSemMPMCQueue.h>
#include <folly/executors/task_queue/PriorityLifoSemMPMCQueue.h>
#include <folly/fibers/Semaphore.h>
#include <folly/futures/Future.h>

#include "scenarios/coroutines.hpp"
#include "scenarios/pools.hpp"
#include "scenarios/queues.hpp"
#include "scenarios/saturation.hpp"
#include "scenarios/tasks.hpp"

namespace perf {
namespace {

namespace coro = folly::coro;
using Coroutine = coro::Task<>;

using Threads = folly::CPUThreadPoolExecutor;

coro::Task<Count> echoing(Echo echo) { co_return echo(); }

Coroutine awaitEchoesOn(folly::Executor* host, Count times) {
  for (Count number = 1; number <= times; ++number)
    Tally::add(co_await co_withExecutor(host, echoing(Echo{number})));
}

class Pool {
 public:
  explicit Pool(Count workers) : Pool(workers, Threads::makeDefaultQueue()) {}

  // `size` is a number of threads, or the most and the fewest.
  Pool(auto size, std::unique_ptr<folly::BlockingQueue<Threads::CPUTask>> queue)
      : executor_(size, std::move(queue)) {
    // The part of folly::Init that the timers need.
    folly::SingletonVault::singleton()->registrationComplete();
  }

  Threads& executor() { return executor_; }

  void post(folly::Func task) { executor_.add(std::move(task)); }
  template <class Job>
  folly::Future<std::invoke_result_t<Job&>> submit(Job job) {
    return folly::via(&executor_, std::move(job));
  }

  Count invokeAll(const std::vector<Echo>& tasks) {
    Count sum = 0;
    for (const auto& result : folly::collectAll(submitEach(tasks)).get()) sum += result.value();
    return sum;
  }

  Count invokeAny(const std::vector<Echo>& tasks) {
    return folly::collectAnyWithoutException(submitEach(tasks)).get().second;
  }

  auto start(Coroutine coroutine) { return co_withExecutor(&executor_, std::move(coroutine)).start(); }

  void detach(Coroutine coroutine) {
    co_withExecutor(&executor_, std::move(coroutine)).start([](auto&& result) { result.throwUnlessValue(); });
  }

  Coroutine awaitEchoes(Count times) { return awaitEchoesOn(&executor_, times); }

  void cancelNaps(Count count, const Tally& tally) {
    coro::CancellableAsyncScope scope;
    for (Count index = 0; index < count; ++index) scope.add(co_withExecutor(&executor_, longNap()));
    tally.await(count);
    start(scope.cancelAndJoinAsync()).get();
  }

  static Coroutine nap(std::chrono::microseconds duration) {
    co_await coro::sleep(duration);
    Tally::add(1);
  }

  static Coroutine yieldUnderTimeouts(Count times) {
    for (Count done = 0; done < times; ++done) {
      co_await coro::timeout(yieldOnce(), kLongTimeout);
      Tally::add(1);
    }
  }

 private:
  static Coroutine longNap() {
    const Napper napper;
    co_await coro::sleep(kLongTimeout);
  }

  static Coroutine yieldOnce() { co_await coro::co_reschedule_on_current_executor; }

  std::vector<folly::Future<Count>> submitEach(const std::vector<Echo>& tasks) {
    std::vector<folly::Future<Count>> futures;
    futures.reserve(tasks.size());
    for (const Echo echo : tasks) futures.push_back(submit(echo));
    return futures;
  }

  Threads executor_;
};

constexpr auto kBlock = folly::QueueBehaviorIfFull::BLOCK;

template <folly::QueueBehaviorIfFull IfFull>
auto smallQueue() {
  return std::make_unique<folly::LifoSemMPMCQueue<Threads::CPUTask, IfFull>>(kSmallCapacity);
}

template <folly::QueueBehaviorIfFull IfFull>
struct Bounded : Pool {
  explicit Bounded(Count workers) : Pool(workers, smallQueue<IfFull>()) {}
};

struct Growing : Pool {
  explicit Growing(Count workers)
      : Pool(std::pair<std::size_t, std::size_t>(workers, 1), smallQueue<kBlock>()) {}
};

// Its bound is on each level, and its levels are numbered around zero.
struct Ranking : Pool {
  using Queue = folly::PriorityLifoSemMPMCQueue<Threads::CPUTask, kBlock>;

  explicit Ranking(Count workers)
      : Pool(workers, std::make_unique<Queue>(kLevels, kSmallCapacity / kLevels)) {}

  void post(Work work) {
    executor().addWithPriority(work, static_cast<std::int8_t>(work.number % kLevels - kLevels / 2));
  }
};

struct Serial {
  explicit Serial(Pool& pool) : executor(folly::SerialExecutor::create(&pool.executor())) {}

  void post(folly::Func task) { executor->add(std::move(task)); }
  Coroutine awaitEchoes(Count times) { return awaitEchoesOn(executor.get(), times); }

  folly::Executor::KeepAlive<folly::SerialExecutor> executor;
};

struct Queue {
  explicit Queue(Count capacity) : queue(capacity) {}

  auto producer() {
    return [this](Count number) { return queue.write(number); };
  }
  auto consumer() {
    return [this](Count& number) { return queue.read(number); };
  }

  folly::MPMCQueue<Count> queue;
};

struct Channel {
  Channel(Pool&, Count capacity) : queue(static_cast<std::uint32_t>(capacity)) {}

  Coroutine send(Count items) {
    for (Count number = 1; number <= items; ++number) co_await queue.enqueue(number);
  }

  Coroutine receive(Count items) {
    for (Count taken = 0; taken < items; ++taken) Tally::add(co_await queue.dequeue());
  }

  Coroutine relay(Count items) {
    for (Count number = 1; number <= items; ++number) {
      co_await queue.enqueue(number);
      Tally::add(co_await queue.dequeue());
    }
  }

  coro::BoundedQueue<Count> queue;
};

struct Mutex {
  Mutex(Pool&, Count) {}

  Coroutine hold(Section& section, Count times) {
    for (Count done = 0; done < times; ++done) {
      const auto guard = co_await mutex.co_scoped_lock();
      section.enter();
      if (section.isContended()) co_await coro::co_reschedule_on_current_executor;
      section.leave();
    }
  }

  coro::Mutex mutex;
};

struct Semaphore {
  Semaphore(Pool&, Count permits) : semaphore(permits) {}

  Coroutine hold(Section& section, Count times) {
    for (Count done = 0; done < times; ++done) {
      co_await semaphore.co_wait();
      section.enter();
      if (section.isContended()) co_await coro::co_reschedule_on_current_executor;
      section.leave();
      semaphore.signal();
    }
  }

  folly::fibers::Semaphore semaphore;
};

}  // namespace

Catalog catalog() {
  using Blocking = Bounded<kBlock>;
  using Throwing = Bounded<folly::QueueBehaviorIfFull::THROW>;
  return {"folly", poolEntries<Pool>("folly") + valueEntries<Pool>("folly") +
                       Entries{{"folly", "fullBounded", execute<Blocking>},
                               {"folly", "fullGrowing", execute<Growing>},
                               {"folly", "fullPriority", execute<Ranking>},
                               {"folly", "fullLinked", execute<Blocking>},
                               {"folly", "fullUnbounded", execute<Pool>},
                               {"folly", "abort", overflow<Throwing, Policy::Abort>},
                               {"folly", "cancelNaps", cancelNaps<Pool>},
                               {"folly", "hops", hops<Pool>},
                               {"folly", "serial", serial<Pool, Serial>},
                               {"folly", "serialAwait", serialAwait<Pool, Serial>},
                               {"folly", "invokeAll", invokeAll<Pool>},
                               {"folly", "invokeAny", invokeAny<Pool>},
                               {"folly", "transfer", transfer<Queue>},
                               {"folly", "await", await<Pool>},
                               {"folly", "sleeps", sleeps<Pool>},
                               {"folly", "sleepers", sleepers<Pool>},
                               {"folly", "timeouts", timeouts<Pool>},
                               {"folly", "channel", channel<Pool, Channel>},
                               {"folly", "sharedChannel", channel<Pool, Channel>},
                               {"folly", "mutex", locking<Pool, Mutex>},
                               {"folly", "semaphore", locking<Pool, Semaphore>}}};
}

}  // namespace perf
