#pragma once

#include <coexec/runtime/detail/context_snapshot.hpp>
#include <coexec/runtime/detail/thread_context.hpp>
#include <coexec/runtime/detail/waiter.hpp>

#include <coroutine>

namespace coexec::detail {

/// A Task's wait on another library's awaitable. That library is given a relay coroutine to resume instead
/// of the task, and the relay schedules the task on its own executor.
class ForeignWait {
 public:
  explicit ForeignWait(TaskFrame& frame) noexcept : record_(frame) {}
  ~ForeignWait();

  /// Saves the task's context, registers the wait for dumps, and returns the relay. Throws std::bad_alloc.
  std::coroutine_handle<> beginWait();

  /// Called twice, in either order: when the relay is resumed, and when the awaitable's await_suspend has
  /// returned. The second call resumes the task, so the task cannot end, and destroy the running context,
  /// while await_suspend is still executing.
  void arrive() noexcept;

  void endWait() noexcept {
    record_.withdraw();
    savedHookValues_.restore();
  }

 private:
  WaitRecord record_;
  SavedHookValues savedHookValues_;
  std::coroutine_handle<> relay_;
  Atomic<bool> hasFirstArrived_{false};
};

template <typename Awaitable>
decltype(auto) getAwaiter(Awaitable&& awaitable) {
  if constexpr (requires { std::forward<Awaitable>(awaitable).operator co_await(); }) {
    return std::forward<Awaitable>(awaitable).operator co_await();
  } else if constexpr (requires { operator co_await(std::forward<Awaitable>(awaitable)); }) {
    return operator co_await(std::forward<Awaitable>(awaitable));
  } else {
    return std::forward<Awaitable>(awaitable);
  }
}

template <typename T>
concept StandardAwaitable = requires(T&& awaitable) { getAwaiter(std::forward<T>(awaitable)).await_ready(); };

template <StandardAwaitable Awaitable>
class ForeignAwaiter {
 public:
  ForeignAwaiter(Awaitable&& awaitable, TaskFrame& frame)
      : inner_(getAwaiter(std::forward<Awaitable>(awaitable))), wait_(frame) {}

  bool await_ready() { return inner_.await_ready(); }

  [[gnu::noinline]] bool await_suspend(std::coroutine_handle<> /*coroutine*/) {
    const std::coroutine_handle<> relay = wait_.beginWait();
    using SuspendResult = decltype(inner_.await_suspend(relay));
    if constexpr (std::is_same_v<SuspendResult, bool>) {
      if (!inner_.await_suspend(relay)) return false;
    } else if constexpr (std::is_void_v<SuspendResult>) {
      inner_.await_suspend(relay);
    } else {
      inner_.await_suspend(relay).resume();
    }
    wait_.arrive();
    return true;
  }

  decltype(auto) await_resume() {
    wait_.endWait();
    return inner_.await_resume();
  }

 private:
  decltype(getAwaiter(std::declval<Awaitable>())) inner_;
  ForeignWait wait_;
};

}  // namespace coexec::detail
