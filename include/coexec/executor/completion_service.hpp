#pragma once

#include <coexec/executor/detail/completion_queue.hpp>
#include <coexec/executor/executor.hpp>

#include <optional>

namespace coexec {

/// Runs tasks on an executor and delivers their futures in the order in which they become done, each to one
/// consumer. Destroying it drops the futures that have not been taken; it neither waits nor cancels.
/// @tparam T The tasks' result type.
template <TaskValue T = void>
class CompletionService {
  class Next final : public detail::CompletionQueue::TakeOperation {
   public:
    using TakeOperation::TakeOperation;
    std::optional<Future<T>> finish() { return wrapJob(TakeOperation::finish()); }
  };

 public:
  /// Constructs a service with no tasks.
  /// @param executor Runs the tasks. It must outlive the calls to submit.
  explicit CompletionService(Executor& executor) noexcept : executor_(executor) {}

  /// Like Executor::submit, but delivers the future through this service. If the call throws, nothing is
  /// delivered.
  /// @param work A callable, which may take a std::stop_token first and may return a Task, or a Task.
  /// @param arguments The arguments of `work`, which are stored by value.
  /// @returns A handle through which the task can be cancelled.
  /// @throws RejectedExecutionException If the executor is full or shut down, under the default rejection
  ///   policy.
  template <typename W, typename... Arguments>
    requires Work<W, Arguments...> && std::convertible_to<WorkResult<W, Arguments...>, T>
  TaskHandle submit(W&& work, Arguments&&... arguments) {
    detail::CoreRef job =
        detail::makeJobWithResult<T>(std::forward<W>(work), std::forward<Arguments>(arguments)...);
    queue_.submit(detail::getImpl(executor_), job);
    return TaskHandle(std::move(job));
  }
  COEXEC_OTHERWISE(
      submit,
      "the result must convert to the T of CompletionService<T>, and " COEXEC_ADVISE_WORK_WITH_ARGUMENTS);

  /// Blocks until a future is done, even if no task is outstanding yet.
  /// @returns That future.
  /// @throws InterruptedException If the calling task has a stop request.
  Future<T> take() { return Future<T>(queue_.takeFor(Duration::forever())); }

  /// Takes the next future that is done, without blocking.
  /// @returns That future, or an empty optional if there is none.
  [[nodiscard]] std::optional<Future<T>> poll() { return wrapJob(queue_.tryTake()); }
  /// Blocks until a future is done or `timeout` expires.
  /// @param timeout The longest time to block.
  /// @returns That future, or an empty optional if `timeout` expired.
  /// @throws InterruptedException If the calling task has a stop request.
  [[nodiscard]] std::optional<Future<T>> poll(Duration timeout) { return wrapJob(queue_.takeFor(timeout)); }

  /// Waits until a future is done.
  /// @returns A waitable for that future, or for an empty optional once every future has been taken.
  /// @throws InterruptedException From the wait, if the waiting task has a stop request.
  Wait<Next> next() { return detail::makeWait<Next>(queue_, detail::CompletionQueue::WhenIdle::ReturnNull); }

 private:
  static std::optional<Future<T>> wrapJob(detail::CoreRef job) noexcept {
    if (job.get() == nullptr) return std::nullopt;
    return Future<T>(std::move(job));
  }

  Executor& executor_;
  detail::CompletionQueue queue_;
};

}  // namespace coexec
