#pragma once

#include <coexec/base/detail/process.hpp>
#include <coexec/compose/event.hpp>
#include <coexec/executor/detail/schedule.hpp>
#include <coexec/task/runnable.hpp>

#include <functional>
#include <string>

namespace coexec::detail {

/// The implementation behind an Executor, and the scheduler of its tasks. It is shared, since tasks and
/// threads may outlive the Executor object. All members may be called from any thread.
///
/// The run state only moves forward:
///
///   running -> shut down     shutdown(): new tasks are rejected, and periodic tasks are cancelled
///           -> terminated    no task is queued, running or suspended, and no keep-alive reference is left
///
/// A keep-alive reference stands for accepted work that is in no queue of the executor: a scheduled task, a
/// parallel loop, or the tasks of a SerialExecutor. While one exists, resume() runs continuations, even after
/// shutdown.
class ExecutorImpl : public Scheduler, public std::enable_shared_from_this<ExecutorImpl> {
 public:
  // --- New tasks

  /// Accepts `task`, or rejects it, by default with RejectedExecutionException.
  virtual void admitRunnable(Runnable&& task) = 0;
  /// Like admitRunnable, for a job that no other thread can reach yet.
  virtual void admitNewJob(FutureCore& job) { admitRunnable(RunnableAccess::createFirstEntry(job)); }
  /// Called before `job` is scheduled. Throws to reject it.
  virtual void admitScheduledJob(FutureCore& /*job*/) {}

  // --- Keep-alive references. Use them through KeepAlive.

  /// Throws RejectedExecutionException after shutdown, or the error from starting the first thread.
  virtual void acquireKeepAlive() = 0;
  /// For a caller that has a keep-alive reference already, or is a task of this executor.
  virtual void copyKeepAlive() noexcept = 0;
  virtual void releaseKeepAlive() noexcept = 0;

  // --- Run state

  virtual void shutdown() noexcept = 0;
  /// Shuts down, passes each task that has not started to `consumer`, and requests a stop of the others.
  void shutdownNow(TaskConsumer consumer) noexcept;
  /// Shuts down, cancels scheduled tasks that are not yet due, and waits for termination unless
  /// currentThreadBlocksTermination().
  void close() noexcept;
  /// Called by the destructor of the Executor.
  void detachExecutor() noexcept;

  /// For a SerialExecutor, also true if its parent is shut down.
  [[nodiscard]] virtual bool isShutdown() const noexcept = 0;
  /// True if the executor cannot terminate until the calling thread returns from what it is running.
  [[nodiscard]] virtual bool currentThreadBlocksTermination() const noexcept;
  /// Blocks until this executor's work sets `event`. It ignores stop requests, and does not allocate.
  virtual void blockUntilSet(Event& event) noexcept;

  // --- fork()

  /// Called before a thread is started. From then on, the child of a fork cannot use this executor.
  void recordThreadStart();
  [[nodiscard]] bool isInForkedProcess() const noexcept { return generation_.load() < processGeneration; }
  /// Throws RejectedExecutionException if isInForkedProcess().
  void requireSameProcess() const;

  // --- Error reporting

  void reportException(const std::exception_ptr& exception) const noexcept;
  /// Calls a user's `hook`, unless it is empty, and reports what it throws.
  template <typename... Arguments>
  void callHook(const std::function<void(Arguments...)>& hook, const Arguments&... arguments) const noexcept {
    if (!hook) return;
    if (const std::exception_ptr exception = captureException([&] { hook(arguments...); }))
      reportException(exception);
  }

  // --- Properties

  /// The number of tasks that it can usefully run concurrently.
  [[nodiscard]] virtual std::size_t getParallelism() const noexcept { return 1; }
  /// True if `context` is within one of its tasks, or within a scope's child that runs on this executor.
  [[nodiscard]] bool ownsContext(const TaskContext& context) const noexcept;
  /// The ancestor of all its tasks' contexts.
  [[nodiscard]] TaskContext& getRootContext() noexcept { return root_; }
  [[nodiscard]] const std::string& getName() const noexcept { return name_; }
  [[nodiscard]] Schedule& getSchedule() noexcept { return schedule_; }
  [[nodiscard]] Event& getTerminatedEvent() noexcept { return terminated_; }

 protected:
  /// `rootTraits` is TaskContext::kPassive if the executor never requests a stop of all its tasks.
  ExecutorImpl(Executor& executor, std::string name,
               std::function<void(std::exception_ptr)> onUnhandledException,
               TaskContext::Traits rootTraits = 0);
  /// For an executor that runs on `parent`, and shares its clock, exception handler, stop request and
  /// shutdown.
  ExecutorImpl(Executor& executor, std::string name, ExecutorImpl& parent);
  ~ExecutorImpl() = default;

  /// The first step of shutdownNow: rejects new tasks, and passes the queued ones to `consumer`. By default
  /// they stay queued, and are dropped when they see the stop request.
  virtual void withdrawQueuedTasks(TaskConsumer /*consumer*/) noexcept {}
  /// The last step of close: waits for termination, and joins the executor's threads.
  virtual void waitAndJoinThreads() noexcept { blockUntilSet(terminated_); }

 private:
  const std::string name_;
  ExecutorIdentity identity_;
  Atomic<std::uint32_t> generation_{UINT32_MAX};  // processGeneration when the first thread started
  TaskContext root_;
  // The fields above are read for every task, and these are written for every scheduled task.
  alignas(kFalseSharingRange) Schedule schedule_;
  Event terminated_;  // set once, by WorkerManager or RefCountedExecutorImpl
};

struct ReleaseKeepAlive {
  void operator()(ExecutorImpl* executor) const noexcept { executor->releaseKeepAlive(); }
};

/// Owns one keep-alive reference to an executor, or is null.
struct KeepAlive : std::unique_ptr<ExecutorImpl, ReleaseKeepAlive> {
  KeepAlive() noexcept = default;
  /// Takes over a reference.
  explicit KeepAlive(ExecutorImpl* executor) noexcept : unique_ptr(executor) {}

  static KeepAlive acquire(ExecutorImpl& executor) {
    executor.acquireKeepAlive();
    return KeepAlive(&executor);
  }
  static KeepAlive copy(ExecutorImpl& executor) noexcept {
    executor.copyKeepAlive();
    return KeepAlive(&executor);
  }
};

}  // namespace coexec::detail
