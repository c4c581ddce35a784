#pragma once

#include <coexec/compose/event.hpp>
#include <coexec/executor/executor.hpp>

namespace coexec {
namespace detail {

/// The operation behind whenTerminated(). It may outlive the Executor object.
class TerminationWait final : public EventWait {
 public:
  explicit TerminationWait(ExecutorImpl& executor)
      : EventWait(executor.getTerminatedEvent()), executor_(executor.shared_from_this()) {}
  bool start(Continuation& done, TaskContext& context);

 private:
  std::shared_ptr<ExecutorImpl> executor_;
};

}  // namespace detail

/// An executor with threads of its own, which can be shut down: a ThreadPoolExecutor or an IoExecutor.
class ExecutorService : public Executor {
 public:
  /// Calls close(), after shutdownNow() if the threads are daemons or an exception is unwinding the stack.
  ~ExecutorService() override;

  /// Rejects new tasks and cancels periodic tasks. Queued, running, suspended and one-shot scheduled tasks
  /// finish. Does not wait.
  void shutdown() noexcept;
  /// Shuts down, withdraws the tasks that have not started, and requests a stop of running and suspended
  /// tasks. Does not wait.
  /// @returns The withdrawn tasks, the queued ones first and in order. Destroying one cancels its future. A
  ///   scheduled task cannot be resubmitted: running its Runnable also cancels it.
  std::vector<Runnable> shutdownNow();

  /// True once it rejects new tasks permanently.
  [[nodiscard]] bool isShutdown() const noexcept;
  /// True between shutdown and termination.
  [[nodiscard]] bool isTerminating() const noexcept { return isShutdown() && !isTerminated(); }
  /// True once it is shut down and its last task has ended.
  [[nodiscard]] bool isTerminated() const noexcept;

  /// Waits until the executor has terminated.
  /// @returns A waitable with no value.
  /// @throws DeadlockException From the wait, if the waiter is one of this executor's tasks.
  Wait<detail::TerminationWait> whenTerminated() {
    return detail::makeWait<detail::TerminationWait>(detail::getImpl(*this));
  }
  /// Blocks until the executor has terminated.
  /// @param timeout The longest time to block.
  /// @returns False if `timeout` expired first.
  /// @throws DeadlockException If the caller is one of this executor's tasks.
  /// @throws InterruptedException If the calling task has a stop request.
  bool awaitTermination(Duration timeout);

 protected:
  explicit ExecutorService(std::shared_ptr<detail::ExecutorImpl> impl) noexcept : Executor(std::move(impl)) {}

 private:
  void doExecute(Runnable task) final { execute(std::move(task)); }

  const int exceptionsAtConstruction_ = std::uncaught_exceptions();
};

}  // namespace coexec
