#pragma once

#include <benchmark/benchmark.h>

#include <span>
#include <vector>

#include "driver/contest.hpp"

namespace perf {

// Prints each contest's medians when it ends. Ratios and targets are report.py's part.
class Table : public benchmark::BenchmarkReporter {
 public:
  explicit Table(std::span<const Contest> contests) : contests_(contests) {}

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;

  int failures() const { return failures_; }

 private:
  std::span<const Contest> contests_;
  int failures_ = 0;
};

}  // namespace perf
