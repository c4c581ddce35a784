#pragma once

#include <coexec/compose/semaphore.hpp>

namespace coexec {

/// A lock that may be held across co_await. Threads and coroutines acquire it in FIFO order. It is not
/// recursive. For a short critical section that does not wait, std::mutex is faster.
class Mutex {
 public:
  /// Unlocks when destroyed, or on release().
  using Guard = Semaphore::Permit;

  /// Waits until the caller owns the lock.
  /// @returns A waitable that returns a Guard.
  Wait<Semaphore::Acquire, Semaphore&> lock() { return semaphore_.acquire(); }
  /// Acquires the lock without waiting.
  /// @returns A Guard, or an empty optional if the mutex is locked.
  [[nodiscard]] std::optional<Guard> tryLock() noexcept { return semaphore_.tryAcquire(); }

 private:
  Semaphore semaphore_{1};
};

}  // namespace coexec
