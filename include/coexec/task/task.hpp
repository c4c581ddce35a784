#pragma once

#include <coexec/task/detail/task_promise.hpp>

namespace coexec {

/// The result type of a task: `void` or an object type.
template <typename T>
concept TaskValue = std::is_void_v<T> || std::is_object_v<T>;

template <TaskValue T = void>
class Task;

namespace detail {

template <typename T>
class TaskPromise final : public TaskResult<T> {
 public:
  Task<T> get_return_object() noexcept {
    static_assert(alignof(TaskPromise) <= 2 * sizeof(void*),
                  "TaskFrame::resumeTask could not find the frame");
    return Task<T>(std::coroutine_handle<TaskPromise>::from_promise(*this));
  }
};

/// The operation that runs a Task. It owns the coroutine frame.
template <typename T>
class TaskOperation {
 public:
  TaskOperation() noexcept = default;
  explicit TaskOperation(std::coroutine_handle<TaskPromise<T>> coroutine) noexcept : coroutine_(coroutine) {}
  TaskOperation(TaskOperation&& other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
  TaskOperation& operator=(TaskOperation&& other) noexcept {
    TaskOperation previous(std::move(other));
    std::swap(coroutine_, previous.coroutine_);
    return *this;
  }
  [[gnu::always_inline]] ~TaskOperation() {
    if (coroutine_) coroutine_.destroy();
  }

  [[nodiscard]] bool valid() const noexcept { return static_cast<bool>(coroutine_); }

  [[gnu::always_inline]] bool start(Continuation& done, TaskContext& context) noexcept {
    COEXEC_ASSERT(coroutine_ && !coroutine_.done());
    return coroutine_.promise().start(coroutine_, done, context);
  }
  [[nodiscard]] Label getLabel() const noexcept { return coroutine_.promise().location.load(kRelaxed); }
  [[nodiscard]] bool hasFailed() const noexcept { return coroutine_.promise().hasFailed(); }
  [[gnu::always_inline]] T finish() {
    COEXEC_ASSERT(coroutine_ && coroutine_.done());
    return coroutine_.promise().takeResult();
  }

 private:
  std::coroutine_handle<TaskPromise<T>> coroutine_;
};

}  // namespace detail

/// A lazy coroutine that can be awaited once. Awaiting it is like a function call: exceptions propagate
/// unwrapped, and it shares its caller's executor and stop request. get() runs it on the calling thread.
///
/// To run it concurrently with the caller, submit it to an executor.
/// @tparam T The type of the value that it returns with `co_return`.
template <TaskValue T>
class [[nodiscard("a Task does nothing until you co_await it, call get() on it, or submit it"),
        gnu::warn_unused]] Task : public detail::WaitableBase<Task<T>> {
 public:
  /// For the library: the coroutine's promise type.
  using promise_type = detail::TaskPromise<T>;
  /// The type of the task's value.
  using value_type = T;

  Task() noexcept = default;
  COEXEC_MOVE_ONLY(Task, "a Task runs once and cannot be copied: pass it with std::move");
  COEXEC_NOT_YET(T);

  /// Tests whether it can be awaited.
  /// @returns False if it was default-constructed, has been awaited, or was moved from.
  [[nodiscard]] bool valid() const noexcept { return operation_.valid(); }

 private:
  friend promise_type;

  explicit Task(std::coroutine_handle<promise_type> coroutine) noexcept : operation_(coroutine) {}

  friend detail::TaskOperation<T> toOperation(Task& task) {
    if (!task.valid()) detail::throwLogicError("this Task is empty: it was already awaited, or moved from");
    return std::move(task.operation_);
  }
  friend detail::TaskOperation<T> toOperation(Task&& task) { return toOperation(task); }

  detail::TaskOperation<T> operation_;
};

}  // namespace coexec
