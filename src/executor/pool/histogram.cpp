#include <coexec/executor/histogram.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "executor/pool/worker_metrics.hpp"

namespace coexec {
namespace {

/// Each bucket's inclusive upper edge, in nanoseconds. The edges are round decimal numbers, so that they
/// include the bounds that dashboards use.
constexpr auto kBucketEdges = [] {
  constexpr std::array<std::int64_t, 20> kDecade{100, 112, 125, 140, 158, 178, 200, 225, 250, 280,
                                                 315, 355, 400, 450, 500, 560, 630, 710, 800, 900};
  std::array<std::int64_t, detail::HistogramRecorder::kBucketCount> edges{};
  for (std::size_t index = 0; index + 1 < edges.size(); ++index)
    edges[index] = index < kDecade.size() ? kDecade[index] : 10 * edges[index - kDecade.size()];
  edges.back() = INT64_MAX;
  return edges;
}();

}  // namespace

std::uint64_t Histogram::count() const noexcept { return countUpTo(std::chrono::nanoseconds::max()); }

std::uint64_t Histogram::countUpTo(std::chrono::nanoseconds bound) const noexcept {
  const auto bucketCount = std::ranges::upper_bound(kBucketEdges, bound.count()) - kBucketEdges.begin();
  return std::accumulate(counts_.begin(), counts_.begin() + bucketCount, std::uint64_t{0});
}

std::chrono::nanoseconds Histogram::percentile(double percent) const {
  const bool isInRange = percent >= 0 && percent <= 100;  // false for NaN
  if (!isInRange) detail::throwInvalidArgument("percent must be from 0 to 100, not {}", percent);
  const double rank = std::max(1.0, std::ceil(percent * static_cast<double>(count()) / 100));
  std::uint64_t cumulativeCount = 0;
  for (std::size_t bucket = 0; bucket < kBucketCount; ++bucket) {
    cumulativeCount += counts_[bucket];
    if (static_cast<double>(cumulativeCount) >= rank)
      return std::min(max_, std::chrono::nanoseconds(kBucketEdges[bucket]));
  }
  return {};
}

void detail::HistogramRecorder::record(std::chrono::nanoseconds duration) noexcept {
  const std::int64_t nanos = std::max<std::int64_t>(0, duration.count());
  if (nanos > max_.load(kRelaxed)) max_.store(nanos, kRelaxed);
  addSingleWriter(sum_, std::min(nanos, INT64_MAX - sum_.load(kRelaxed)));
  const auto bucket = std::ranges::lower_bound(kBucketEdges, nanos) - kBucketEdges.begin();
  addSingleWriter(counts_[static_cast<std::size_t>(bucket)], 1);
}

void detail::HistogramRecorder::addTo(Histogram& total) const noexcept {
  for (std::size_t bucket = 0; bucket < kBucketCount; ++bucket)
    total.counts_[bucket] += counts_[bucket].load();
  total.sum_ += std::chrono::nanoseconds(std::min(sum_.load(), INT64_MAX - total.sum_.count()));
  total.max_ = std::max(total.max_, std::chrono::nanoseconds(max_.load()));
}

}  // namespace coexec
