// Usage: fault_trials SEED POSITIONS [FILTER]
// Fails each call that each scenario makes, at up to POSITIONS of its places, which SEED picks.
// FILTER keeps only the trials whose name contains it, at every place.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <random>
#include <thread>

#include "faults/children.hpp"
#include "faults/trial.hpp"

namespace coexec::test {
namespace {

std::string nameOf(const Fault& fault) {
  return std::string(fault.call) + "=" +
         (fault.error == Fault::kShort ? "short" : strerrorname_np(fault.error));
}

std::string nameOf(const Trial& trial) {
  constexpr std::array kPatterns{"only", "every", "from"};
  const Plan& plan = trial.plan;
  std::string place = trial.scenario->name + "/" + trial.backend + "/";
  if (plan.fault == nullptr) return place;
  return place + nameOf(*plan.fault) + "/" + kPatterns[static_cast<std::size_t>(plan.pattern)] + "-" +
         std::to_string(plan.n) + "/";
}

std::vector<std::string> backendsFor(const Scenario& scenario) {
  if (!scenario.usesIo) return {"none"};
#ifdef COEXEC_HAS_LIBURING
  return {"epoll", "io_uring", "automatic"};
#else
  return {"epoll"};
#endif
}

// The automatic choice differs from io_uring only when a ring cannot be had.
bool isWorthTrying(const Fault& fault, const std::string& backend) {
  return backend != "automatic" || fault.call == "io_uring_setup" || fault.call == "io_uring_get_events";
}

// The state of a sweep, which several processes share because a trial spends most of its time waiting.
struct Progress {
  std::atomic<std::size_t> nextSetting;
  std::atomic<long> strikes[Census::kMostFaults];
  std::atomic<int> trials;
  std::atomic<int> complaints;
};

class Sweep {
 public:
  Sweep(unsigned seed, std::size_t positions, std::string filter)
      : seed_(seed), positions_(positions), filter_(std::move(filter)) {}

  // Covers those of `settings` that no other process takes first.
  void takeShareOf(const std::vector<Trial>& settings) {
    for (std::size_t index = 0; (index = progress_.nextSetting++) < settings.size();) {
      random_.seed(seed_ * settings.size() + index);
      cover(settings[index]);
    }
  }

  bool conclude() {
    for (std::size_t index = 0; index < allFaults().size() && filter_.empty(); ++index) {
      if (progress_.strikes[index] == 0) complain("no scenario reaches " + nameOf(allFaults()[index]));
    }
    if (progress_.trials == 0) complain("no trial's name contains " + filter_);
    for (const std::string& mistake : overlookedMistakes()) complain("a trial overlooks: " + mistake);
    std::cout << progress_.trials << " trials, "
              << std::accumulate(std::begin(progress_.strikes), std::end(progress_.strikes), 0L)
              << " failed calls, " << progress_.complaints << " problems\n";
    return progress_.complaints == 0;
  }

 private:
  void cover(const Trial& setting) {
    const Verdict census = run(setting);
    if (!accept(setting, census)) return;
    for (std::size_t index = 0; index < allFaults().size(); ++index) {
      const Fault& fault = allFaults()[index];
      if (!isWorthTrying(fault, setting.backend)) continue;
      for (const Plan& plan : plansFor(fault, census.calls[index])) {
        const Trial trial{setting.scenario, setting.backend, plan};
        if (!nameOf(trial).contains(filter_)) continue;
        const Verdict verdict = run(trial);
        progress_.strikes[index] += verdict.strikes;
        if (!accept(trial, verdict)) break;
      }
    }
  }

  std::vector<Plan> plansFor(const Fault& fault, int calls) {
    // A thread that spins makes any number of polls, all alike.
    if (fault.call == "io_uring_enter" || fault.call == "epoll_wait") calls = std::min(calls, 40);
    std::vector<Plan> plans;
    for (int n = 1; n <= calls; ++n) {
      for (const Pattern pattern : {Pattern::OnlyNth, Pattern::EveryNth, Pattern::FromNthOn})
        plans.push_back({&fault, pattern, n});
    }
    if (!filter_.empty() || plans.empty()) return plans;
    // The first call is always tried, since how many follow it depends on timing.
    std::shuffle(plans.begin() + 1, plans.end(), random_);
    plans.resize(std::min(plans.size(), positions_ * (fault.call == "new" ? kAllocationWeight : 1)));
    return plans;
  }

  bool accept(const Trial& trial, const Verdict& verdict) {
    if (nameOf(trial).contains(filter_)) ++progress_.trials;
    if (!verdict.failure) return true;
    complain(nameOf(trial) + " with seed " + std::to_string(seed_) + ":\n" + *verdict.failure +
             "To replay it: scripts/checks/faults " + nameOf(trial));
    return false;
  }

  void complain(const std::string& problem) {
    ++progress_.complaints;
    std::cerr << "FAILED: " + problem + "\n\n";
  }

  // Allocations happen at far more places than any system call does.
  static constexpr std::size_t kAllocationWeight = 12;

  unsigned seed_;
  std::mt19937 random_;
  std::size_t positions_;
  std::string filter_;
  Progress& progress_ = sharedWithChildren<Progress>();
};

}  // namespace
}  // namespace coexec::test

int main(int argc, char** argv) {
  using namespace coexec::test;
  if (argc < 3) fail("Usage: fault_trials SEED POSITIONS [FILTER]");
  std::vector<Scenario> scenarios = ioScenarios();
  std::ranges::move(executorScenarios(), std::back_inserter(scenarios));
  std::ranges::move(waitScenarios(), std::back_inserter(scenarios));
  std::vector<Trial> settings;
  for (const Scenario& scenario : scenarios) {
    for (const std::string& backend : backendsFor(scenario)) settings.push_back({&scenario, backend, {}});
  }

  Sweep sweep(std::stoul(argv[1]), std::stoul(argv[2]), argc > 3 ? argv[3] : "");
  std::vector<pid_t> sweepers;
  while (sweepers.size() < 3UL * std::max(1U, std::thread::hardware_concurrency())) {
    sweepers.push_back(startChild([&] {
      std::string folder = std::filesystem::temp_directory_path() / "coexec-XXXXXX";
      expect(mkdtemp(folder.data()) != nullptr && chdir(folder.c_str()) == 0,
             "a temporary folder can be made");
      sweep.takeShareOf(settings);
      std::filesystem::remove_all(folder);
    }));
  }
  for (const pid_t sweeper : sweepers) expect(statusOf(sweeper) == 0, "the sweep runs to its end");
  return sweep.conclude() ? EXIT_SUCCESS : EXIT_FAILURE;
}
