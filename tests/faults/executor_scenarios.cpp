// Scenarios for the executors and their settings.
#include <fstream>
#include <thread>

#include "faults/ledger.hpp"
#include "faults/scenarios.hpp"
#include "support/executors.hpp"
#include "support/jobs.hpp"

namespace coexec::test {
namespace {

using namespace std::chrono_literals;

void submitEachKind(Ledger& ledger, Executor& executor) {
  for (int round = 0; round < 2; ++round) {
    ledger.execute(executor);
    ledger.submit(executor);
    ledger.submitCoroutine(executor);
  }
}

void submitToQueue(Ledger& ledger, Queue queue) {
  const bool grows = queue != Queue::Unbounded;
  AuditedPool pool(ledger, poolOptions(grows ? 1 : 2, 2, makeQueue(queue, 2)));
  pool->setRejectionPolicy(RejectionPolicy::block());
  submitEachKind(ledger, *pool);
  expectResult(ledger.submit([&](const Job& job) { return pool->submitWhenRoom(job).get(); }).get());
}

// Enough cancelled tasks to call for a sweep, and then enough live ones to need another segment.
void sweepAndGrowQueue(Ledger& ledger, const WorkQueue& queue) {
  constexpr int kSegment = 1024;
  std::atomic<int> owed = 0;
  Gate release;
  AuditedPool pool(ledger, {.corePoolSize = 1, .workQueue = queue});
  std::exception_ptr failure;
  try {
    pool->execute([&release] { release.wait(); });
    for (int task = 0; task < kSegment; ++task) {
      const Exemption exemption;
      pool->submit(returning(1)).cancel();
    }
    for (int task = 0; task < 3 * kSegment; ++task, ++owed) pool->execute([&owed] { --owed; });
  } catch (...) {
    failure = std::current_exception();
  }
  release.open();
  pool->close();
  expect(owed == 0, "each accepted task runs once");
  if (failure) std::rethrow_exception(failure);
}

void resize(Ledger& ledger) {
  AuditedPool pool(ledger, {.corePoolSize = 1, .keepAliveTime = 100us, .allowCoreThreadTimeOut = true});
  for (const int size : {3, 1, 2}) {
    ledger.submitSlow(*pool);
    const SharedFuture<int> last = ledger.submitCoroutine(*pool);
    pool->resize(size, size);
    pool->prestartAllCoreThreads();
    expectResult(last.get());
  }
}

void useHooksAndOwnThreads(Ledger& ledger) {
  std::atomic<int> stretchesOpen = 0;
  {
    AuditedPool pool(ledger, {.name = "a name too long to be stored inline",
                              .corePoolSize = 2,
                              .threadFactory = [](Runnable body) { return std::thread(std::move(body)); },
                              .beforeExecute = [&] { ++stretchesOpen; },
                              .afterExecute = [&](const std::exception_ptr&) { --stretchesOpen; }});
    submitEachKind(ledger, *pool);
  }
  expect(stretchesOpen == 0, "afterExecute follows each beforeExecute");
}

void reject(Ledger& ledger) {
  ledger.allowCancellation();
  AuditedPool pool(ledger, poolOptions(1, 1, WorkQueue::bounded(1)));
  for (const RejectionPolicy& policy :
       {RejectionPolicy::callerRuns(), RejectionPolicy::discardOldest(), RejectionPolicy::block(kNever),
        RejectionPolicy::logged(RejectionPolicy::discard()), RejectionPolicy::abort()}) {
    pool->setRejectionPolicy(policy);
    try {
      for (int task = 0; task < 3; ++task) ledger.submitSlow(*pool);
    } catch (const RejectedExecutionException&) {
      expect(pool->rejectedCount() > 0, "a rejection is counted");
    }
  }
}

void leaveFailuresUnread(Ledger& ledger) {
  std::atomic<int> thrown = 0;
  const auto failing = [&thrown] {
    ++thrown;
    throw Deliberate();
  };
  AuditedPool pool(ledger);
  pool->execute(failing);
  pool->submit(failing);
  pool->submit([&]() -> Task<> { co_return failing(); });
  pool->close();
  expect(ledger.deliberateReports() == thrown, "each unread failure is reported once");
}

void shutDownNow(Ledger& ledger) {
  ledger.allowCancellation();
  ThreadPoolExecutor pool({.corePoolSize = 1, .onUnhandledException = ledger.handler()});
  ledger.submit([&](const Job& job) { return pool.submit(sleepForEver(job)); });
  ledger.submit([&](const Job& job) -> Future<int> { return pool.schedule(job, kNever); });
  expectResult(ledger.submit(pool).get());
  for (int task = 0; task < 4; ++task) ledger.submitSlow(pool);
  pool.shutdownNow();
  expect(pool.awaitTermination(kNever), "a stopped pool terminates");
}

void schedule(Ledger& ledger) {
  ledger.allowCancellation();
  std::atomic<int> runsLeft = 3;
  AuditedPool pool(ledger);
  const auto scheduleAfter = [&](Duration delay) {
    return ledger.submit([&](const Job& job) -> Future<int> { return pool->schedule(job, delay); });
  };
  scheduleAfter(kNever).cancel();
  scheduleAfter(kNever);
  const SharedFuture<int> soon = scheduleAfter(100us);
  const auto repeated = [&]() -> Task<> {
    co_await yield();
    if (--runsLeft == 0) throw Deliberate();
  };
  pool->scheduleAtFixedRate(repeated, 0us, 50us).whenExited().get();
  expectResult(soon.get());
}

void useSerialExecutor(Ledger& ledger) {
  AuditedPool pool(ledger);
  SerialExecutor serial(*pool);
  submitEachKind(ledger, serial);
}

void useManualExecutor(Ledger& ledger) {
  ledger.allowCancellation();
  ManualExecutor manual(ledger.handler());
  const SharedFuture<int> sleeper = ledger.submitCoroutine(manual);
  ledger.submit([&](const Job& job) -> Future<int> { return manual.schedule(job, 1s); });
  ledger.submit([&](const Job& job) { return manual.submit(sleepForEver(job)); });
  manual.advance(1min);
  expectResult(sleeper.get());
}

void useOwnExecutor(Ledger& ledger) {
  ScriptedExecutor inlineExecutor;
  submitEachKind(ledger, inlineExecutor);
}

void settleByHand(Ledger& ledger) {
  FutureTask<int> task(ledger.job());
  task.run();
  expectResult(task.get());

  int callbacks = 0;
  Future<int> broken;
  {
    Promise<int> dropped;
    broken = dropped.future();
    broken.onDone([&] { ++callbacks; });
  }
  expect(callbacks == 1 && broken.exceptionNow() != nullptr, "a dropped promise fails its future");
}

void wakeCoroutines(Ledger& ledger) {
  // More than a worker's deque holds.
  constexpr std::size_t kWaiters = 2000;
  std::optional<Exemption> exemption(std::in_place);
  Pending pending;
  std::vector<Future<int>> futures;
  AuditedPool pool(ledger, {.corePoolSize = 1});
  while (futures.size() < kWaiters) futures.push_back(pool->submit(awaiting(pending.future)));
  pool->submit(returning(1)).get();
  exemption.reset();
  const long before = allocationsByThisThread();
  pending.promise.setValue(Job::kResult);
  expect(allocationsByThisThread() == before, "waking a coroutine allocates nothing");
  for (auto& future : futures) {
    future.whenDone().get();
    if (future.state() != FutureState::Success) ledger.requireInjected(future.exceptionNow());
  }
}

void limitLiveTasks(Ledger& ledger, int mostLive) {
  AuditedPool pool(ledger, {.corePoolSize = 1,
                            .maximumPoolSize = 3,
                            .workQueue = WorkQueue::priority(2, 4),
                            .rejectionPolicy = RejectionPolicy::block(),
                            .growth = Growth::ThreadsFirst,
                            .maxLiveTasks = mostLive});
  for (int task = 0; task < 4; ++task)
    ledger.submit([&](const Job& job) { return pool->submit(Priority(task % 2), job.slowly()); });
  ledger.submitCoroutine(*pool);
}

void expireInQueue(Ledger& ledger) {
  ledger.allowCancellation();
  AuditedPool pool(ledger, {.corePoolSize = 1, .maxQueueTime = 100us});
  for (int task = 0; task < 4; ++task) ledger.submitSlow(*pool);
}

void hookContext(Ledger& ledger) {
  static thread_local int state = 0;
  {
    const Exemption exemption;
    const long before = resourcesInUse().blocks;
    addContextHook([] { return state; }, [](int value) { return std::exchange(state, value); });
    resourcesInUse().blocks = before;  // A hook lasts as long as the process.
  }
  AuditedPool pool(ledger);
  state = Job::kResult;
  const auto read = []() -> Task<int> {
    co_await sleepFor(100us);
    co_return state;
  };
  const int value = pool->submit(read).get();
  expect(value == Job::kResult || ledger.injectedReports() > 0,
         "a value that a co_await could not keep is reported");
}

void observe(Ledger& ledger) {
  std::optional<Exemption> exemption(std::in_place);
  std::ofstream sink("/dev/null");
  exemption.reset();
  AuditedPool pool(ledger, {.name = "observed", .corePoolSize = 1, .timing = true});
  Trace trace(*pool, 16);
  const Watchdog watchdog(*pool, {.longTask = 100us, .onAlarm = [](const Alarm&) {}});
  ledger.submitCoroutine(*pool);
  const SharedFuture<int> last = ledger.submitSlow(*pool);
  expect(contains(dumpAll(), "observed"), "a dump names each pool");
  expectResult(last.get());
  trace.write(sink);
  const std::vector<PoolStats> stats = allPoolStats();
  const std::string metrics = prometheusText(stats);
  exemption.emplace();
  expect(metrics == prometheusText(stats), "metrics are whole");
  exemption.reset();
}

}  // namespace

std::vector<Scenario> executorScenarios() {
  std::vector<Scenario> scenarios{
      {"sweep_and_grow_queue", [](Ledger& ledger) { sweepAndGrowQueue(ledger, WorkQueue::bounded(10'000)); }},
      {"sweep_and_grow_levels",
       [](Ledger& ledger) { sweepAndGrowQueue(ledger, WorkQueue::priority(2, 10'000)); }},
      {"resize", resize},
      {"hooks_and_own_threads", useHooksAndOwnThreads},
      {"reject", reject},
      {"unread_failures", leaveFailuresUnread},
      {"shutdown_now", shutDownNow},
      {"schedule", schedule},
      {"serial_executor", useSerialExecutor},
      {"manual_executor", useManualExecutor},
      {"own_executor", useOwnExecutor},
      {"settle_by_hand", settleByHand},
      {"wake_coroutines", wakeCoroutines},
      {"one_live_task", [](Ledger& ledger) { limitLiveTasks(ledger, 1); }},
      {"few_live_tasks", [](Ledger& ledger) { limitLiveTasks(ledger, 4); }},
      {"expire_in_queue", expireInQueue},
      {"context_hook", hookContext},
      {"observe", observe},
  };
  for (const auto& entry : {std::pair{"bounded", Queue::Bounded}, std::pair{"unbounded", Queue::Unbounded},
                            std::pair{"linked", Queue::Linked}, std::pair{"custom", Queue::Custom},
                            std::pair{"handoff", Queue::Handoff}}) {
    scenarios.push_back({std::string("submit-") + entry.first,
                         [entry](Ledger& ledger) { submitToQueue(ledger, entry.second); }});
  }
  return scenarios;
}

}  // namespace coexec::test
