// What a worker does when it finds no work. It spins briefly, then parks, and exits after a timeout or
// shutdown. IdleWorkerSet explains why no wake-up is lost, and WorkerManager why no work is left without a
// worker.

#include "executor/pool/thread_pool_impl.hpp"
#include "executor/pool/worker.hpp"

namespace coexec::detail {

// Returns true when the caller should look for work again, and false if this thread has exited the pool.
bool Worker::waitWhileIdle() noexcept {
  counters.active.store(0, kRelaxed);
  if (hasForked_.load(kRelaxed)) {
    isNotificationSuppressed_.store(false);
    hasForked_.store(false);
  }
  // The queue has work that this worker has already failed to pop. A ready front entry allows two more
  // attempts.
  constexpr unsigned kMaxRetryCount = 2;
  if (spuriousWakeupCount_ > 0 && queue_.hasWork() &&
      (spuriousWakeupCount_ > kMaxRetryCount || !queue_.isFrontReady()))
    yieldToProducer();
  // A hand-off queue accepts one task for each worker that is waiting here. Other queues return false.
  const bool isOffered = queue_.offerWorker();
  if (isOffered) pool_.getSubmitterWaitQueue().admitWaitingTasks();
  const WakeReason reason = awaitWork();
  if (isOffered) {
    Runnable task;
    queue_.withdrawOffer(task);
    if (task) {
      beginTask();
      runEntry(task);
      return true;
    }
  }
  ++spuriousWakeupCount_;  // reset if it does get a task
  if (reason == WakeReason::Retry) return true;
  const WorkerManager::ExitDecision decision =
      pool_.getWorkerManager().tryExit(*this, reason == WakeReason::Timeout);
  if (decision == WorkerManager::ExitDecision::Exit) return false;
  isAwaitingOutstandingWork_ = decision == WorkerManager::ExitDecision::StayForOutstandingWork;
  return true;
}

// The queue is not empty but pop fails, so a producer was preempted in the middle of a push, perhaps by this
// very thread. A yield does not always let it run, so after a few this sleeps instead.
void Worker::yieldToProducer() noexcept {
  constexpr unsigned kMaxYieldCount = 3;
  spuriousWakeupCount_ <= kMaxYieldCount ? std::this_thread::yield()
                                         : std::this_thread::sleep_for(std::chrono::microseconds(20));
}

// Only the searcher returns from the loop for work, and only for work that the active workers are not keeping
// up with. While they do keep up, it parks for short timeouts and remains the searcher, so that producers
// make no system call. Once they stop dequeuing, it parks as a sleeper, like every other idle worker.
Worker::WakeReason Worker::awaitWork() noexcept {
  constexpr std::uint64_t kBusyDequeueCount = 4;  // between two checks
  constexpr std::chrono::microseconds kMinParkTimeout{50};
  constexpr std::chrono::microseconds kMaxParkTimeout{400};

  WorkerManager& workers = pool_.getWorkerManager();
  // tryExit has just deferred the exit, so the first iteration parks without asking again. It is unparked
  // when that changes.
  bool isExitDeferred = std::exchange(isAwaitingOutstandingWork_, false);
  if (!std::exchange(isRedundant_, false) && !isExitDeferred && !workers.isShutdown() && spinForWork())
    return WakeReason::Retry;

  std::uint64_t lastDequeueCount = getTotalDequeueCount();
  std::uint64_t lastConfigVersion = workers.getConfigVersion();
  std::chrono::microseconds parkTimeout = kMinParkTimeout;
  Clock::time_point idleSince = Clock::now();
  for (;; isExitDeferred = false) {
    if (isSearching_ && findsBacklog()) return WakeReason::Retry;
    if (!isExitDeferred && (workers.isShutdown() || workers.isOverMaximum())) return WakeReason::StateChange;
    const Clock::time_point now = Clock::now();
    if (const std::uint64_t version = workers.getConfigVersion();
        std::exchange(lastConfigVersion, version) != version)
      idleSince = now;
    const Clock::time_point deadline = isExitDeferred ? kNever : workers.getIdleTimeout().after(idleSince);
    if (now >= deadline) return WakeReason::Timeout;

    const std::uint64_t dequeueCount = getTotalDequeueCount();
    if (dequeueCount - std::exchange(lastDequeueCount, dequeueCount) >= kBusyDequeueCount && isSearching_) {
      sleeper_.parker.parkUntil(now + parkTimeout);
      parkTimeout = std::min(2 * parkTimeout, kMaxParkTimeout);
    } else {
      park(deadline);
      parkTimeout = kMinParkTimeout;
    }
  }
}

// Returns true if work appeared, or the pool shut down. Stops early, and returns false, if another worker
// dequeues something, since that worker is then serving the producers. A longer spin also makes this worker
// the searcher, if there is none.
bool Worker::spinForWork() noexcept {
  const std::uint64_t initialDequeueCount = getTotalDequeueCount();
  // After draining a stream of tasks, it pauses to let the producer get ahead. Following the producer slot by
  // slot would move each cache line back and forth between their cores.
  constexpr std::uint64_t kMinStreamLength = 12;
  constexpr unsigned kStreamPauseCount = 96;  // about 2 microseconds
  if (std::exchange(consecutiveTaskCount_, 0) > kMinStreamLength) pauseCpu(kStreamPauseCount);
  bool hasOtherDequeued = false;
  bool isSpinner = false;
  const bool isConditionMet = spin_.spinUntil(
      [&] {
        hasOtherDequeued = getTotalDequeueCount() != initialDequeueCount;
        return hasOtherDequeued || queue_.isFrontReady() || pool_.hasResumptions() || pool_.isShutdown();
      },
      [&] {
        isSpinner = pool_.getIdleWorkers().tryBecomeSpinner();
        isSearching_ = isSearching_ || (isSpinner && pool_.getIdleWorkers().tryBecomeSearcher());
        return isSpinner;
      });
  if (isSpinner) pool_.getIdleWorkers().stopSpinning();
  return isConditionMet && !hasOtherDequeued;
}

// Rule 2 of IdleWorkerSet. If the recheck finds work, ensureSearcher most likely selects this worker, the
// most recent sleeper, and parkUntil then returns immediately.
void Worker::park(Clock::time_point deadline) noexcept {
  IdleWorkerSet& idleWorkers = pool_.getIdleWorkers();
  const bool hasNoSearcher = idleWorkers.transitionToParked(sleeper_, isSearching_);
  if (hasNoSearcher) pool_.synchronizeForkQueues();
  if (hasNoSearcher && pool_.hasWork()) {
    idleWorkers.ensureSearcher();
  } else if (!queue_.hasWork()) {
    deadline = std::min(deadline, pool_.trimQueueIfDue());
  }
  const Clock::time_point start = Clock::now();
  sleeper_.parker.parkUntil(deadline);
  spin_.recordParkDuration(Clock::now() - start);
  isSearching_ = idleWorkers.transitionFromParked(sleeper_);
  metrics.timestampNextTask();
}

// Rule 3 of IdleWorkerSet.
void Worker::stopSearching() noexcept {
  COEXEC_ASSERT(isSearching_);
  isSearching_ = false;
  pool_.getIdleWorkers().stopSearching();
  pool_.notifyRemainingWork();
}

// True if there is work that no active worker is about to take. Another worker's deque counts only if its
// owner does not drain it during a short pause.
bool Worker::findsBacklog() const noexcept {
  if (pool_.getInbox().hasWork() || hasLocalWork() || queue_.hasBacklog()) return true;
  return pool_.usesDeques() && pool_.getWorkerManager().anyOtherOf(*this, [](const Worker& other) {
    if (!other.hasLocalWork()) return false;
    const std::uint64_t resumedCount = other.resumptions_.getDequeueCount();
    const std::uint64_t waitingCount = other.resumptions_.size();
    const std::uint64_t oldestForkIndex = other.forks_.getDequeueCount();
    const bool hadFork = other.forks_.size() != 0;
    pauseToObserveProgress();
    return other.resumptions_.getDequeueCount() - resumedCount < waitingCount ||
           (hadFork && other.forks_.getDequeueCount() == oldestForkIndex);
  });
}

// The number of items ever taken from the queue, and from the oldest end of other workers' deques.
std::uint64_t Worker::getTotalDequeueCount() const noexcept {
  std::uint64_t total = queue_.getDequeueCount();
  if (pool_.usesDeques()) {
    pool_.getWorkerManager().anyOtherOf(*this, [&](const Worker& other) {
      total += other.resumptions_.getDequeueCount() + other.forks_.getDequeueCount();
      return false;
    });
  }
  return total;
}

// For a task that blocks in get(). The worker stays active and is not a sleeper, so no producer wakes it.
void Worker::parkBlocked(Parker& parker) noexcept {
  COEXEC_ASSERT(thisThread.worker == this);
  // An idle worker blocks here if admitWaitingTasks resumes a submitter inline. It cannot search meanwhile.
  if (isSearching_) stopSearching();
  const Clock::time_point start = Clock::now();
  blockedSince_.store(start);
  // A blocked resumption does not count against getOnDemandLimit(), so the pool may now be able to grow.
  const std::uint64_t resuming = counters.resuming.exchange(0);
  if (resuming != 0 && pool_.getWorkerManager().mayGrowForAcceptedWork()) pool_.notifyRemainingWork();
  for (Clock::time_point check = start; !parker.parkUntil(check = pool_.getNextStallCheck(check));)
    pool_.checkForStall();
  counters.resuming.store(resuming, kRelaxed);
  blockedSince_.store(kNever);
}

}  // namespace coexec::detail
