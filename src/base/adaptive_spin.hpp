#pragma once

#include <coexec/base/detail/synchronization.hpp>
#include <coexec/base/time.hpp>

#include <sched.h>

#include <algorithm>
#include <concepts>

namespace coexec::detail {

/// One thread's policy for spinning before it parks. It spins only while its recent waits have been short.
class AdaptiveSpin {
 public:
  /// Polls `isReady` for a bounded time, and returns true as soon as it does. If the initial polls fail,
  /// continues only if `mayContinue()`.
  bool spinUntil(std::predicate auto isReady, std::predicate auto mayContinue) noexcept {
    spinDuration_ = {};
    if (remainingSkipCount_ > 0) {
      --remainingSkipCount_;
      return false;
    }
    if (!isSpinningEffective_) return false;
    // Two threads that yield to each other stay on one CPU. Park occasionally, because the kernel looks for
    // an idle CPU only at a wake-up.
    if (isCpuShared_ && ++sharedSpinCount_ % kSharedSpinsPerPark == 0) return false;
    if (!isCpuShared_ && pollRepeatedly(isReady, kInitialPollCount)) return true;
    if (!mayContinue()) return false;
    const Clock::time_point start = Clock::now();
    for (Clock::time_point before = start; spinDuration_ < kMaxSpinDuration;) {
      sched_yield();
      const Clock::time_point after = Clock::now();
      // A slow yield means that another thread ran on this CPU, and polling would only delay that thread.
      isCpuShared_ = after - before > kSlowYieldThreshold;
      spinDuration_ = after - start;
      if (pollRepeatedly(isReady, isCpuShared_ ? 1 : kPollsPerYield)) {
        isSpinningEffective_ = spinDuration_ < kShortWaitThreshold;
        nextSkipCount_ /= 2;
        return true;
      }
      before = Clock::now();
    }
    // The spin failed, so skip exponentially more of the next ones. A yield need not run the awaited thread,
    // even if that thread is waiting for this CPU.
    remainingSkipCount_ = nextSkipCount_;
    nextSkipCount_ = std::min(2 * nextSkipCount_ + 1, kMaxSkipCount);
    return false;
  }

  bool spinUntil(std::predicate auto isReady) noexcept {
    return spinUntil(isReady, [] { return true; });
  }

  void recordParkDuration(Clock::duration parkDuration) noexcept {
    isSpinningEffective_ = spinDuration_ + parkDuration < kShortWaitThreshold;
  }

 private:
  static constexpr unsigned kInitialPollCount = selectForModelCheck(64, 1);
  static constexpr unsigned kPollsPerYield = selectForModelCheck(32, 1);
  static constexpr unsigned kMaxSkipCount = 15;
  static constexpr unsigned kSharedSpinsPerPark = 8;
  static constexpr std::chrono::nanoseconds kSlowYieldThreshold{1200};
  static constexpr std::chrono::microseconds kMaxSpinDuration{50};
  static constexpr std::chrono::microseconds kShortWaitThreshold{100};

  static bool pollRepeatedly(std::predicate auto& isReady, unsigned count) noexcept {
    for (; count > 0; --count) {
      if (isReady()) return true;
      pauseCpu();
    }
    return false;
  }

  Clock::duration spinDuration_{};
  unsigned sharedSpinCount_ = 0;
  unsigned remainingSkipCount_ = 0;
  unsigned nextSkipCount_ = 0;
  bool isSpinningEffective_ = true;
  bool isCpuShared_ = false;
};

}  // namespace coexec::detail
