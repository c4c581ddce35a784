// How a worker selects and runs work. For what it does when there is none, see worker_idle.cpp.

#include "executor/pool/worker.hpp"

#include "executor/pool/thread_pool_impl.hpp"

namespace coexec::detail {

Worker::Worker(ThreadPoolImpl& pool, std::size_t index) noexcept
    : metrics(index), pool_(pool), queue_(pool.getQueue()), root_(pool, &pool.getRootContext(), 0) {}

void Worker::run(Runnable firstTask) noexcept {
  COEXEC_ASSERT(thisThread.worker == nullptr && !isSearching_);
  const CurrentTaskGuard currentTaskGuard(root_);
  thisThread.worker = this;
  threadContext.stealDomain = &pool_;
  threadContext.forkQueue = this;
  WorkerManager& workers = pool_.getWorkerManager();
  metrics.attachThread();
  if (firstTask) {
    beginTask();
    runEntry(firstTask);
  }
  for (;;) {
    if (workers.isOverMaximum() && workers.tryExit(*this, false) == WorkerManager::ExitDecision::Exit) return;
    if (!runNext() && !waitWhileIdle()) return;
  }
}

void Worker::migrateLocalTasks() noexcept {
  counters.active.store(0, kRelaxed);
  metrics.detachThread();
  isAwaitingOutstandingWork_ = false;
  threadContext.stealDomain = nullptr;
  while (hasLocalWork()) {
    for (Continuation* continuation : {forks_.popNewest(), resumptions_.stealOldest()}) {
      if (continuation != nullptr) pool_.getInbox().push(*continuation, [] {});  // tryExit wakes a worker
    }
  }
  if (std::exchange(isSearching_, false)) pool_.getIdleWorkers().stopSearching();
}

bool Worker::tryPushLocal(Continuation& continuation) noexcept {
  COEXEC_ASSERT(thisThread.worker == this);
  pool_.markDequesInUse();
  if (!resumptions_.push(continuation)) return false;
  pool_.notifyResumption();
  return true;
}

// Rule 1 of IdleWorkerSet needs a fence, which is too expensive for every fork. So once a fork has found
// nobody to wake, later forks skip this function. Instead, a thread that leaves sleepers without a searcher
// calls synchronizeForkQueues(), which clears the flag and then issues a heavy fence. A fork before that
// fence is visible to that thread, and a fork after it sees the cleared flag and calls this function.
void Worker::notifyFork() noexcept {
  pool_.markDequesInUse();
  hasForked_.store(true);  // also the fence between the fork and the check for sleepers
  // Set before the check and cleared after it, so that a concurrent requestForkNotification is not
  // overwritten.
  isNotificationSuppressed_.store(true);
  if (pool_.getIdleWorkers().needsWake() || pool_.getWorkerManager().mayGrowForAcceptedWork()) {
    isNotificationSuppressed_.store(false);
    pool_.notifyResumption();
  }
}

// Returns false if it found nothing to run. The usual order, in the last statement, finishes started work
// before it starts more. The two periodic exceptions keep any source from starving.
bool Worker::runNext() noexcept {
  if (++tick_ % kTimerCheckInterval == 0) {
    fireExpiredSleeps();
    if (tick_ % kRedundancyCheckInterval == 0) isRedundant_ = measureRedundancy();
  }
  // For the deques of a blocked worker when all others are busy, and for the siblings of a task that yields.
  if (tick_ % kStealInterval == 0 && (runResumption(forks_.popNewest()) || runResumption(steal())))
    return true;
  if (tick_ % kGlobalQueueInterval == kGlobalQueueInterval - 1 || isQueuePrioritized_) {
    isQueuePrioritized_ = false;
    const bool ranQueued = runQueued();
    const bool ranInbox = runResumption(pool_.getInbox().pop());
    if (runResumption(resumptions_.stealOldest()) || ranQueued || ranInbox) return true;
  }
  return runResumption(forks_.popNewest()) || runResumption(resumptions_.stealOldest()) ||
         runResumption(pool_.getInbox().pop()) || (!isRedundant_ && (runQueued() || runResumption(steal())));
}

// If the inbox is not empty, clears `thisThread.worker` so that expired sleeps go to the inbox, not the local
// deque. This keeps them in FIFO order with sleeps that expired earlier.
void Worker::fireExpiredSleeps() noexcept {
  if (pool_.getInbox().hasWork()) thisThread.worker = nullptr;
  fireDelegatedTimers();
  thisThread.worker = this;
}

// True if other workers are dequeuing too and would keep up without this one, which should then go idle. Very
// short tasks run faster on one worker than on several that contend for the head of the queue.
[[gnu::noinline]] bool Worker::measureRedundancy() noexcept {
  const std::uint64_t otherCount = queue_.getDequeueCount() - counters.started.load(kRelaxed);
  const auto increase = static_cast<std::int64_t>(otherCount - std::exchange(otherDequeueCount_, otherCount));
  return increase > kRedundancyCheckInterval / 4 && !queue_.hasBacklog();
}

[[gnu::flatten]] bool Worker::runQueued() noexcept {
  Runnable task;
  if (!queue_.pop(task)) return false;
  if (++consecutiveTaskCount_ > 1) queue_.prefetch();
  beginTask();  // first, since the notification may run a user's code, which a searcher must not
  pool_.notifyCapacityAvailable();
  runEntry(task);
  return true;
}

Continuation* Worker::steal() noexcept {
  Continuation* stolen = nullptr;
  const auto tryStealFrom = [&stolen](Worker& victim) {
    stolen = victim.resumptions_.stealOldest();
    if (stolen == nullptr) stolen = victim.forks_.stealOldest();
    return stolen != nullptr;
  };
  if (pool_.usesDeques() && pool_.getWorkerManager().anyOtherOf(*this, tryStealFrom))
    addSingleWriter(counters.stolen, 1);
  return stolen;
}

// Called before each task or resumption that the loop runs, but not before one that runs inline.
void Worker::beginTask() noexcept {
  metrics.beginTask();
  if (counters.active.load(kRelaxed) == 0) transitionToActive();
}

[[gnu::noinline]] void Worker::transitionToActive() noexcept {
  counters.active.store(1, kRelaxed);
  isAwaitingOutstandingWork_ = false;
  spuriousWakeupCount_ = 0;
  if (isSearching_) {
    stopSearching();
  } else if (pool_.getWorkerManager().mayGrowForAcceptedWork()) {
    // A producer may have started no worker because this one was idle, or started only this one for many
    // items.
    counters.active.store(1);
    pool_.notifyRemainingWork();
  }
  if (pool_.usesAny(ThreadPoolImpl::kThreadsFirst)) {
    counters.active.store(1);
    pool_.getWorkerManager().addWorkersForBacklog();
  }
}

// Calls `body` as one run, which lasts until a task ends or suspends, and updates the counters. The run
// starts the claimed `job`, or `plainTask`, or else is a resumption. Runs nest when a task runs an awaited
// job inline.
//
// `completedInRun_` counts the tasks that end in this run. It starts at 1 for a new task, onCoroutineStarted
// subtracts 1, and onCoroutineEnded adds 1 to whichever run ends that coroutine.
void Worker::runAndRecord(FutureCore* job, Runnable* plainTask, std::invocable auto body) noexcept {
  COEXEC_ASSERT(thisThread.worker == this);
  const unsigned newTaskCount = job != nullptr || plainTask != nullptr ? 1 : 0;
  addSingleWriter(counters.started, newTaskCount);
  const std::uint64_t outerCount = std::exchange(completedInRun_, newTaskCount);
  if (pool_.usesAny(ThreadPoolImpl::kHooks | ThreadPoolImpl::kReadsClock)) [[unlikely]] {
    runWithFeatures(job, plainTask,
                    auto(body));  // a copy, so that the other branch keeps `body` in registers
  } else {
    body();
  }
  addSingleWriter(counters.completed, std::exchange(completedInRun_, outerCount));
}

[[gnu::noinline]] void Worker::runWithFeatures(FutureCore* job, Runnable* plainTask,
                                               FunctionRef<void()> body) noexcept {
  const bool readsClock = pool_.usesAny(ThreadPoolImpl::kReadsClock);
  const Clock::time_point start = readsClock ? Clock::now() : Clock::time_point();
  const JobExtension* extension = readsClock && job != nullptr ? job->getExtension() : nullptr;
  const Clock::duration queuedFor =
      extension != nullptr ? start - extension->queuedAt.load() : Clock::duration(-1);
  if (pool_.getLimiter().exceedsMaxQueueTime(queuedFor)) {
    pool_.getLimiter().expire(*job);
    return;
  }
  std::exception_ptr outerException = std::exchange(exception_, nullptr);
  if (callBeforeHook(job, plainTask)) {
    body();
    const Label label = getCurrentLabel();
    pool_.callHook(pool_.afterExecute, exception_);
    if (readsClock && pool_.usesAny(ThreadPoolImpl::kTiming | ThreadPoolImpl::kTracing))
      metrics.record(pool_, {label, start, Clock::now() - start, queuedFor});
  }
  exception_ = std::move(outerException);
}

// Returns false if the hook threw and a new task has therefore failed without running. A resumption runs
// anyway.
bool Worker::callBeforeHook(FutureCore* job, Runnable* plainTask) noexcept {
  std::exception_ptr exception = pool_.beforeExecute ? captureException(pool_.beforeExecute) : nullptr;
  if (!exception) return true;
  if (job != nullptr) {
    job->failWithoutRunning(root_, std::move(exception));
    return false;
  }
  if (plainTask != nullptr) {
    *plainTask = {};
    pool_.getStatistics().recordUnsuccessfulOutcome(FutureState::Failed);
  }
  pool_.reportException(exception);
  return plainTask == nullptr;
}

void Worker::recordTaskStart() noexcept {
  addSingleWriter(counters.started, 1);
  ++completedInRun_;
}

void Worker::onCoroutineStarted() noexcept {
  addSingleWriter(counters.coroutines, 1);
  --completedInRun_;
}

void Worker::onCoroutineEnded() noexcept {
  addSingleWriter(counters.coroutines, ~std::uint64_t{0});
  ++completedInRun_;
}

bool Worker::runResumption(Continuation* continuation) noexcept {
  if (continuation == nullptr) return false;
  setCurrentLabel({});
  beginTask();
  counters.resuming.store(1, kRelaxed);
  runAndRecord(nullptr, nullptr, [continuation] { runContinuation(*continuation); });
  counters.resuming.store(0, kRelaxed);
  return true;
}

// Runs a queue entry that has just been dequeued, or a worker's first task. Leaves `task` empty.
void Worker::runEntry(Runnable& task) noexcept {
  FutureCore* job = RunnableAccess::getJob(task);
  if (job == nullptr) {
    runAndRecord(nullptr, &task, [this, &task] {
      try {
        RunnableAccess::runInContext(task, root_);
      } catch (...) {
        pool_.getStatistics().recordException(std::current_exception());
        pool_.getStatistics().recordUnsuccessfulOutcome(FutureState::Failed);
        reportUnhandled(root_, std::current_exception());
      }
    });
    return;
  }
  const FutureCore::DequeueResult entry = queue_.unmarkAndClaim(task);
  RunnableAccess::setVtable(task, nullptr);  // takes over the entry's reference
  if (entry == FutureCore::DequeueResult::Claimed || job->claimBody()) {
    runClaimed(*job);
    return;
  }
  // Another thread claimed the job. A tombstone's cancellation has been counted already, as has an inline
  // run.
  if (entry == FutureCore::DequeueResult::Unclaimed && job->getState() == FutureState::Cancelled)
    pool_.getStatistics().recordUnsuccessfulOutcome(FutureState::Cancelled);
  job->release();
  if (entry == FutureCore::DequeueResult::ClaimedByPool) return;
  addSingleWriter(counters.started, 1);
  addSingleWriter(counters.completed, 1);
}

void Worker::runClaimed(FutureCore& job) noexcept {
  runAndRecord(&job, nullptr, [this, &job] { job.run(root_); });
}

[[gnu::noinline]] void Worker::runEntryOf(FutureCore& job) noexcept {
  Runnable task = RunnableAccess::createFromPointer(kQueuedJobVtable, &job);
  runEntry(task);
}

[[gnu::flatten]] void Worker::runIfNext(FutureCore& awaited, bool isOwned) noexcept {
  // A coroutine that repeats this never returns to runNext, so it must not while other work is waiting there.
  if (!hasStackSpace() || hasLocalWork() || pool_.getInbox().hasWork() ||
      pool_.getWorkerManager().isOverMaximum())
    return;
  if (!queue_.popIfNext(awaited)) return;
  pool_.notifyCapacityAvailable();
  const CurrentTaskGuard currentTaskGuard(root_);
  const Label waiterLabel = getCurrentLabel();
  // Under maxQueueTime the job is never exclusive, since its permit's timer can take a reference at any time.
  if (isOwned && !pool_.usesAny(ThreadPoolImpl::kQueueTimeout) && awaited.tryClaimExclusive()) {
    runClaimed(awaited);
  } else {
    runEntryOf(awaited);
  }
  setCurrentLabel(waiterLabel);
}

// If the job is not at the front of the queue, claiming it leaves a tombstone there.
void Worker::runAwaited(FutureCore& awaited) noexcept {
  if (queue_.popIfNext(awaited)) {
    Runnable entry = RunnableAccess::createFromPointer(kQueuedJobVtable, &awaited);
    pool_.notifyCapacityAvailable();
    if (queue_.unmarkAndClaim(entry) != FutureCore::DequeueResult::Claimed) return;
    RunnableAccess::setVtable(entry, nullptr);  // run() takes over the entry's reference
  } else {
    if (!awaited.claimBody(&pool_)) return;
    awaited.retain();  // for run() to take over
  }
  const Label waiterLabel = getCurrentLabel();
  runAndRecord(&awaited, nullptr, [this, &awaited] {
    runOnCurrentThread(&pool_, [&](TaskContext& parent) { awaited.run(parent); });
    // The job's scheduler was a blocking wait, which records no statistics.
    const FutureState state = awaited.getState();
    if (state == FutureState::Failed) pool_.getStatistics().recordException(awaited.peekException());
    if (state != FutureState::Success) pool_.getStatistics().recordUnsuccessfulOutcome(state);
  });
  setCurrentLabel(waiterLabel);
}

}  // namespace coexec::detail
