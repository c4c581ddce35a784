#pragma once

#include <chrono>

#include "driver/roster.hpp"
#include "driver/workloads.hpp"
#include "process.hpp"
#include "protocol.hpp"

namespace perf {

// One contestant on one workload, in a process of its own. Throws if that process fails its check,
// crashes or hangs.
class Sampler {
 public:
  // Starts the process and warms it up.
  Sampler(const Contestant& contestant, Workload workload, std::chrono::nanoseconds sampleTime);

  // Every figure that the workload's probe gives, by key.
  Fields sample();

 private:
  void warmUp(std::chrono::nanoseconds atLeast);
  Fields ask(const Fields& overrides);
  void fitRepeats(const Fields& lastReply);
  Fields run();
  Fields runForMemory();
  Fields sinceWarmUp() const;

  Workload workload_;
  std::chrono::duration<double, std::nano> sampleTime_;
  Process process_;
  double repeats_ = 1;

  std::chrono::steady_clock::time_point warmAt_;
  std::chrono::nanoseconds cpuWhenWarm_{};
  double switchesWhenWarm_ = 0;
};

}  // namespace perf
