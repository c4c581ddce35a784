#pragma once

#include <coexec/base/detail/synchronization.hpp>
#include <coexec/runtime/detail/timer.hpp>

#include <array>
#include <optional>

namespace coexec::detail {

/// A hierarchical timer wheel. Timers fire in order of tick, and within a tick in order of insertion. Adding
/// and removing take constant time. Thread-safe: `lock_` guards all mutable state, including the armed
/// timers' links.
///
/// A tick is read as base-64 digits. A timer is stored at the level of the highest digit in which its tick
/// differs from `currentTick_`, and moves to lower levels as `currentTick_` approaches it.
class TimerWheel {
 public:
  /// A tick is 2^tickShift nanoseconds.
  explicit TimerWheel(unsigned tickShift) noexcept : tickShift_(tickShift) {}

  /// Returns when the timer will fire: `deadline`, rounded up to a tick.
  Clock::time_point add(Timer& timer, Clock::time_point deadline) noexcept;
  bool remove(Timer& timer) noexcept;

  struct FireResult {
    std::size_t count;
    Clock::time_point next;  // no remaining timer expires before this
  };

  enum class FireMode : std::uint8_t { All, ResumeOnly };

  /// Notifies the timers that have expired by `now`, in order. With FireMode::ResumeOnly, stops at the first
  /// one that is not isResumeOnly().
  FireResult fireExpired(Clock::time_point now, WakeList& wakeups, FireMode mode = FireMode::All) noexcept;

 private:
  static constexpr unsigned kDigitBits = 6;
  static constexpr unsigned kDigits = 1U << kDigitBits;
  static constexpr unsigned kLevels = 11;

  struct Bucket {
    IntrusiveList<Timer> timers;
    std::uint64_t earliest = 0;  // a lower bound, since removing a timer does not update it
  };

  [[nodiscard]] unsigned getBucketIndex(const Timer& timer) const noexcept;
  void insertTimer(Timer& timer) noexcept;
  std::optional<unsigned> findFirstBucket() noexcept;
  [[nodiscard]] Clock::time_point toTimePoint(std::uint64_t tick) const noexcept;

  SpinLock lock_;
  const unsigned tickShift_;
  std::uint64_t currentTick_ = 0;
  std::array<std::uint64_t, kLevels> occupied_{};  // a bit per non-empty bucket; a set bit may be stale
  std::array<Bucket, std::size_t{kLevels} * kDigits> buckets_{};
};

}  // namespace coexec::detail
