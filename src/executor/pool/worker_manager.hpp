#pragma once

#include <condition_variable>
#include <mutex>

#include "executor/pool/pool_size_config.hpp"
#include "executor/pool/worker.hpp"

namespace coexec::detail {

/// Starts a pool's workers, decides when each exits, and terminates the pool after the last.
///
/// Outstanding work is accepted work that is in no queue: a coroutine that has started and not ended, or a
/// keep-alive reference (a KeepAlive, which is unrelated to the idle timeout keepAliveTime).
///
/// Invariant: while the queue is open or not empty, or there is outstanding work, there is a worker. So a
/// submitter whose push succeeds need not check for a worker afterwards.
///
///   - The queue starts closed, and opens only once a thread has started. A submitter that finds it closed
///     starts a worker or is rejected.
///   - The last worker closes the queue, and only then checks that it is empty. A push is atomic with respect
///     to closing, so the worker either sees the task and stays, or the push fails.
///   - A coroutine starts on a worker. The first keep-alive reference is made by a running task, or under
///     `mutex_` while there is a worker. The last worker checks for both under `mutex_`.
///
/// Shutdown follows these steps. ExecutorImpl::shutdownNow also empties the queue and requests a stop.
///
///   1. rejectNewTasks() closes the queue permanently, and then sets the flag.
///   2. notifyShutdown() unparks every worker. An idle worker that sees the flag calls tryExit().
///   3. If there is outstanding work, the worker parks without a timeout. A resumption wakes one worker as
///      usual, and the exit of that worker, or the release of the last keep-alive reference, unparks the
///      others to check again. Otherwise, if there is runnable work, the worker stays and runs it.
///   4. The pool terminates when it is shut down and no worker is running or starting. Whichever thread makes
///      that true calls the `terminated` hook and sets the event: the last worker, a submitter whose thread
///      failed to start, or the caller of shutdown() if there was no worker.
///   5. Each exiting thread joins the one that exited before it, and close() joins the last.
///
/// Fields are written under `mutex_`, and atomics may be read without it. No user's code runs under it,
/// except a custom queue's size(). `keepAliveCount_` also changes without the mutex, but never reaches zero
/// that way.
class WorkerManager {
 public:
  /// The worker count below which tryAddWorker starts a worker. FirstWorker means a count of one. Backlog
  /// means one worker per running or queued task, up to the maximum. The limit is checked under the mutex, so
  /// two threads that see the same backlog start only one worker for it.
  enum class SizeLimit : std::uint8_t { Core, Maximum, FirstWorker, Backlog };
  enum class ExitDecision : std::uint8_t { Exit, Stay, StayForOutstandingWork };

  WorkerManager(ThreadPoolImpl& pool, const PoolSizeConfig& config, ThreadFactory factory,
                std::function<void()> terminatedHook);
  ~WorkerManager();

  // --- Starting workers

  /// Starts a worker that first runs `firstTask`, which may be empty, unless the pool is shut down or at
  /// `limit`. Moves from `firstTask` only on success. If the thread cannot be started, returns false while
  /// another worker is running, and otherwise throws.
  bool tryAddWorker(SizeLimit limit, Runnable& firstTask);
  /// Starts a worker for resumptions or queued tasks, even after shutdown() but not shutdownNow(), if there
  /// are fewer than the core size. A pool with a hand-off queue or Growth::ThreadsFirst also grows when all
  /// its workers are active, until getOnDemandLimit() of them are running resumptions.
  bool tryAddWorkerForAcceptedWork() noexcept;
  /// True if the pool is below its maximum size, and the queued tasks plus `extraTaskCount` exceed the idle
  /// workers. It first waits briefly, since a worker that has just published a result is about to become
  /// idle.
  [[nodiscard]] bool hasUnservedBacklog(std::size_t extraTaskCount) const noexcept;
  /// Under Growth::ThreadsFirst, starts workers while hasUnservedBacklog(0). It is called after each step
  /// that queues a task or makes a worker active. Those are sequentially consistent, so the last caller sees
  /// them all.
  void addWorkersForBacklog() noexcept;

  // --- Keep-alive references. See ExecutorImpl.

  void acquireKeepAlive();
  void copyKeepAlive() noexcept { ++keepAliveCount_; }
  void releaseKeepAlive() noexcept;
  /// Calls `body`, and delays termination until it returns. Does nothing if there is no worker, and therefore
  /// no queued task.
  void runBeforeTermination(FunctionRef<void()> body) noexcept;

  // --- Exit and shutdown

  /// Called by `worker` on its own thread. If the result is Exit, another thread may already be reusing
  /// `worker`.
  ExitDecision tryExit(Worker& worker, bool hasTimedOut) noexcept;
  void rejectNewTasks() noexcept;
  void notifyShutdown() noexcept;
  void joinLastThread() noexcept;
  [[nodiscard]] bool isShutdown() const noexcept { return isShutdown_.load(); }
  /// True on a worker's thread, and on any thread inside the `terminated` hook or runBeforeTermination.
  [[nodiscard]] bool isOwnThread() const noexcept;

  // --- Settings and counts

  /// Applies `change`, or throws std::invalid_argument. Returns the increase of the core size.
  std::size_t changeSizeConfig(FunctionRef<void(PoolSizeConfig&)> change);
  [[nodiscard]] PoolSizeConfig getSizeConfig() const noexcept {
    return {core_, maximum_, keepAliveTime_, allowCoreThreadTimeOut_};
  }
  [[nodiscard]] std::uint64_t getConfigVersion() const noexcept { return configVersion_.load(); }
  void setThreadFactory(ThreadFactory factory);
  [[nodiscard]] std::shared_ptr<const ThreadFactory> getThreadFactory() const noexcept;

  [[nodiscard]] bool isBelowCore() const noexcept { return reservedCount_.load() < core_.load(); }
  [[nodiscard]] bool isBelowMaximum() const noexcept { return reservedCount_.load() < maximum_.load(); }
  [[nodiscard]] bool isOverMaximum() const noexcept { return runningCount_.load() > maximum_.load(); }
  /// A cheap necessary condition for tryAddWorkerForAcceptedWork.
  [[nodiscard]] bool mayGrowForAcceptedWork() const noexcept {
    return isBelowCore() || (onDemandLimit_ != 0 && isBelowMaximum());
  }
  [[nodiscard]] std::size_t getOnDemandLimit() const noexcept { return onDemandLimit_; }
  /// How long an idle worker waits before it tries to exit.
  [[nodiscard]] Duration getIdleTimeout() const noexcept;
  [[nodiscard]] std::size_t getRunningCount() const noexcept { return runningCount_.load(); }
  [[nodiscard]] std::size_t getLargestCount() const noexcept { return largestCount_.load(); }

  // --- Iteration. The list only grows, so it needs no lock, and it includes Workers that have no thread.

  bool anyOf(std::predicate<Worker&> auto predicate) const noexcept {
    for (Worker* worker = firstWorker_.load(); worker != nullptr; worker = worker->nextWorker.load()) {
      if (predicate(*worker)) return true;
    }
    return false;
  }

  /// Starts after `self` and wraps around, so that different thieves try different victims first.
  bool anyOtherOf(const Worker& self, std::predicate<Worker&> auto predicate) const noexcept {
    for (const Worker* previous = &self;;) {
      Worker* worker = previous->nextWorker.load();
      if (worker == nullptr) worker = firstWorker_.load();
      if (worker == &self) return false;
      if (predicate(*worker)) return true;
      previous = worker;
    }
  }

  void forEach(std::invocable<Worker&> auto visit) const {
    for (Worker* worker = firstWorker_.load(); worker != nullptr; worker = worker->nextWorker.load())
      visit(*worker);
  }

  /// The state of each Worker that has a thread.
  [[nodiscard]] std::vector<WorkerSnapshot> snapshotWorkers() const;
  [[nodiscard]] std::uint64_t sumCounter(Atomic<std::uint64_t> Worker::Counters::* counter) const noexcept;

 private:
  struct Launch;

  /// hasUnservedBacklog without the wait.
  [[nodiscard]] bool exceedsIdleWorkers(std::size_t extraTaskCount) const noexcept;
  bool launchWorker(std::unique_lock<std::mutex>& lock, Runnable& firstTask);
  Worker& reserveWorker();
  void releaseWorker(Worker& worker) noexcept;
  ExitDecision checkExitCondition(bool hasTimedOut) noexcept;
  void unlockAndTerminateIfDone(std::unique_lock<std::mutex>& lock) noexcept;
  void unparkAll() const noexcept;
  void retryDeferredExits() noexcept;
  void storeSizeConfig(const PoolSizeConfig& config) noexcept;

  ThreadPoolImpl& pool_;
  const std::size_t onDemandLimit_;
  Atomic<std::size_t> reservedCount_{0};  // workers that are running or starting
  Atomic<std::size_t> runningCount_{0};   // workers whose thread has started, whether active or idle
  Atomic<std::size_t> largestCount_{0};
  Atomic<std::size_t> core_{0};
  Atomic<std::size_t> maximum_{0};
  Atomic<Duration> keepAliveTime_;
  Atomic<bool> allowCoreThreadTimeOut_{false};
  Atomic<bool> isShutdown_{false};
  Atomic<std::uint64_t> configVersion_{0};
  Atomic<Worker*> firstWorker_{nullptr};

  alignas(kFalseSharingRange) Atomic<std::size_t> keepAliveCount_{0};
  mutable std::mutex mutex_;
  std::condition_variable launchEnded_;
  std::shared_ptr<const ThreadFactory> factory_;
  std::size_t launchCount_ = 0;
  bool hasLoggedLaunchFailure_ = false;
  bool isTerminationClaimed_ = false;
  bool hasDeferredExit_ = false;  // a worker got StayForOutstandingWork, and may be parked without a timeout
  NativeThread lastExited_;
  const std::function<void()> terminatedHook_;
};

}  // namespace coexec::detail
