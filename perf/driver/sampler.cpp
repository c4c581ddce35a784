#include "driver/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <thread>
#include <utility>

namespace perf {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kNativeWarmUp = 40ms;
constexpr auto kJvmWarmUp = 600ms;
constexpr auto kIdleWatch = 2s;
constexpr double kMostRepeats = 1e9;

std::optional<int> onlyCpuFor(const Workload& workload) {
  return workload.isPinned ? std::optional(allowedCpus().front()) : std::nullopt;
}

}  // namespace

Sampler::Sampler(const Contestant& contestant, Workload workload, std::chrono::nanoseconds sampleTime)
    : workload_(std::move(workload)),
      sampleTime_(sampleTime),
      process_(contestant.program, {contestant.argument}, onlyCpuFor(workload_)) {
  if (!workload_.isCold) {
    // Starts the pool's threads and loads its code, which is no part of the warm-up's time.
    ask({{"size", 2}, {"pause", 0}});
    if (workload_.probe != Probe::Memory) warmUp(contestant.isJvm() ? kJvmWarmUp : kNativeWarmUp);
  }
  // Lets a pool finish dozing off, where that takes it several timed waits.
  if (workload_.probe == Probe::Idle) std::this_thread::sleep_for(50ms);
  process_.awaitQuiet();

  warmAt_ = Clock::now();
  cpuWhenWarm_ = process_.cpuTime();
  switchesWhenWarm_ = process_.contextSwitches();
}

Fields Sampler::sample() {
  if (workload_.probe == Probe::Idle) return sinceWarmUp();
  return workload_.probe == Probe::Memory ? runForMemory() : run();
}

void Sampler::warmUp(std::chrono::nanoseconds atLeast) {
  const auto end = Clock::now() + atLeast;
  while (Clock::now() < end) fitRepeats(ask({{"pause", 0}}));
}

Fields Sampler::ask(const Fields& overrides) {
  Message request = workload_.request;
  request.fields["repeats"] = repeats_;
  if (workload_.probe == Probe::Mallocs) request.fields["countMallocs"] = 1;
  for (const auto& [name, value] : overrides) request.fields[name] = value;

  process_.writeLine(request.format());
  const auto line = process_.readLine();
  if (!line) throw std::runtime_error("its process ended during: " + request.format());
  return Message::parse(*line).fields;
}

// Makes the next request fill a sample, however this contestant's speed drifts.
void Sampler::fitRepeats(const Fields& lastReply) {
  if (workload_.probe == Probe::Paced) return;
  repeats_ = std::clamp(std::round(repeats_ * sampleTime_.count() / lastReply.at("wall")), 1.0,
                        std::min(10 * repeats_, kMostRepeats));
}

Fields Sampler::run() {
  const auto cpuBefore = process_.cpuTime();
  Fields figures = ask({});
  process_.awaitQuiet();
  figures["cpu"] = static_cast<double>((process_.cpuTime() - cpuBefore).count()) + figures["childCpu"];
  fitRepeats(figures);

  if (workload_.probe == Probe::Mallocs) {
    // What a request with no repeats allocates is the scenario's own set-up.
    figures["mallocs"] = std::max(0.0, figures.at("mallocs") - ask({{"repeats", 0}}).at("mallocs"));
  }
  figures["milliseconds"] = figures.at("wall") / 1e6;
  for (const char* total : {"wall", "cpu", "mallocs"}) figures[total] /= figures.at("operations");
  return figures;
}

Fields Sampler::runForMemory() {
  const double before = process_.residentBytes();
  const double operations = ask({}).at("operations");
  const double growth = process_.peakResidentBytes() - before;
  return {{"bytes", std::round(growth / operations)}, {"kibibytes", growth / 1024}};
}

// The contestants idle side by side, so the watch is sat through once rather than once for each.
Fields Sampler::sinceWarmUp() const {
  std::this_thread::sleep_until(warmAt_ + kIdleWatch);
  const double seconds = std::chrono::duration<double>(Clock::now() - warmAt_).count();
  const std::chrono::duration<double, std::micro> cpu = process_.cpuTime() - cpuWhenWarm_;
  return {{"idleCpu", cpu.count() / seconds},
          {"idleSwitches", (process_.contextSwitches() - switchesWhenWarm_) / seconds}};
}

}  // namespace perf
