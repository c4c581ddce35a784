// What a pool does with accepted work, and its run state. For new tasks, see admission.cpp.

#include "executor/pool/thread_pool_impl.hpp"

#include <algorithm>
#include <format>

#include "base/text.hpp"

namespace coexec::detail {
namespace {

constexpr std::chrono::seconds kStallTimeout{10};

constinit Atomic<std::uint64_t> unnamedPoolCount{0};

}  // namespace

ThreadPoolImpl::ThreadPoolImpl(ThreadPoolExecutor& executor, ThreadPoolOptions options)
    : ExecutorImpl(executor, options.name.empty() ? std::format("pool-{}", ++unnamedPoolCount) : options.name,
                   std::move(options.onUnhandledException)),
      beforeExecute(std::move(options.beforeExecute)),
      afterExecute(std::move(options.afterExecute)),
      owner_(executor),
      queue_(options.workQueue.createQueue()),
      features_((beforeExecute || afterExecute ? kHooks : 0) | (options.timing ? kTiming : 0) |
                (options.maxQueueTime.isForever() ? 0 : kQueueTimeout) |
                (options.maxLiveTasks ? kLiveTaskLimit : 0) |
                (options.growth == Growth::ThreadsFirst ? kThreadsFirst : 0)),
      workers_(*this, PoolSizeConfig::from(options, queue_->capacity()), options.threadFactory,
               options.terminated),
      limiter_(*this, options),
      policy_(options.rejectionPolicy) {
  services_.statistics = &statistics_;
  services_.uninterruptibleWaits = &uninterruptibleWaits_;
  setRejectionPolicy(policy_);
  enableHeavyFence();  // the system call is much faster while the process has only one thread
}

void ThreadPoolImpl::resume(Continuation& continuation) noexcept {
  if (Worker* worker = getCurrentWorker(); worker != nullptr && worker->tryPushLocal(continuation)) return;
  // Once the continuation can run, the pool can terminate and be destroyed. So the check for a worker to wake
  // is made under the inbox's lock, and the pool is used afterwards only through a reference taken there.
  const std::shared_ptr<ThreadPoolImpl> self = inbox_.push(continuation, [this] {
    return idleWorkers_.needsWake() || workers_.mayGrowForAcceptedWork() ? getSharedPointer() : nullptr;
  });
  if (self) notifyResumption();
}

void ThreadPoolImpl::resumeLast(Continuation& continuation) noexcept {
  if (Worker* worker = getCurrentWorker()) worker->prioritizeQueue();
  resume(continuation);
}

std::size_t ThreadPoolImpl::getParallelism() const noexcept {
  const PoolSizeConfig config = workers_.getSizeConfig();
  return std::clamp<std::size_t>(std::max(config.core, workers_.getOnDemandLimit()), 1, config.maximum);
}

void ThreadPoolImpl::notifyResumption() noexcept {
  if (!idleWorkers_.ensureSearcher() && workers_.mayGrowForAcceptedWork())
    workers_.tryAddWorkerForAcceptedWork();
}

void ThreadPoolImpl::notifyRemainingWork() noexcept {
  if (idleWorkers_.needsWake()) synchronizeForkQueues();
  if (hasResumptions()) {
    notifyResumption();
  } else if (idleWorkers_.needsWake() && queue_->hasWork()) {
    idleWorkers_.ensureSearcher();
  }
}

void ThreadPoolImpl::synchronizeForkQueues() noexcept {
  if (!usesDeques()) return;
  bool needsFence = false;
  workers_.forEach([&](Worker& worker) { needsFence |= worker.requestForkNotification(); });
  if (needsFence) issueHeavyFence();
}

bool ThreadPoolImpl::hasResumptions() const noexcept {
  return inbox_.hasWork() ||
         (usesDeques() && workers_.anyOf([](const Worker& worker) { return worker.hasLocalWork(); }));
}

Clock::time_point ThreadPoolImpl::trimQueueIfDue() noexcept {
  if (!queue_->hasSurplus()) {
    if (trimAt_.load() != kNever) trimAt_ = kNever;
    return kNever;
  }
  const Clock::time_point now = Clock::now();
  Clock::time_point deadline = kNever;
  if (trimAt_.compare_exchange_strong(deadline, now + kSurplusLifetime)) return now + kSurplusLifetime;
  if (now < deadline) return deadline;
  trimAt_ = kNever;
  queue_->trim();
  return kNever;
}

Clock::time_point ThreadPoolImpl::getNextStallCheck(Clock::time_point previous) const noexcept {
  return hasReportedStall_.load() ? kNever : previous + kStallTimeout;
}

void ThreadPoolImpl::checkForStall() noexcept {
  const Clock::time_point cutoff = Clock::now() - kStallTimeout;
  std::size_t stalledCount = 0;
  workers_.forEach([&](const Worker& worker) { stalledCount += worker.getBlockedSince() <= cutoff ? 1 : 0; });
  if (stalledCount < workers_.getRunningCount() || (queue_->size() == 0 && !hasResumptions())) return;
  if (hasReportedStall_.exchange(true)) return;
  logLine(getName(),
          ": every worker has been blocked in get() for 10 s while work is waiting, which may be a "
          "deadlock; co_await instead of get(), or add workers");
}

void ThreadPoolImpl::changeSizeConfig(FunctionRef<void(PoolSizeConfig&)> change) {
  const std::size_t coreIncrease = workers_.changeSizeConfig(change);
  // As in Java, a larger core size starts one worker per queued task immediately.
  for (std::size_t remaining = std::min(coreIncrease, queue_->size());
       remaining > 0 && workers_.isBelowCore() && workers_.tryAddWorkerForAcceptedWork();)
    --remaining;
  workers_.addWorkersForBacklog();
  synchronizeForkQueues();
  notifyCapacityAvailable();
}

void ThreadPoolImpl::shutdown() noexcept {
  workers_.rejectNewTasks();
  getSchedule().cancelPeriodic();
  notifyCapacityAvailable();  // waiting submitters retry, and are rejected
  workers_.notifyShutdown();
}

void ThreadPoolImpl::withdrawQueuedTasks(TaskConsumer consumer) noexcept {
  workers_.rejectNewTasks();
  for (Runnable task; queue_->popReliably(task); task = {}) {
    if (releaseUnstartedTask(task)) consumer(std::move(task));
  }
}

void ThreadPoolImpl::waitAndJoinThreads() noexcept {
  ExecutorImpl::waitAndJoinThreads();
  workers_.joinLastThread();
}

}  // namespace coexec::detail
