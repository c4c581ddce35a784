// Waiting in a form chosen at run time, and running a waiter as a task that can be asked to stop.
#pragma once

#include <atomic>
#include <coexec/coexec.hpp>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>

#include "support/cases.hpp"
#include "support/events.hpp"

namespace coexec::test {

// Runs `task` to its end where `form` says, with the caller's stop request, and rethrows its exception.
void drive(Form form, Task<> task);

template <class Waitable>
using ResultOf = decltype(std::declval<Waitable>().get());

template <class Waitable>
Task<> awaitAndDiscard(Waitable&& waitable) {
  co_await static_cast<Waitable&&>(waitable);
}

template <class Slot, class Waitable>
Task<> awaitInto(Slot& slot, Waitable&& waitable) {
  slot.emplace(co_await static_cast<Waitable&&>(waitable));
}

template <class Waitable>
ResultOf<Waitable> waitOn(Form form, Waitable&& waitable) {
  using Result = ResultOf<Waitable>;
  if (form == Form::Get) return std::forward<Waitable>(waitable).get();
  if constexpr (std::is_void_v<Result>) {
    drive(form, awaitAndDiscard(std::forward<Waitable>(waitable)));
  } else {
    using Reference = std::reference_wrapper<std::remove_reference_t<Result>>;
    std::optional<std::conditional_t<std::is_reference_v<Result>, Reference, Result>> slot;
    drive(form, awaitInto(slot, std::forward<Waitable>(waitable)));
    return std::move(slot).value();
  }
}

template <class Waitable, class Duration>
ResultOf<Waitable> waitAtMost(Form form, Waitable&& waitable, Duration limit) {
  if (form == Form::Get) return std::forward<Waitable>(waitable).get(limit);
  return waitOn(form, withTimeout(std::forward<Waitable>(waitable), limit));
}

// Submits a task that waits on `make()` from one of the executor's own workers.
template <class Make, class Result = std::remove_cvref_t<ResultOf<std::invoke_result_t<Make>>>>
Future<Result> submitWaiter(Form form, Executor& executor, Make make) {
  if (form == Form::AwaitOnPool)
    return executor.submit([make]() -> Task<Result> { co_return co_await make(); });
  return executor.submit([form, make]() -> Result { return waitOn(form, make()); });
}

// Runs `body` on the calling thread, as a task that has already been asked to stop.
void whileStopped(const std::function<void()>& body);

// Runs `body` as a task on a thread of its own. The constructor returns once that task has begun.
class Background {
 public:
  explicit Background(std::function<void()> body);

  bool isBlocked();  // Whether the body is unfinished once every thread has gone to sleep.
  void interrupt();
  std::string outcome();             // Waits for the body to end.
  std::string interruptedOutcome();  // Lets the body block, then asks it to stop.

 private:
  Gate begun_;
  std::string outcome_;
  std::atomic<bool> finished_ = false;
  FutureTask<void> task_;
  std::jthread thread_;
};

}  // namespace coexec::test
