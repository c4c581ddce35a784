#pragma once

#include <coexec/base/detail/atomic.hpp>
#include <coexec/base/time.hpp>

#include <cstdint>
#include <mutex>

namespace coexec::detail {

inline void pauseCpu(unsigned count = 1) noexcept {
  for (; count > 0; --count) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
}

/// Delays a retry: first by spinning, then by yielding, and then by sleeping, in case the awaited thread has
/// a lower priority.
class Backoff {
 public:
  void pause() noexcept;

 private:
  unsigned roundCount_ = 0;
};

/// A lock for critical sections of a few instructions. Unlocking is a single store, so the next owner may
/// destroy the lock.
class SpinLock {
 public:
  void lock() noexcept {
    // Acquire: pairs with the release in unlock.
    if (isLocked_.exchange(true, kAcquire)) lockContended();
  }
  void unlock() noexcept {
    COEXEC_ASSERT(isLocked_.load(kRelaxed));
    // Release: pairs with the acquire in lock and lockContended.
    isLocked_.store(false, kRelease);
  }

 private:
  void lockContended() noexcept;

  Atomic<bool> isLocked_{false};
};

/// Blocks one thread until another notifies it. A notification that arrives early is kept for the next park,
/// and several count as one. Only one thread at a time may park; any thread may notify.
///
/// `state_` is a futex word with these transitions, each a seq_cst read-modify-write:
///
/// - kAwake to kAsleep: by the parking thread, before it blocks.
/// - Any state to kNotified: by a notifier.
/// - Any state to kAwake: by the parking thread, as parkUntil returns. This consumes the notification.
///
/// No notification is lost. If it precedes the transition to kAsleep, that CAS fails and the thread does not
/// block. If it follows, the notifier reads kAsleep and wakes the futex, and the kernel blocks the thread
/// only while the word is still kAsleep. A notification that coincides with a timeout is either consumed by
/// the final exchange or kept. That exchange also makes the notifier's earlier writes visible.
class Parker {
 public:
  /// Returns false if the deadline passed with no notification.
  bool parkUntil(Clock::time_point deadline) noexcept;

  void unpark() noexcept {
    if (notify()) wakeFutex(this);
  }

  /// The first half of unpark. Returns true if the thread is parked, in which case wakeFutex must follow.
  [[nodiscard]] bool notify() noexcept { return state_.exchange(kNotified) == kAsleep; }

  /// The second half of unpark. It uses only the address, so `parker` may already be destroyed. If the
  /// address has been reused, the result is a spurious wake-up, which every futex waiter tolerates.
  static void wakeFutex(const void* parker) noexcept;

 private:
  static constexpr std::uint32_t kAwake = 0;
  static constexpr std::uint32_t kNotified = 1;
  static constexpr std::uint32_t kAsleep = 2;

  Atomic<std::uint32_t> state_{kAwake};
};

}  // namespace coexec::detail
