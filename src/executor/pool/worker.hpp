#pragma once

#include <coexec/runtime/detail/fork_queue.hpp>

#include "base/native_thread.hpp"
#include "executor/pool/idle_worker_set.hpp"
#include "executor/pool/pool_queue.hpp"
#include "executor/pool/worker_metrics.hpp"
#include "runtime/thread_state.hpp"

namespace coexec::detail {

class ThreadPoolImpl;

/// The state of one worker thread. It lives as long as the pool, so that thieves need no lock to reach it,
/// and after its thread exits a later thread may reuse it.
///
/// The thread's loop is run(): it calls runNext() until there is no work, and then waitWhileIdle().
///
/// Other threads may steal from the deques, request a fork notification, read the counters and metrics, and
/// unpark it. The WorkerManager's mutex guards `thread` and `hasThread`. Only its own thread uses the rest.
class Worker final : public WorkerThread, ForkQueue {
 public:
  /// Written only by its own thread, or by the WorkerManager before that starts. Relaxed stores suffice for
  /// statistics. Where a decision to start a worker depends on `active`, it is stored again with seq_cst.
  struct Counters {
    /// 1 from when it takes a task until it next finds none.
    Atomic<std::uint64_t> active{0};
    /// 1 while it runs a resumption and is not blocked.
    Atomic<std::uint64_t> resuming{0};
    Atomic<std::uint64_t> started{0};
    Atomic<std::uint64_t> completed{0};
    Atomic<std::uint64_t> stolen{0};
    /// Coroutine tasks started here minus those ended here, modulo 2^64. Only the sum over the pool is
    /// meaningful.
    Atomic<std::uint64_t> coroutines{0};
  };

  Worker(ThreadPoolImpl& pool, std::size_t index) noexcept;

  /// The thread's main function. Returns once WorkerManager::tryExit has released this object.
  void run(Runnable firstTask) noexcept;
  /// Called on exit: moves its deques' contents to the inbox, and ends its role as searcher.
  void migrateLocalTasks() noexcept;

  /// Makes its next fork call notifyFork. Returns true if a heavy fence is needed to see its earlier forks.
  bool requestForkNotification() noexcept {
    if (!hasForked_.load()) return false;
    isNotificationSuppressed_.store(false);
    return forks_.usesAsymmetricFence();
  }
  /// Makes the next tick poll the queue and the inbox before the local deques, for a task that yields.
  void prioritizeQueue() noexcept { isQueuePrioritized_ = true; }
  /// For a coroutine that is about to suspend on `awaited`: runs that job if it is at the front of the queue.
  void runIfNext(FutureCore& awaited, bool isOwned) noexcept;

  /// For a scheduled task, which arrives as a resumption.
  void recordTaskStart() noexcept;
  /// Saves `exception` for the afterExecute hook.
  void recordException(const std::exception_ptr& exception) noexcept { exception_ = exception; }
  void onCoroutineStarted() noexcept;
  void onCoroutineEnded() noexcept;

  TaskContext& getRootContext() noexcept override { return root_; }
  void runAwaited(FutureCore& awaited) noexcept override;
  bool tryPushLocal(Continuation& continuation) noexcept override;
  void parkBlocked(Parker& parker) noexcept override;

  [[nodiscard]] ThreadPoolImpl& getPool() const noexcept { return pool_; }
  [[nodiscard]] bool hasLocalWork() const noexcept { return resumptions_.size() != 0 || forks_.size() != 0; }
  /// kNever unless it is parked inside a task's get().
  [[nodiscard]] Clock::time_point getBlockedSince() const noexcept { return blockedSince_.load(); }
  /// Makes an idle worker recheck the pool's state and size. Unlike ensureSearcher, it does not make it the
  /// searcher.
  void unpark() noexcept { sleeper_.parker.unpark(); }

  alignas(kFalseSharingRange) Counters counters;
  WorkerMetrics metrics;
  NativeThread thread;
  bool hasThread = false;
  Atomic<Worker*> nextWorker{nullptr};

 private:
  enum class WakeReason : std::uint8_t { Retry, Timeout, StateChange };

  // In ticks, which are calls of runNext.
  static constexpr unsigned kGlobalQueueInterval = 16;
  static constexpr unsigned kStealInterval = 128;
  static constexpr unsigned kTimerCheckInterval = selectForModelCheck(64, 1);
  static constexpr unsigned kRedundancyCheckInterval = kTimerCheckInterval * selectForModelCheck(8, 2);

  // worker.cpp
  void notifyFork() noexcept override;
  bool runNext() noexcept;
  bool runQueued() noexcept;
  void fireExpiredSleeps() noexcept;
  bool measureRedundancy() noexcept;
  bool runResumption(Continuation* continuation) noexcept;
  Continuation* steal() noexcept;
  void runEntry(Runnable& task) noexcept;
  void runEntryOf(FutureCore& job) noexcept;
  void runClaimed(FutureCore& job) noexcept;
  void beginTask() noexcept;
  void transitionToActive() noexcept;
  void runAndRecord(FutureCore* job, Runnable* plainTask, std::invocable auto body) noexcept;
  void runWithFeatures(FutureCore* job, Runnable* plainTask, FunctionRef<void()> body) noexcept;
  bool callBeforeHook(FutureCore* job, Runnable* plainTask) noexcept;

  // worker_idle.cpp
  bool waitWhileIdle() noexcept;
  WakeReason awaitWork() noexcept;
  void yieldToProducer() noexcept;
  bool spinForWork() noexcept;
  void park(Clock::time_point deadline) noexcept;
  void stopSearching() noexcept;
  [[nodiscard]] bool findsBacklog() const noexcept;
  [[nodiscard]] std::uint64_t getTotalDequeueCount() const noexcept;

  ThreadPoolImpl& pool_;
  PoolQueue& queue_;
  // The parent of the tasks that start here. Their stop checks read it from whichever worker they have moved
  // to.
  alignas(kFalseSharingRange) TaskContext root_;
  alignas(kFalseSharingRange) std::uint64_t consecutiveTaskCount_ = 0;  // dequeued since it last spun
  unsigned spuriousWakeupCount_ = 0;  // idle periods since it last ran a task
  unsigned tick_ = 0;
  std::uint64_t otherDequeueCount_ =
      0;  // tasks that other workers had dequeued at the last measureRedundancy()
  bool isQueuePrioritized_ = false;
  bool isRedundant_ = false;
  std::uint64_t completedInRun_ = 0;  // see runAndRecord
  std::exception_ptr exception_;
  AdaptiveSpin spin_;
  bool isSearching_ = false;
  bool isAwaitingOutstandingWork_ = false;  // the last tryExit returned StayForOutstandingWork

  StealingDeque<Continuation> resumptions_;  // used as a FIFO: the owner also takes the oldest, for fairness
  Atomic<bool> hasForked_{false};            // since it was last idle; its own thread reads it relaxed
  IdleWorkerSet::Sleeper sleeper_;
  Atomic<Clock::time_point> blockedSince_{kNever};
};

}  // namespace coexec::detail
