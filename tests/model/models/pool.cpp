// The whole ThreadPoolExecutor, through its public interface. Stranded work shows as a deadlock.

#include <coexec/task/promise.hpp>

#include "models/pool_helpers.hpp"

namespace model {
namespace {

using coexec::Future;
using coexec::ThreadPoolExecutor;
using coexec::WorkQueue;

WorkQueue anyQueue() {
  const unsigned capacity = 1 + choose(2);
  return std::array{WorkQueue::bounded(capacity), WorkQueue::priority(2, capacity),
                    WorkQueue::handoff()}[choose(3)];
}

/// Submits three tasks from two threads while a third calls `end`, and checks the pool once it has
/// terminated.
void raceSubmissionsWith(std::invocable<ThreadPoolExecutor&> auto end,
                         std::invocable<const Attempt&> auto check) {
  std::array<Attempt, 4> attempts;
  int terminations = 0;
  ThreadPoolExecutor pool(
      {.corePoolSize = choose(3), .maximumPoolSize = 2, .workQueue = anyQueue(), .terminated = [&] {
         ++terminations;
       }});
  const auto endAndSubmit = [&] {
    end(pool);
    dawdle();
    attempts[3].submitTo(pool);
    require(attempts[3].rejected, "nothing gets in after a shutdown");
  };
  if (choose(2) == 0) pool.prestartCoreThread();
  const auto submitTwo = [&] {
    attempts[0].submitTo(pool);
    attempts[1].submitTo(pool);
  };
  inParallel(submitTwo, [&] { attempts[2].submitTo(pool); }, endAndSubmit);
  pool.whenTerminated().get();
  require(terminations == 1 && pool.poolSize() == 0 && pool.queueSize() == 0,
          "it terminates once, and empty");
  sometimes(!attempts[0].rejected && attempts[1].rejected, "one task gets in and the next does not");
  for (const Attempt& attempt : attempts) check(attempt);
}

MODEL(shutdownLetsEveryAcceptedTaskRun, 3000) {
  raceSubmissionsWith([](ThreadPoolExecutor& pool) { pool.shutdown(); },
                      [](const Attempt& attempt) { attempt.requireRunIfAccepted(); });
}

MODEL(shutdownNowRunsOrReturnsEveryAcceptedTask, 3000) {
  std::size_t returned = 0;
  std::size_t cancelled = 0;
  raceSubmissionsWith([&](ThreadPoolExecutor& pool) { returned = pool.shutdownNow().size(); },
                      [&](const Attempt& attempt) {
                        if (attempt.rejected || !attempt.future.isCancelled()) {
                          attempt.requireRunIfAccepted();
                        } else {
                          require(attempt.runs == 0, "a returned task has not run");
                          ++cancelled;
                        }
                      });
  require(cancelled == returned, "the returned tasks are the cancelled ones");
  sometimes(returned > 0, "a task is returned");
}

MODEL(lastWorkersRetirementStrandsNoTask, 3000) {
  Tally threads;
  coexec::ThreadPoolOptions options = oneShortLivedWorker();
  if (choose(3) == 0) options.workQueue = WorkQueue::priority(2, 2);
  options.threadFactory = coexec::ThreadFactory({.onStart = [&] { threads.add(); }});
  ThreadPoolExecutor pool(options);
  const auto submitAndWait = [&] {
    Attempt attempt;
    attempt.submitTo(pool);
    require(!attempt.rejected, "an open pool with room rejects nothing");
    attempt.future.get();
    attempt.requireRunIfAccepted();
    dawdle();
  };
  submitAndWait();
  inParallel(submitAndWait, submitAndWait);
  sometimes(threads.count() == 1, "the worker stays");
  sometimes(threads.count() == 3, "the worker retires twice");
}

coexec::Task<> countWhenReady(Future<> future, int& runs) {
  co_await future;
  ++runs;
}

MODEL(suspendedCoroutineKeepsAWorkerThroughIdlenessAndShutdown, 3000) {
  int runs = 0;
  coexec::Promise<> promise;
  auto pool = std::make_unique<ThreadPoolExecutor>(
      choose(2) == 0 ? oneShortLivedWorker() : coexec::ThreadPoolOptions{.corePoolSize = 2});
  pool->execute(countWhenReady(promise.future(), runs));
  pool->execute([] {});
  const auto destroy = [&] {
    pool.reset();
    require(runs == 1, "the pool outlasts its coroutine");
  };
  inParallel(afterDawdling([&] { promise.setValue(); }), afterDawdling(destroy));
}

constexpr int kCapacity = 3;

void cancelQueuedTasks(const WorkQueue& queue, unsigned levels) {
  std::array<Attempt, kCapacity + 2> attempts;
  ThreadPoolExecutor pool({.corePoolSize = 1, .workQueue = queue});
  pool.execute(dawdle);
  for (Attempt& attempt : std::span(attempts).first(kCapacity))
    attempt.submitTo(pool, coexec::Priority(choose(levels)));
  const auto cancelAndRefill = [&](std::size_t index) {
    attempts[index].future.cancel();
    Attempt& next = attempts[kCapacity + index];
    next.submitTo(pool, coexec::Priority(choose(levels)));  // sweeps, if two entries are vacated
    require(!next.rejected, "a task that is cancelled or done takes no room");
  };
  inParallel([&] { cancelAndRefill(0); }, [&] { cancelAndRefill(1); });
  pool.close();
  sometimes(attempts[1].runs == 0, "a queued task is cancelled");
  for (const Attempt& attempt : attempts)
    require(attempt.runs == 1 || (attempt.runs == 0 && attempt.future.isCancelled()),
            "it runs or is cancelled");
  require(pool.queueSize() == 0, "the queue ends empty");
}

MODEL(queuedTaskIsCancelledOrRunAndItsPlaceComesBack, 2000) {
  cancelQueuedTasks(WorkQueue::bounded(kCapacity), 1);
}

MODEL(priorityQueueGivesBackACancelledTasksPlace, 2000) {
  cancelQueuedTasks(WorkQueue::priority(2, kCapacity), 2);
}

coexec::Task<Box> submitAndAwait(ThreadPoolExecutor& pool, int& runs) {
  Future<Box> inner = pool.submit([&runs] { return boxOf(++runs); });
  co_return co_await std::move(inner);
}

MODEL(awaitedTaskRunsOnceWhetherInlineOrOnAnotherWorker, 2000) {
  int runs = 0;
  ThreadPoolExecutor pool({.corePoolSize = 1 + choose(2)});
  pool.prestartAllCoreThreads();
  const auto submitAndBlock = [&] {
    if (choose(2) == 0) pool.execute([] {});  // so that the awaited task is not next in the queue
    return pool.submit([&runs] { return boxOf(++runs); }).get();
  };
  Future<Box> outer = choose(2) == 0 ? pool.submit(submitAndBlock) : pool.submit(submitAndAwait(pool, runs));
  require(*outer.get() == 1, "the inner task's value arrives");
  pool.close();
  require(runs == 1, "the inner task runs once");
}

}  // namespace
}  // namespace model
