#pragma once

#include <chrono>
#include <cstdint>
#include <ratio>
#include <type_traits>

namespace coexec {

/// The clock of every deadline and timer. Setting the system time does not affect it.
using Clock = std::chrono::steady_clock;

/// Any std::chrono duration, rounded up to nanoseconds and saturated: a very long one is infinite. As a
/// timeout, zero or less means a check without waiting.
class Duration {
 public:
  constexpr Duration() noexcept = default;

  /// Converts implicitly, so pass `100ms` or `1.5s`.
  /// @param duration The duration to convert.
  template <typename Rep, typename Period>
  constexpr Duration(std::chrono::duration<Rep, Period> duration) noexcept : value_(saturate(duration)) {}

  /// Returns the infinite duration. As a timeout, it never expires.
  static constexpr Duration forever() noexcept { return std::chrono::nanoseconds::max(); }

  /// Converts to a std::chrono duration.
  /// @returns The nanoseconds, or nanoseconds::max() if the duration is infinite.
  [[nodiscard]] constexpr std::chrono::nanoseconds value() const noexcept { return value_; }
  /// Returns true if the duration is greater than zero.
  [[nodiscard]] constexpr bool isPositive() const noexcept { return value_.count() > 0; }
  /// Returns true for forever(), and for any duration too long to count in nanoseconds (about 292 years).
  [[nodiscard]] constexpr bool isForever() const noexcept {
    return value_ == std::chrono::nanoseconds::max();
  }

  /// Adds this duration to a time point.
  /// @param start The time point to add to.
  /// @returns The sum, saturated; `start` itself if the duration is not positive.
  [[nodiscard]] constexpr Clock::time_point after(Clock::time_point start) const noexcept {
    if (!isPositive()) return start;
    return start > Clock::time_point::max() - value_ ? Clock::time_point::max() : start + value_;
  }

 private:
  template <typename Rep, typename Period>
  static constexpr std::chrono::nanoseconds saturate(std::chrono::duration<Rep, Period> duration) noexcept {
    using std::chrono::nanoseconds;
    using Scale = std::ratio_divide<Period, std::nano>;
    if constexpr (std::is_integral_v<Rep> && Scale::den == 1) {
      std::int64_t count = 0;
      if (!__builtin_mul_overflow(duration.count(), Scale::num, &count)) return nanoseconds(count);
      return duration.count() > 0 ? nanoseconds::max() : nanoseconds::min();
    } else {
      constexpr long double kLimit = 9.2e18L;
      const long double exact = static_cast<long double>(duration.count()) * Scale::num / Scale::den;
      if (exact >= kLimit) return nanoseconds::max();
      if (!(exact > -kLimit)) return nanoseconds::min();  // NaN too
      const auto whole = static_cast<std::int64_t>(exact);
      return nanoseconds(static_cast<long double>(whole) < exact ? whole + 1 : whole);
    }
  }

  std::chrono::nanoseconds value_{0};
};

/// Any std::chrono::steady_clock time point, saturated like a Duration.
class TimePoint {
 public:
  /// Converts implicitly, so pass `Clock::now() + 1s`.
  /// @param time The time point to convert.
  template <typename Rep, typename Period>
  constexpr TimePoint(std::chrono::time_point<Clock, std::chrono::duration<Rep, Period>> time) noexcept
      : value_(Duration(time.time_since_epoch()).value()) {}

  /// Returns the value as a std::chrono time point.
  [[nodiscard]] constexpr Clock::time_point value() const noexcept { return value_; }

 private:
  Clock::time_point value_;
};

namespace detail {

inline constexpr Clock::time_point kNever = Clock::time_point::max();

/// When a wait expires: either a time point, or a delay that is measured from the start of the wait.
class Deadline {
 public:
  constexpr explicit Deadline(Duration delay) noexcept
      : nanos_(delay.isPositive() ? ~delay.value().count() : 0) {}
  constexpr explicit Deadline(TimePoint time) noexcept
      : nanos_(time.value() > Clock::time_point() ? time.value().time_since_epoch().count() : 0) {}

  [[nodiscard]] constexpr bool isNever() const noexcept {
    return nanos_ == INT64_MAX || nanos_ == ~INT64_MAX;
  }
  [[nodiscard]] constexpr Clock::time_point resolve(Clock::time_point now) const noexcept {
    return nanos_ < 0 ? Duration(Clock::duration(~nanos_)).after(now)
                      : Clock::time_point(Clock::duration(nanos_));
  }

 private:
  std::int64_t nanos_;  // a time since the epoch, or a delay with its bits inverted
};

}  // namespace detail
}  // namespace coexec
