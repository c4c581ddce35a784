// The slow paths of SpinLock and Parker, and the heavy fence.

#include <coexec/base/detail/synchronization.hpp>

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <thread>

#include "base/sanitizers.hpp"

namespace coexec::detail {

void Backoff::pause() noexcept {
  constexpr unsigned kSpinRounds = 4;
  constexpr unsigned kYieldRounds = 200;
  if (roundCount_ < kSpinRounds) {
    pauseCpu(8U << roundCount_);
  } else if (roundCount_ < kYieldRounds) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    return;
  }
  ++roundCount_;
}

void SpinLock::lockContended() noexcept {
  Backoff backoff;
  // Acquire: pairs with the release in unlock. The relaxed load only avoids writing to a contended cache
  // line.
  while (isLocked_.load(kRelaxed) || isLocked_.exchange(true, kAcquire)) backoff.pause();
}

bool Parker::parkUntil(Clock::time_point deadline) noexcept {
  constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
  const std::int64_t nanos = deadline.time_since_epoch().count();
  // ThreadSanitizer defers a signal handler until the thread's next intercepted call or atomic operation.
  // With a timeout, however long, the signal interrupts the system call instead of restarting it.
  const bool isUntimed = deadline == kNever && !isThreadSanitizerActive();
  const timespec absoluteTimeout{.tv_sec = nanos / kNanosPerSecond, .tv_nsec = nanos % kNanosPerSecond};
  std::uint32_t observed = kAwake;
  if (state_.compare_exchange_strong(observed, kAsleep)) {
    while (state_.load() == kAsleep) {
      // The bitset form takes an absolute time, so a signal does not extend the wait.
      const long result = syscall(SYS_futex, this, FUTEX_WAIT_BITSET_PRIVATE, kAsleep,
                                  isUntimed ? nullptr : &absoluteTimeout, nullptr, FUTEX_BITSET_MATCH_ANY);
      if (result != 0 && errno == ETIMEDOUT) break;
    }
  }
  COEXEC_ASSERT(observed != kAsleep);  // no other thread was parked here
  return state_.exchange(kAwake) == kNotified;
}

void Parker::wakeFutex(const void* parker) noexcept { syscall(SYS_futex, parker, FUTEX_WAKE_PRIVATE, 1); }

bool enableHeavyFence() noexcept {
  static const bool kEnabled = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
  return kEnabled;
}

bool issueHeavyFence() noexcept {
  return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

}  // namespace coexec::detail
