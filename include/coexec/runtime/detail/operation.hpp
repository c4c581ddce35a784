#pragma once

#include <coexec/base/detail/manual_lifetime.hpp>
#include <coexec/runtime/detail/blocking_wait_scheduler.hpp>
#include <coexec/runtime/detail/context_snapshot.hpp>

#include <concepts>
#include <coroutine>
#include <utility>

namespace coexec::detail {

/// The protocol behind both get() and co_await. An operation may be moved until it starts.
///
/// - `start(done, context)` returns true if the operation has already completed. Otherwise `done` runs
///   exactly once, possibly before start returns. Only a stop request on `context` ends the operation early.
///   If start throws, nothing has started.
/// - `finish()` is then called by the waiter. It commits the operation, and returns its value or throws.
///   Destroying a completed operation without finish() undoes it, which is how whenAny discards the remaining
///   operations.
/// - `isReady()` is optional. If it returns true, start is skipped.
/// - `hasUncommittedResult()` is optional. It returns true if finish() would succeed and commit an effect
///   that can still be undone.
template <typename T>
concept Operation =
    std::move_constructible<T> && requires(T operation, Continuation& done, TaskContext& context) {
      { operation.start(done, context) } -> std::same_as<bool>;
      operation.finish();
    };

/// An operation whose start runs no coroutine, and so returns promptly.
template <typename Op>
concept Leaf = Op::kIsLeaf;

/// An operation that is a group of children, rather than a Task that may have some.
template <typename Op>
concept Group = Op::kIsGroup;

template <Operation Op>
using ResultOf = decltype(std::declval<Op&>().finish());

template <Operation Op>
bool isOperationReady(const Op& operation) noexcept {
  if constexpr (requires { operation.isReady(); }) return operation.isReady();
  return false;
}

template <Operation Op>
bool needsCommit(const Op& operation) noexcept {
  if constexpr (requires { operation.hasUncommittedResult(); }) return operation.hasUncommittedResult();
  return false;
}

/// Implements get(): creates an operation, blocks until it completes, and returns its result.
template <std::invocable MakeOperation, Operation Op = std::invoke_result_t<MakeOperation>>
ResultOf<Op> blockOn(MakeOperation makeOperation, std::source_location location) {
  OptionalStorage<BlockingWaitScheduler> schedulerStorage;  // first, since it must outlive the operation
  SavedHookValues savedHookValues;
  Op operation = makeOperation();
  if (isOperationReady(operation)) return operation.finish();
  schedulerStorage.emplace([location] { return BlockingWaitScheduler(location); });
  BlockingWaitScheduler& scheduler = schedulerStorage.value();
  if constexpr (Group<Op>) scheduler.shareChildren();
  scheduler.runOperation(operation,
                         Leaf<Op> ? scheduler.getContext() : savedHookValues.save(scheduler.getContext()));
  savedHookValues.restore();
  return operation.finish();
}

/// Returns the context that resumes another library's coroutine on the thread that wakes it.
TaskContext& getInlineContext() noexcept;
/// Returns the context for the Tasks that such a coroutine awaits, which resume on the fallback thread.
TaskContext& getFallbackContext() noexcept;

/// Replaces the running context with the fallback context while user code is passed a resumption, after which
/// the running task may be destroyed.
class NoCurrentTaskGuard {
 public:
  NoCurrentTaskGuard() noexcept : previous_(std::exchange(threadContext.running, &getFallbackContext())) {}
  NoCurrentTaskGuard(const NoCurrentTaskGuard&) = delete;
  NoCurrentTaskGuard& operator=(const NoCurrentTaskGuard&) = delete;
  ~NoCurrentTaskGuard() { threadContext.running = previous_; }

 private:
  TaskContext* previous_;
};

/// The awaiter of an operation, for a coroutine that is not a Task.
template <Operation Op>
class [[nodiscard]] Awaiter : Continuation {
 public:
  template <typename Source>
  Awaiter(std::in_place_t /*tag*/, Source&& source) : operation_(toOperation(std::forward<Source>(source))) {}

  [[nodiscard]] bool await_ready() const noexcept { return isOperationReady(operation_); }

  [[gnu::noinline]] bool await_suspend(std::coroutine_handle<> coroutine) {
    coroutine_ = coroutine;
    proceed = [](Continuation& self) noexcept { static_cast<Awaiter&>(self).coroutine_.resume(); };
    context = &getInlineContext();
    TaskContext& awaited = savedHookValues_.saveWithBindings(getFallbackContext());
    const CurrentTaskGuard currentTaskGuard(awaited);
    return !startPreservingHookValues([&] {
      if (operation_.start(*this, awaited)) return true;
      CurrentTaskGuard::scheduleTransfer();  // running it here could resume this coroutine inside itself
      return false;
    });
  }

  ResultOf<Op> await_resume() {
    savedHookValues_.restore();
    return operation_.finish();
  }

 private:
  SavedHookValues savedHookValues_;
  Op operation_;
  std::coroutine_handle<> coroutine_;
};

}  // namespace coexec::detail
