// Large values, failures, cancellation, and tasks that involve other tasks or executors.
#include "contestants/coexec_pool.hpp"
#include "scenarios/coroutines.hpp"
#include "scenarios/tasks.hpp"

namespace perf {
namespace {

using Futures = std::vector<coexec::Future<>>;

Coroutine longNap() {
  const Napper napper;
  co_await coexec::sleepFor(kLongTimeout);
}

// Cancels through futures, and blocks.
struct Pool : CoexecPool {
  using CoexecPool::CoexecPool;

  void cancelNaps(Count count, const Tally& tally) {
    Futures naps;
    while (naps.size() < count) naps.push_back(start(longNap()));
    tally.await(count);
    for (auto& nap : naps) nap.cancel();
    for (auto& nap : naps) nap.whenExited().get();
  }
};

// Cancels through a scope, and awaits.
struct ScopedPool : CoexecPool {
  using CoexecPool::CoexecPool;

  void cancelNaps(Count count, const Tally& tally) { start(napsInScope(count, tally)).get(); }

  static Coroutine napsInScope(Count count, const Tally& tally) {
    const auto body = [&](coexec::TaskScope& scope) -> Coroutine {
      for (Count index = 0; index < count; ++index) scope.spawn(longNap());
      while (tally.sum() < count) co_await coexec::yield();
      scope.requestStop();
    };
    co_await coexec::withScope(body);
  }
};

struct Serial {
  explicit Serial(Pool& pool) : executor(pool.executor) {}

  void post(auto task) { executor.execute(std::move(task)); }
  auto submit(Echo echo) { return executor.submit(echo); }
  Coroutine awaitEchoes(Count times) { return awaitEchoesOn(executor, times); }

  coexec::SerialExecutor executor;
};

Outcome getFromSecondPool(const Shape& shape) {
  static Pool second(shape.workers);
  return getOn(poolFor<Pool>(shape), second, shape);
}

// From threads outside the pool, since workers that block would leave none to take the serial turns.
Outcome getFromSerial(const Shape& shape) {
  static Serial serial(poolFor<Pool>(shape));
  onThreads(shape.callers, [&](Count) { submitAndGet(serial, shape.repeats); });
  return {shape.callers * shape.repeats};
}

coexec::Task<Outcome> awaitThrowing(Pool& pool, Shape shape) {
  std::vector<coexec::Future<Count>> futures;
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    while (futures.size() < shape.size) futures.push_back(pool.submit(Failing{}));
    Count caught = 0;
    for (auto& future : futures) {
      try {
        co_await std::move(future);
      } catch (const std::exception& error) {
        caught += Failing::threw(error);
      }
    }
    Failing::check(caught, shape);
    futures.clear();
  }
  co_return Outcome{shape.repeats * shape.size};
}

void cancelAll(auto& futures) {
  for (auto& future : futures) require(future.cancel(), "a task that had not started could not be cancelled");
  futures.clear();
}

Outcome cancelQueued(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  Futures futures;
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    const Tally tally;
    whileBusy(pool, shape, [&] {
      while (futures.size() < shape.size) futures.push_back(pool.submit(Work{1, 0}));
      cancelAll(futures);
    });
    // Behind whatever the cancelled tasks have left in the queue.
    submitAndGet(pool, 1);
    tally.expect(shape.workers);
  }
  return {shape.repeats * shape.size};
}

Outcome completions(const Shape& shape) {
  coexec::CompletionService<Count> service(poolFor<Pool>(shape).executor);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    for (Count number = 1; number <= shape.size; ++number) service.submit(Echo{number});
    Count sum = 0;
    for (Count taken = 0; taken < shape.size; ++taken) sum += service.take().get();
    checkAll(sum, shape);
  }
  return {shape.repeats * shape.size};
}

coexec::Task<Outcome> awaitCompletions(Pool& pool, Shape shape) {
  coexec::CompletionService<Count> service(pool.executor);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    for (Count number = 1; number <= shape.size; ++number) service.submit(Echo{number});
    Count sum = 0;
    while (auto future = co_await service.next()) sum += future->resultNow();
    checkAll(sum, shape);
  }
  co_return Outcome{shape.repeats * shape.size};
}

Coroutine waitFor(coexec::Event& event) {
  Tally::add(1);
  co_await event.wait();
  Tally::add(1);
}

// All of them wait on one event at once.
Outcome waiters(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    coexec::Event event;
    Futures futures;
    futures.reserve(shape.size);
    const Tally tally;
    while (futures.size() < shape.size) futures.push_back(pool.start(waitFor(event)));
    tally.await(shape.size);
    event.set();
    for (auto& future : futures) future.get();
    tally.expect(2 * shape.size);
  }
  return {shape.repeats * shape.size};
}

// All of them are armed at once, in no order, and then cancelled.
Outcome timers(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  std::vector<coexec::ScheduledFuture<void>> futures;
  futures.reserve(shape.size);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    for (Count number = 1; number <= shape.size; ++number) {
      const std::chrono::milliseconds scatter(spin(number, 2) % 1'000'000);
      futures.push_back(pool.executor.schedule(Work{number, 0}, kLongTimeout + scatter));
    }
    cancelAll(futures);
  }
  return {shape.repeats * shape.size};
}

template <class Job>
constexpr auto kAwaitBatch = onPool<Pool, awaitBatch<Pool, Job>>;

}  // namespace

Catalog catalog() {
  return {"coexec", valueEntries<Pool>("coexec") + spawnEntries<Pool>("coexec") +
                        Entries{{"coexec", "cancelQueued", cancelQueued},
                                {"coexec", "cancelNaps", cancelNaps<Pool>},
                                {"coexec", "completions", completions},
                                {"coexec", "hops", hops<Pool>},
                                {"coexec", "serial", serial<Pool, Serial>},
                                {"coexec", "serialAwait", serialAwait<Pool, Serial>},
                                {"coexec", "lifecycle", lifecycle<Pool>},
                                {"coexec", "waiters", waiters},
                                {"coexec", "timers", timers},
                                {"coexec-get", "hops", getFromSecondPool},
                                {"coexec-get", "serialAwait", getFromSerial},
                                {"coexec-await", "largeCapture", kAwaitBatch<LargeCapture>},
                                {"coexec-await", "largeResult", kAwaitBatch<LargeResult>},
                                {"coexec-await", "strings", kAwaitBatch<Strings>},
                                {"coexec-await", "moveOnly", kAwaitBatch<MoveOnly>},
                                {"coexec-await", "throwing", onPool<Pool, awaitThrowing>},
                                {"coexec-await", "cancelNaps", cancelNaps<ScopedPool>},
                                {"coexec-await", "completions", onPool<Pool, awaitCompletions>}}};
}

}  // namespace perf
