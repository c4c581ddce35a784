#pragma once

#include <coexec/base/detail/manual_lifetime.hpp>
#include <coexec/base/detail/pool_allocator.hpp>
#include <coexec/runtime/waitable.hpp>
#include <coexec/task/detail/foreign_awaiter.hpp>

#include <exception>

namespace coexec::detail {

/// The awaiter for a waitable inside a Task. The Task's frame is the operation's continuation.
template <Operation Op>
class [[nodiscard]] TaskAwaiter {
 public:
  template <typename Source>
  [[gnu::always_inline]] TaskAwaiter(std::in_place_t /*tag*/, Source&& source)
      : operation_(toOperation(std::forward<Source>(source))) {}

  [[gnu::always_inline]] ~TaskAwaiter() = default;

  [[nodiscard]] bool await_ready() const noexcept { return isOperationReady(operation_); }

  template <typename Promise>
  bool await_suspend(std::coroutine_handle<Promise> coroutine) {
    TaskFrame& frame = coroutine.promise();
    COEXEC_ASSERT(threadContext.running != nullptr);
    frame.context = threadContext.running;
    return !operation_.start(frame, savedHookValues_.save(*frame.context));
  }

  [[gnu::always_inline]] ResultOf<Op> await_resume() {
    savedHookValues_.restore();
    return operation_.finish();
  }

 private:
  SavedHookValues savedHookValues_;
  Op operation_;
};

/// The part of a Task's promise that does not depend on its result type. `location` is stored relaxed,
/// because a label points to static data.
class TaskPromiseBase : public TaskFrame, public PoolAllocated {
 public:
  struct FinalAwaiter : std::suspend_always {
    template <typename Promise>
    void await_suspend(std::coroutine_handle<Promise> coroutine) const noexcept {
      continueWith(*coroutine.promise().caller);
    }
  };

  std::suspend_always initial_suspend(Label::RawLocation callSite = __builtin_source_location()) noexcept {
    location.store(Label(callSite), kRelaxed);
    return {};
  }
  static FinalAwaiter final_suspend() noexcept { return {}; }
  void unhandled_exception() noexcept { exception_ = std::current_exception(); }

  template <Waitable W>
  TaskAwaiter<OperationOf<W>> await_transform(W&& waitable,
                                              Label::RawLocation callSite = __builtin_source_location()) {
    location.store(Label(callSite), kRelaxed);
    return {std::in_place, std::forward<W>(waitable)};
  }

  template <StandardAwaitable Awaitable>
    requires(!Waitable<Awaitable>)
  ForeignAwaiter<Awaitable> await_transform(Awaitable&& awaitable,
                                            Label::RawLocation callSite = __builtin_source_location()) {
    location.store(Label(callSite), kRelaxed);
    return {std::forward<Awaitable>(awaitable), *this};
  }

  COEXEC_OTHERWISE(await_transform,
                   "co_await takes a standard awaitable or a waitable; " COEXEC_ADVISE_WAITABLE);

  [[gnu::always_inline]] bool start(std::coroutine_handle<> coroutine, Continuation& done,
                                    TaskContext& taskContext) noexcept {
    context = &taskContext;
    caller = &done;
    return callCoroutine(coroutine, *this, done);
  }

  [[nodiscard]] bool hasFailed() const noexcept { return static_cast<bool>(exception_); }

 protected:
  [[gnu::always_inline]] void rethrowIfFailed() {
    if (exception_) [[unlikely]]
      rethrowAndClear(exception_);
  }

 private:
  std::exception_ptr exception_;
};

template <typename T>
class TaskResult : public TaskPromiseBase {
 public:
  template <std::convertible_to<T> Value = T>
  void return_value(Value&& value) {
    result_.emplace([&]() -> T { return std::forward<Value>(value); });
  }
  COEXEC_OTHERWISE(return_value,
                   "co_return takes what converts to the T of Task<T>; a waitable needs co_await first");

  [[gnu::always_inline]] T takeResult() {
    rethrowIfFailed();
    COEXEC_ASSERT(result_.hasValue());
    return result_.take();
  }

 private:
  OptionalStorage<T> result_;
};

template <>
class TaskResult<void> : public TaskPromiseBase {
 public:
  static void return_void() noexcept {}
  [[gnu::always_inline]] void takeResult() { rethrowIfFailed(); }
};

}  // namespace coexec::detail
