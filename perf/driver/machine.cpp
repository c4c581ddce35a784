#include "driver/machine.hpp"

#include <benchmark/benchmark.h>
#include <sys/utsname.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <limits>
#include <thread>

#include "process.hpp"
#include "protocol.hpp"
#include "system_call.hpp"

namespace perf {
namespace {

constexpr int kAttempts = 5;

// The least of several attempts, since an interruption only ever adds time.
double leastNanoseconds(const auto& attempt) {
  double least = std::numeric_limits<double>::infinity();
  for (int done = 0; done < kAttempts; ++done) {
    const auto start = std::chrono::steady_clock::now();
    attempt();
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    least = std::min(least, took.count());
  }
  return least;
}

}  // namespace

std::string machineName() {
  utsname system{};
  checked(uname(&system), "uname");
  std::string processor = system.machine;
  bool isVirtual = false;
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name")) processor = line.substr(line.find(':') + 2);
    isVirtual |= line.contains(" hypervisor");
  }
  return std::to_string(allowedCpus().size()) + (isVirtual ? " virtual CPUs (" : " CPUs (") + processor +
         "), Linux " + system.release;
}

std::optional<double> cacheLineRoundTrip() {
  constexpr int kTrips = 500;
  const std::vector<int> cpus = allowedCpus();
  if (cpus.size() < 2) return std::nullopt;

  alignas(128) std::atomic<bool> isAway{false};
  const auto waitUntil = [&](bool wanted) {
    while (isAway != wanted) {
    }
  };
  double nanoseconds = 0;
  std::thread returner([&] {
    pinTo(cpus[1]);
    for (int trip = 0; trip < kAttempts * kTrips; ++trip) {
      waitUntil(true);
      isAway = false;
    }
  });
  std::thread sender([&] {
    pinTo(cpus[0]);
    nanoseconds = leastNanoseconds([&] {
      for (int trip = 0; trip < kTrips; ++trip) {
        isAway = true;
        waitUntil(false);
      }
    });
  });
  sender.join();
  returner.join();
  return nanoseconds / kTrips;
}

double stepsPerMicrosecond() {
  constexpr std::uint64_t kSteps = 500'000;
  std::uint64_t state = 1;
  const double nanoseconds = leastNanoseconds([&] {
    benchmark::DoNotOptimize(state);
    state = spin(state, kSteps);
    benchmark::DoNotOptimize(state);
  });
  return 1000 * kSteps / nanoseconds;
}

}  // namespace perf
