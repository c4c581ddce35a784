// Small work items that many cases share. Sharing their types also keeps template instantiations few.
#pragma once

#include <chrono>
#include <coexec/coexec.hpp>
#include <coroutine>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "support/events.hpp"
#include "support/outcomes.hpp"

namespace coexec::test {

using Jobs = std::vector<std::function<int()>>;

// A limit that no passing case reaches.
inline constexpr std::chrono::hours kNever(1);

inline auto returning(int value) {
  return [value] { return value; };
}

inline auto failing(const char* message = "boom") {
  return [message]() -> int { throw Boom(message); };
}

// Not inline: the optimiser takes pthread_self() to be constant, even across a co_await.
std::thread::id currentThread();

Task<int> returningTask(int value);
Task<int> failingTask(const char* message = "boom");
Task<int> awaiting(Future<int>& future);

// Logs "asleep", then "stopped" as a stop request unwinds it.
Task<int> sleepUntilStopped(Log& log);

// These wait for `delay` first, and so fix the order of events on a ManualExecutor.
Task<int> returningAfter(Duration delay, int value);
Task<int> failingAfter(Duration delay, const char* message = "boom");

// Each ends in its own way once it is asked to stop, and not before.
Task<int> returningWhenStopped(int value);
Task<int> failingWhenStopped(const char* message);

// Like sleepUntilStopped, but slow to unwind, so that an owner who does not wait finds no "stopped".
Task<int> lingerWhenStopped(Log& log);

// A result that is also move-only and has no default constructor.
struct alignas(256) OverAligned {
  explicit OverAligned(int number) : value(std::make_unique<int>(number)) {}
  OverAligned(OverAligned&& other) noexcept
      : value(std::move(other.value)), alwaysAligned(other.alwaysAligned && isAligned()) {}

  bool isAligned() const { return reinterpret_cast<std::uintptr_t>(this) % alignof(OverAligned) == 0; }

  std::unique_ptr<int> value;
  bool alwaysAligned = isAligned();
};

// Gives the number that `task` gives. Compilers do not align coroutine frames, so a case must not make
// a temporary of this type in one, as co_await does with its result.
Task<OverAligned> overAligned(Task<int> task);

// The number inside, or -1 if it has ever been at a misaligned address.
int numberIn(const OverAligned& result);

// A promise and its future, for a wait that ends when the test says so.
struct Pending {
  Promise<int> promise;
  Future<int> future = promise.future();
};

// Another library's coroutine type: it starts at once and frees itself.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

// Another library's awaitable: it gives the suspended coroutine to a function.
struct ResumeThrough {
  bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> handle) const { (*resume)(handle); }
  void await_resume() const {}

  const std::function<void(std::coroutine_handle<>)>* resume;
};

}  // namespace coexec::test
