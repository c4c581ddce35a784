#pragma once

#include <coexec/executor/thread_pool_executor.hpp>

#include "executor/pool/admission_limiter.hpp"
#include "executor/pool/submitter_wait_queue.hpp"
#include "executor/pool/worker_manager.hpp"
#include "runtime/stop_state.hpp"

namespace coexec::detail {

struct PoolRegistry;

/// The pool-wide counters of unsuccessful tasks. Successful ones are counted per worker, in Worker::Counters.
class PoolStatistics final : public TaskStatistics {
 public:
  explicit PoolStatistics(ThreadPoolImpl& pool) noexcept : pool_(pool) {}

  void recordTaskStart() noexcept override;
  void recordException(const std::exception_ptr& exception) noexcept override;
  void recordUnsuccessfulOutcome(FutureState outcome) noexcept override;

  Atomic<std::uint64_t> failedCount{0};
  Atomic<std::uint64_t> cancelledCount{0};

 private:
  ThreadPoolImpl& pool_;
};

/// The implementation of a ThreadPoolExecutor: the state that its workers share. Each worker thread owns a
/// reference to it.
///
/// Runnable work is in one of three places:
///
///   the queue           new tasks; subject to capacity, limits and shutdown (admission.cpp)
///   a worker's deques   resumptions and forked children that the worker produced; other workers steal them
///   the inbox           resumptions from other threads, and those that overflow a deque
///
/// IdleWorkerSet explains how work wakes a parked worker, and WorkerManager how workers start and exit.
class ThreadPoolImpl final : public ExecutorImpl, public QueueOwner, public IntrusiveListNode {
 public:
  enum class Admission : std::uint8_t { Accepted, Full, ShutDown };

  /// Who calls tryAdmit.
  enum class Caller : std::uint8_t {
    Submitter,
    /// The submitter at the front of the SubmitterWaitQueue.
    FirstWaiter,
    /// Another thread, for a waiting submitter and under that queue's lock. So it captures no context and
    /// starts no worker, since both call users' code.
    Proxy,
  };

  /// The optional features that are enabled. Testing them costs one branch per submission, and one per run.
  using Features = std::uint8_t;
  static constexpr Features kHooks = 1 << 0;
  static constexpr Features kTiming = 1 << 1;
  static constexpr Features kTracing = 1 << 2;
  static constexpr Features kQueueTimeout = 1 << 3;
  static constexpr Features kLiveTaskLimit = 1 << 4;
  static constexpr Features kThreadsFirst = 1 << 5;
  static constexpr Features kReadsClock = kTiming | kTracing | kQueueTimeout;

  /// Throws std::invalid_argument for an invalid option.
  ThreadPoolImpl(ThreadPoolExecutor& executor, ThreadPoolOptions options);
  ~ThreadPoolImpl();

  static ThreadPoolImpl& from(const ThreadPoolExecutor& executor) noexcept { return executor.pool_; }

  // --- New tasks (admission.cpp)

  void admitRunnable(Runnable&& task) override;
  void admitNewJob(FutureCore& job) override;
  void admitScheduledJob(FutureCore& job) override;
  /// Every step of admission except rejection. Moves from `task` only if it is accepted.
  Admission tryAdmit(Runnable& task, Caller caller = Caller::Submitter);
  /// Like tryAdmit, but throws RejectedExecutionException after shutdown. Returns false if the pool is full.
  bool admitUnlessFull(Runnable& task, Caller caller = Caller::Submitter);
  /// Throws std::invalid_argument if the queue has no such level.
  void setTaskPriority(Runnable& task, Priority priority) const;
  /// For a task that was removed from the queue and will not run here. Returns false if it has run inline or
  /// expired.
  bool releaseUnstartedTask(Runnable& task) noexcept;

  /// Called after anything that may let the pool accept another task.
  void notifyCapacityAvailable() noexcept { submitterWaitQueue_.notify(); }
  void onTombstoneCreated(bool isCancelled, WakeList& wakeups) noexcept override;

  void setRejectionPolicy(RejectionPolicy policy) noexcept;
  [[nodiscard]] RejectionPolicy getRejectionPolicy() const noexcept;
  /// The message of a RejectedExecutionException, with the pool's sizes. `reason` defaults to its state.
  [[nodiscard]] std::string describeRejection(std::string_view reason = {}) const;

  // --- Accepted work (thread_pool_impl.cpp)

  void resume(Continuation& continuation) noexcept override;
  void resumeLast(Continuation& continuation) noexcept override;
  void tryRunInline(FutureCore& awaited, bool isOwned) noexcept override {
    requireWorker().runIfNext(awaited, isOwned);
  }
  void onCoroutineStarted() noexcept override { requireWorker().onCoroutineStarted(); }
  void onCoroutineEnded() noexcept override { requireWorker().onCoroutineEnded(); }
  void acquireKeepAlive() override { workers_.acquireKeepAlive(); }
  void copyKeepAlive() noexcept override { workers_.copyKeepAlive(); }
  void releaseKeepAlive() noexcept override { workers_.releaseKeepAlive(); }
  [[nodiscard]] std::size_t getParallelism() const noexcept override;

  /// Called after a push to a deque or the inbox. Wakes a worker, or starts one if none is idle.
  void notifyResumption() noexcept;
  /// Called by a worker that becomes active after producers treated it as idle. Wakes another if work is
  /// left.
  void notifyRemainingWork() noexcept;
  /// Called when parked workers have no searcher, before looking for work. Makes earlier forks visible to the
  /// caller, and later ones notify. See Worker::notifyFork.
  void synchronizeForkQueues() noexcept;
  /// True if the inbox or any worker's deque is not empty.
  [[nodiscard]] bool hasResumptions() const noexcept;
  [[nodiscard]] bool hasWork() const noexcept { return queue_->hasWork() || hasResumptions(); }
  /// False until the first push to a deque, so that a pool of plain tasks never scans its workers.
  [[nodiscard]] bool usesDeques() const noexcept { return usesDeques_.load(); }
  void markDequesInUse() noexcept {
    if (!usesDeques()) usesDeques_.store(true);
  }

  /// Called by a worker that is about to park. Returns when to call it again.
  Clock::time_point trimQueueIfDue() noexcept;

  /// When a blocked worker should next call checkForStall, given the time at which it blocked or last
  /// checked.
  [[nodiscard]] Clock::time_point getNextStallCheck(Clock::time_point previous) const noexcept;
  /// Logs a message, once, if work is waiting and every worker has been blocked in get() for a long time.
  void checkForStall() noexcept;

  // --- Run state and size (thread_pool_impl.cpp)

  void shutdown() noexcept override;
  [[nodiscard]] bool isShutdown() const noexcept override { return workers_.isShutdown(); }
  [[nodiscard]] bool currentThreadBlocksTermination() const noexcept override {
    return workers_.isOwnThread();
  }
  /// Applies `change`, or throws std::invalid_argument and changes nothing.
  void changeSizeConfig(FunctionRef<void(PoolSizeConfig&)> change);

  // --- Statistics and traces (pool_stats.cpp)

  // Relaxed: a change has to be visible only to what its caller does afterwards.
  [[nodiscard]] bool usesAny(Features features) const noexcept {
    return (features_.load(kRelaxed) & features) != 0;
  }
  void setFeature(Features feature, bool isEnabled) noexcept;
  [[nodiscard]] PoolStats getStats();
  [[nodiscard]] std::uint64_t getRejectedCount() const noexcept { return rejectedCount_.load(); }
  [[nodiscard]] std::uint64_t getCompletedCount() const noexcept {
    return workers_.sumCounter(&Worker::Counters::completed) + limiter_.getExpiredInQueueCount();
  }

  /// Returns false if the pool is being traced already.
  bool startTrace(TaskObserverFactory& factory) noexcept;
  /// Once this returns, no worker uses the factory or its observers.
  void stopTrace() noexcept;
  [[nodiscard]] TaskObserverFactory* getObserverFactory() const noexcept { return observerFactory_.load(); }

  /// Adds this pool to those that getLivePools() returns. Throws std::bad_alloc.
  void addToRegistry();

  // --- Components

  /// Null unless the calling thread is a worker of this pool.
  [[nodiscard]] Worker* getCurrentWorker() const noexcept {
    auto* worker = static_cast<Worker*>(thisThread.worker);  // Worker is the only WorkerThread
    return worker != nullptr && &worker->getPool() == this ? worker : nullptr;
  }
  /// For code that runs as a task of this pool, and therefore on one of its workers.
  [[nodiscard]] Worker& requireWorker() const noexcept {
    COEXEC_ASSERT(getCurrentWorker() != nullptr);
    return downcast<Worker>(*thisThread.worker);
  }

  [[nodiscard]] std::shared_ptr<ThreadPoolImpl> getSharedPointer() { return {shared_from_this(), this}; }
  [[nodiscard]] PoolQueue& getQueue() const noexcept { return *queue_; }
  [[nodiscard]] WorkerManager& getWorkerManager() noexcept { return workers_; }
  [[nodiscard]] SubmitterWaitQueue& getSubmitterWaitQueue() noexcept { return submitterWaitQueue_; }
  [[nodiscard]] AdmissionLimiter& getLimiter() noexcept { return limiter_; }
  [[nodiscard]] IdleWorkerSet& getIdleWorkers() noexcept { return idleWorkers_; }
  [[nodiscard]] Inbox<std::memory_order_seq_cst>& getInbox() noexcept { return inbox_; }
  [[nodiscard]] PoolStatistics& getStatistics() noexcept { return statistics_; }

  const std::function<void()> beforeExecute;
  const std::function<void(std::exception_ptr)> afterExecute;

 private:
  /// False if the first two steps of admission would do nothing.
  [[nodiscard]] bool needsAllAdmissionSteps() const noexcept {
    return usesAny(kReadsClock | kLiveTaskLimit | kThreadsFirst) || ContextSnapshot::isNeeded();
  }
  Admission dispatchTask(Runnable& task);
  PushResult enqueueTask(Runnable& task);
  Admission handlePushFailure(Runnable& task, PushResult result);
  void rejectTask(Runnable&& task);

  void withdrawQueuedTasks(TaskConsumer consumer) noexcept override;
  void waitAndJoinThreads() noexcept override;

  ThreadPoolExecutor& owner_;
  PoolRegistry* registry_ = nullptr;
  const std::unique_ptr<PoolQueue> queue_;
  Atomic<TaskObserverFactory*> observerFactory_{nullptr};
  Atomic<Features> features_;
  Atomic<bool> usesDeques_{false};
  Atomic<bool> hasReportedStall_{false};
  Atomic<Clock::time_point> trimAt_{kNever};
  SubmitterWaitQueue submitterWaitQueue_{*this};
  WorkerManager workers_;
  IdleWorkerSet idleWorkers_;
  alignas(kFalseSharingRange) Inbox<std::memory_order_seq_cst> inbox_;
  AdmissionLimiter limiter_;

  alignas(kFalseSharingRange) StopState uninterruptibleWaits_{getRootContext()};
  PoolStatistics statistics_{*this};

  alignas(kFalseSharingRange) Atomic<std::uint64_t> rejectedCount_{0};
  mutable SpinLock policyLock_;
  RejectionPolicy policy_;
  // The function of `policy_` if that has no state, which can then be called without a lock or a copy.
  Atomic<RejectionPolicy::Call> statelessPolicy_{nullptr};
};

/// The pools whose ThreadPoolExecutor exists, oldest first. The child of a fork starts with none.
std::vector<std::shared_ptr<ThreadPoolImpl>> getLivePools();

}  // namespace coexec::detail
