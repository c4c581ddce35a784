#pragma once

#include <coexec/base/count.hpp>
#include <coexec/compose/event.hpp>

namespace coexec {

/// A counter that threads and coroutines can wait on until it reaches zero. It cannot be reset.
class Latch {
 public:
  /// Creates a latch.
  /// @param count The number of calls of countDown() that release the waiters.
  /// @throws std::invalid_argument If `count` is negative.
  explicit Latch(Count count) : remainingCount_(count.requireAtLeast(0, "a Latch's count")) {
    if (remainingCount_.load() == 0) reachedZero_.set();
  }

  /// Decrements the count, and wakes every waiter when it reaches zero. Does nothing if it is already zero.
  void countDown() noexcept {
    std::size_t current = remainingCount_.load();
    while (current > 0 && !remainingCount_.compare_exchange_weak(current, current - 1)) {
    }
    if (current == 1) reachedZero_.set();
  }

  /// Reads the count without waiting.
  /// @returns The number of calls of countDown() that are still needed.
  [[nodiscard]] std::size_t count() const noexcept { return remainingCount_.load(); }

  /// Waits until the count is zero. If it already is, the wait succeeds even if the task has a stop request.
  /// @returns A waitable without a value.
  Wait<detail::EventWait> wait() { return reachedZero_.wait(); }

 private:
  detail::Atomic<std::size_t> remainingCount_;
  Event reachedZero_;
};

}  // namespace coexec
