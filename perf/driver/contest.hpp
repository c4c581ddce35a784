#pragma once

#include <benchmark/benchmark.h>

#include <memory>
#include <string>
#include <vector>

#include "driver/options.hpp"
#include "driver/roster.hpp"
#include "driver/sampler.hpp"
#include "driver/workloads.hpp"

namespace perf {

// The name of a round's counter, which is also its key in the JSON output.
inline std::string figureCounter(const Figure& figure, const std::string& contestant) {
  return figure.key + "." + contestant;
}

// One workload as a Google Benchmark. A repetition is a round, in which each contestant gives one sample,
// so that all of them meet the same state of the machine.
class Contest {
 public:
  struct Entrant {
    Contestant contestant;
    Message request;
    std::unique_ptr<Sampler> sampler{};
    std::string failure{};
  };

  Contest(Workload workload, const std::vector<Contestant>& contestants, const Options& options);

  // The contest must stay where it is until the benchmarks have run.
  void registerBenchmark();

  const Workload& workload() const { return workload_; }
  const std::vector<Entrant>& entrants() const { return entrants_; }

 private:
  void playRound(benchmark::State& state);
  void warmUp();
  void takeSamples(benchmark::UserCounters& counters);
  std::string describe() const;

  Workload workload_;
  std::chrono::milliseconds sampleTime_;
  int rounds_;
  // Where a process happens to put its memory moves its speed by more than two builds may differ.
  bool restartsEachRound_;
  int roundsPlayed_ = 0;
  std::vector<Entrant> entrants_;
};

}  // namespace perf
