// How a pool accepts or rejects a new task. Every submission passes through one pipeline:
//
//   1. capture context   the submitter's TaskLocal bindings and context hook values, and the time
//   2. acquire permit    for maxLiveTasks and maxQueueTime
//   3. dispatch          to a new core worker, else the queue, else a new worker up to the maximum
//   4. reject            through the rejection policy, if step 2 or 3 failed
//
// There are two entry points: admitRunnable for execute(), and admitNewJob for submit(). Each performs all
// four steps: steps 1 to 3 through tryAdmit, or only dispatchTask when the first two would do nothing.

#include <format>

#include "base/text.hpp"
#include "executor/pool/thread_pool_impl.hpp"

namespace coexec::detail {

[[gnu::flatten]] void ThreadPoolImpl::admitRunnable(Runnable&& task) {
  const Admission admission = needsAllAdmissionSteps() ? tryAdmit(task) : dispatchTask(task);
  if (admission != Admission::Accepted) rejectTask(std::move(task));
}

// Does what admitRunnable would, but marks the job as queued with a plain store instead of a lock and a CAS.
void ThreadPoolImpl::admitNewJob(FutureCore& job) {
  // BlockingWaitScheduler::spinFor reads this count, to detect a thread that collects many results.
  constexpr unsigned kMaxCountedTasks = 1024;
  if (thisThread.unawaitedTaskCount < kMaxCountedTasks) ++thisThread.unawaitedTaskCount;
  if (needsAllAdmissionSteps()) [[unlikely]] {
    ExecutorImpl::admitNewJob(job);
    return;
  }
  job.addFirstEntry(this);
  Runnable task = RunnableAccess::createFromPointer(kQueuedJobVtable, &job);
  if (dispatchTask(task) != Admission::Accepted) rejectTask(std::move(task));
}

[[gnu::noinline]] ThreadPoolImpl::Admission ThreadPoolImpl::tryAdmit(Runnable& task, Caller caller) {
  // 1. Capture context.
  if (caller != Caller::Proxy) RunnableAccess::captureContext(task);
  // Relaxed: dispatching the task publishes it.
  if (usesAny(kReadsClock))
    RunnableAccess::convertToJob(task).ensureExtension().queuedAt.store(Clock::now(), kRelaxed);

  Admission admission = Admission::Full;
  {
    // 2. Acquire a permit, which is released at the end of this block unless the task is accepted.
    PendingAdmission pending(limiter_, task, /*isFirstWaiter=*/caller != Caller::Submitter);

    // 3. Dispatch.
    if (!pending.isPermitted()) {
      if (workers_.isShutdown()) admission = Admission::ShutDown;
    } else if (caller == Caller::Proxy) {
      if (enqueueTask(task) == PushResult::Pushed) admission = Admission::Accepted;
    } else if (usesAny(kThreadsFirst) && workers_.hasUnservedBacklog(1) &&
               workers_.tryAddWorker(WorkerManager::SizeLimit::Backlog, task)) {
      admission = Admission::Accepted;
    } else {
      admission = dispatchTask(task);
    }
    if (admission == Admission::Accepted) pending.commit();
  }
  if (caller != Caller::Proxy && usesAny(kThreadsFirst)) workers_.addWorkersForBacklog();
  return admission;
}

bool ThreadPoolImpl::admitUnlessFull(Runnable& task, Caller caller) {
  const Admission admission = tryAdmit(task, caller);
  if (admission == Admission::ShutDown) throw RejectedExecutionException(describeRejection());
  return admission == Admission::Accepted;
}

[[gnu::always_inline]] inline PushResult ThreadPoolImpl::enqueueTask(Runnable& task) {
  // A job that is marked as queued tells this pool if it is claimed while its entry is in the queue. A
  // detached job has no future to cancel or wait for, so only maxQueueTime can claim it.
  if (RunnableAccess::getVtable(task) == &kJobVtable) {
    FutureCore& job = *RunnableAccess::getJob(task);
    if ((!job.isDetached() || usesAny(kQueueTimeout)) && job.markQueued(*this))
      RunnableAccess::setVtable(task, &kQueuedJobVtable);
  }
  try {
    const PushResult result = queue_->push(task);
    if (result == PushResult::Pushed) [[likely]] {
      idleWorkers_.ensureSearcher();
    } else {
      queue_->unmark(task);
    }
    return result;
  } catch (...) {
    queue_->unmark(task);
    throw;
  }
}

[[gnu::always_inline]] inline ThreadPoolImpl::Admission ThreadPoolImpl::dispatchTask(Runnable& task) {
  // After fork(2), this branch is taken so that tryAddWorker throws RejectedExecutionException.
  if (workers_.isBelowCore() || isInForkedProcess()) [[unlikely]] {
    queue_->unmark(task);  // admitNewJob marks in advance, but a worker's first task bypasses the queue
    if (workers_.tryAddWorker(WorkerManager::SizeLimit::Core, task)) return Admission::Accepted;
  }
  const PushResult result = enqueueTask(task);
  return result == PushResult::Pushed ? Admission::Accepted : handlePushFailure(task, result);
}

// A full queue calls for a worker up to the maximum. A queue that is closed before shutdown has no worker,
// because none has started yet or the last has just exited: either this task starts one, or another thread
// has meanwhile and the push is retried.
[[gnu::noinline]] ThreadPoolImpl::Admission ThreadPoolImpl::handlePushFailure(Runnable& task,
                                                                              PushResult result) {
  using enum WorkerManager::SizeLimit;
  for (; result != PushResult::Pushed; result = enqueueTask(task)) {
    const bool isFull = result == PushResult::Full;
    if ((!isFull || workers_.isBelowMaximum()) && workers_.tryAddWorker(isFull ? Maximum : FirstWorker, task))
      break;
    if (workers_.isShutdown()) return Admission::ShutDown;
    if (isFull) return Admission::Full;
  }
  return Admission::Accepted;
}

// 4. Reject.
[[gnu::noinline]] void ThreadPoolImpl::rejectTask(Runnable&& task) {
  ++rejectedCount_;
  if (const RejectionPolicy::Call stateless = statelessPolicy_.load()) {
    stateless(nullptr, std::move(task), owner_);
  } else {
    getRejectionPolicy()(std::move(task), owner_);
  }
}

void ThreadPoolImpl::setRejectionPolicy(RejectionPolicy policy) noexcept {
  const std::lock_guard guard(policyLock_);
  std::swap(policy_, policy);
  statelessPolicy_ = policy_.policy_ ? nullptr : policy_.call_;
}

RejectionPolicy ThreadPoolImpl::getRejectionPolicy() const noexcept {
  const std::lock_guard guard(policyLock_);
  return policy_;
}

std::string ThreadPoolImpl::describeRejection(std::string_view reason) const {
  const bool isFull = reason.empty() && !isShutdown();
  if (reason.empty()) reason = isFull ? "it is full" : "it is shut down";
  return std::format(
      "ThreadPoolExecutor '{}' rejected a task: {} (poolSize={}, maximumPoolSize={}, activeCount={}, "
      "queueSize={}, completedTaskCount={}, rejectedCount={}{}){}",
      getName(), reason, workers_.getRunningCount(), workers_.getSizeConfig().maximum,
      workers_.sumCounter(&Worker::Counters::active), queue_->size(), getCompletedCount(), getRejectedCount(),
      limiter_.isAtLiveTaskLimit() ? std::format(", liveTasks=maxLiveTasks={}", *limiter_.getMaxLiveTasks())
                                   : "",
      isFull ? "; to wait for capacity, use submitWhenRoom or RejectionPolicy::block()" : "");
}

// A scheduled task is never queued, so it needs only step 2, and the rejection policy does not apply.
void ThreadPoolImpl::admitScheduledJob(FutureCore& job) {
  if (limiter_.getMaxLiveTasks() && limiter_.tryAcquirePermit(job) == nullptr)
    throw RejectedExecutionException(describeRejection("a scheduled task would exceed maxLiveTasks"));
}

void ThreadPoolImpl::setTaskPriority(Runnable& task, Priority priority) const {
  RunnableAccess::requireNonEmpty(task);
  if (priority.level() == 0 && RunnableAccess::getPriority(task) == 0) return;
  if (const std::size_t levelCount = queue_->getPriorityLevelCount(); priority.level() >= levelCount) {
    throwInvalidArgument("{} has no Priority {}; {}", getName(), priority.level(),
                         levelCount == 1 ? "set its workQueue to WorkQueue::priority(levels, capacity)"
                                         : std::format("its levels are 0 to {}", levelCount - 1));
  }
  RunnableAccess::convertToJob(task);
  RunnableAccess::setPriority(task, priority.level());
}

bool ThreadPoolImpl::releaseUnstartedTask(Runnable& task) noexcept {
  const FutureCore::DequeueResult entry = queue_->unmark(task);
  if (entry == FutureCore::DequeueResult::Unclaimed) {
    statistics_.recordUnsuccessfulOutcome(FutureState::Cancelled);
    if (FutureCore* job = RunnableAccess::getJob(task)) AdmissionLimiter::releasePermit(*job);
  }
  return entry != FutureCore::DequeueResult::ClaimedByPool;
}

void ThreadPoolImpl::onTombstoneCreated(bool isCancelled, WakeList& wakeups) noexcept {
  if (isCancelled) statistics_.recordUnsuccessfulOutcome(FutureState::Cancelled);
  queue_->recordTombstone();
  submitterWaitQueue_.notify(wakeups);
}

}  // namespace coexec::detail
