#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace coexec {

namespace detail {
class HistogramRecorder;
}

/// A distribution of durations. Between 100 ns and 1,000 s, each bucket is at most 14% wide.
class Histogram {
 public:
  /// The number of recorded durations.
  [[nodiscard]] std::uint64_t count() const noexcept;
  /// The sum of the recorded durations.
  [[nodiscard]] std::chrono::nanoseconds sum() const noexcept { return sum_; }
  /// The longest recorded duration.
  [[nodiscard]] std::chrono::nanoseconds max() const noexcept { return max_; }

  /// Finds a duration that at least `percent` percent of the recorded durations did not exceed.
  /// @param percent From 0 to 100.
  /// @returns The upper edge of a bucket, or max() if that is less. Zero if nothing was recorded.
  /// @throws std::invalid_argument If `percent` is out of range.
  [[nodiscard]] std::chrono::nanoseconds percentile(double percent) const;

  /// Counts the durations in the buckets that end at or below `bound`.
  /// @param bound The upper limit. The count is exact for 1, 2, 2.5 and 5 times a power of ten, from 100 ns
  ///   to 1,000 s.
  [[nodiscard]] std::uint64_t countUpTo(std::chrono::nanoseconds bound) const noexcept;

 private:
  friend class detail::HistogramRecorder;

  static constexpr std::size_t kBucketCount = 202;

  std::array<std::uint64_t, kBucketCount> counts_{};
  std::chrono::nanoseconds sum_{};
  std::chrono::nanoseconds max_{};
};

}  // namespace coexec
