#include "models/pool_helpers.hpp"

namespace model {
namespace {

using coexec::ThreadPoolExecutor;
using coexec::WorkQueue;

// The pool must run one task at a time: nothing else keeps the count from a data race.
void submitWhenThereIsRoom(const coexec::ThreadPoolOptions& options) {
  ThreadPoolExecutor pool(options);
  int runs = 0;
  const auto submitTwo = [&] {
    for (int task = 0; task < 2; ++task) static_cast<void>(pool.submitWhenRoom([&] { ++runs; }).get());
  };
  bool jumpedIn = false;
  const auto jumpIn = [&] { jumpedIn = pool.trySubmit([&] { ++runs; }).has_value(); };
  inParallel(submitTwo, submitTwo, afterDawdling(jumpIn));
  pool.close();
  require(runs == (jumpedIn ? 5 : 4), "every accepted task runs");
}

MODEL(submitterThatWaitsForRoomIsWoken, 2000) {
  submitWhenThereIsRoom(
      {.corePoolSize = 1, .workQueue = choose(2) == 0 ? WorkQueue::handoff() : WorkQueue::bounded(1)});
}

MODEL(submitterThatWaitsForALiveTaskIsWoken, 2000) {
  submitWhenThereIsRoom({.corePoolSize = 2, .maxLiveTasks = 1});
}

MODEL(threadsFirstPoolGrowsForTasksThatNeedEachOther, 2000) {
  Meeting meeting(4);
  ThreadPoolExecutor pool(
      {.corePoolSize = choose(2), .maximumPoolSize = 3, .growth = coexec::Growth::ThreadsFirst});
  if (pool.prestartCoreThread()) dawdle();
  const auto submit = [&] { pool.execute([&] { meeting.attend(); }); };
  submit();
  inParallel(submit, submit);
  meeting.attend();
}

MODEL(queuedTaskExpiresOrRunsOrIsCancelled, 500) {
  Attempt attempt;
  const auto capture = std::make_shared<int>();
  auto pool = std::make_unique<ThreadPoolExecutor>(coexec::ThreadPoolOptions{
      .corePoolSize = 1, .maxQueueTime = std::chrono::microseconds(20 << choose(6))});
  const coexec::Future<> ahead = pool->submit([capture] { dawdle(); });
  attempt.submitTo(*pool);
  const auto cancelOrNot = [&] {
    if (choose(2) == 0) attempt.future.cancel();
  };
  inParallel(afterDawdling(cancelOrNot), afterDawdling([&] { pool.reset(); }));
  require(capture.use_count() == 1, "a task's captures are gone before its pool is");
  for (const coexec::Future<>* future : {&ahead, &std::as_const(attempt.future)}) {
    if (future->state() == coexec::FutureState::Failed) static_cast<void>(future->exceptionNow());
  }
  const coexec::FutureState state = attempt.future.state();
  sometimes(state == coexec::FutureState::Failed, "the task expires");
  sometimes(state == coexec::FutureState::Success, "the task runs");
  require(state == coexec::FutureState::Cancelled ||
              attempt.runs == (state == coexec::FutureState::Failed ? 0 : 1),
          "the task runs once, unless it expires or is cancelled");
}

}  // namespace
}  // namespace model
