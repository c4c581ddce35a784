#pragma once

#include <coexec/task/task.hpp>
#include <coexec/task/task_handle.hpp>

namespace coexec {
namespace detail {

/// The members that Future and SharedFuture have in common. The value is read as `Reference`.
template <typename T, typename Reference>
class TypedFuture : public FutureHandle {
 public:
  /// The type of the task's value.
  using value_type = T;

  /// Reads the value without waiting.
  /// @returns A `T&`, or from a SharedFuture a `const T&`.
  /// @throws std::logic_error If state() is not FutureState::Success.
  [[nodiscard]] Reference resultNow() const {
    return downcast<ValueCore<T>>(requireState(FutureState::Success, "resultNow()")).value();
  }

  /// Reads the task's exception without waiting. It then no longer counts as unhandled.
  /// @returns The exception, not wrapped in an ExecutionException.
  /// @throws std::logic_error If state() is not FutureState::Failed.
  [[nodiscard]] std::exception_ptr exceptionNow() const {
    return requireState(FutureState::Failed, "exceptionNow()").readException();
  }

 protected:
  using FutureHandle::FutureHandle;

  [[nodiscard]] ReadValue<T, Reference> createNonOwningWait() const {
    return {getCore(), FutureCore::CompletionStage::Done};
  }
};

/// Rejects a coroutine that returns a Future. The members are declared only to prevent follow-on errors.
template <typename Returned>
struct NotACoroutine {
  static_assert(sizeof(Returned) == 0,
                "a coroutine returns Task<T>, not Future<T>; submit the Task to get a Future");

  Returned get_return_object();
  std::suspend_never initial_suspend();
  std::suspend_never final_suspend() noexcept;
  void return_value(AnyArgument value);
  void unhandled_exception();
};

}  // namespace detail

/// A copyable Future. Waiting on an lvalue returns `const T&`, and waiting on an rvalue returns a copy.
/// Waiting never cancels the task.
/// @tparam T The type of the task's value.
template <TaskValue T>
class SharedFuture : public detail::TypedFuture<T, std::add_lvalue_reference_t<const T>>,
                     public detail::WaitableBase<SharedFuture<T>> {
 public:
  SharedFuture() noexcept = default;
  explicit SharedFuture(detail::CoreRef core) noexcept : SharedFuture::TypedFuture(std::move(core)) {}

 private:
  friend auto toOperation(const SharedFuture& future) { return future.createNonOwningWait(); }
  friend detail::ReadValue<T, T> toOperation(SharedFuture&& future) {
    return {future.copyReference(), detail::FutureCore::CompletionStage::Done};
  }
};

/// The outcome of a task. Destroying it neither blocks nor cancels.
///
/// Waiting on an lvalue returns `T&`, any number of times and to any number of waiters, and the wait does
/// not own the future. Waiting on an rvalue returns `T`, and the wait owns the future: if it is interrupted,
/// it cancels the task and waits for the task to exit.
///
/// Waiting throws ExecutionException if the task failed, and CancellationException if it was cancelled.
/// @tparam T The type of the task's value.
template <TaskValue T = void>
class Future : public detail::TypedFuture<T, std::add_lvalue_reference_t<T>>,
               public detail::WaitableBase<Future<T>> {
 public:
  /// For the library: rejects a coroutine that returns a Future.
  using promise_type = detail::NotACoroutine<Future>;

  Future() noexcept = default;
  explicit Future(detail::CoreRef core) noexcept : Future::TypedFuture(std::move(core)) {}
  COEXEC_MOVE_ONLY(Future,
                   "a Future cannot be copied: pass it with std::move or by reference, or call share()");
  COEXEC_NOT_YET(T);

  /// Converts this future to a copyable one, and leaves it empty.
  /// @returns A SharedFuture for the same task.
  /// @throws std::logic_error If this future is empty.
  [[nodiscard]] SharedFuture<T> share() && { return SharedFuture<T>(this->takeReference()); }

 private:
  // WaitableBase::get() and co_await find these by argument-dependent lookup. See blockOn.
  friend auto toOperation(const Future& future) { return future.createNonOwningWait(); }
  friend detail::TakeValue<T> toOperation(Future&& future) {
    return detail::TakeValue<T>(future.takeReference());
  }
};

}  // namespace coexec
