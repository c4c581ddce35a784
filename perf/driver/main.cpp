// Times coexec beside its peers. Each contestant runs in a process of its own, so that none inherits
// another's heap or threads, and this driver has them take turns.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <iostream>
#include <set>
#include <sstream>
#include <stdexcept>

#include "driver/contest.hpp"
#include "driver/machine.hpp"
#include "driver/options.hpp"
#include "driver/roster.hpp"
#include "driver/table.hpp"
#include "perf_build.hpp"

namespace perf {
namespace {

std::vector<Contest> chooseContests(const std::vector<Contestant>& contestants, const Options& options) {
  std::vector<Contest> contests;
  for (const Workload& workload : allWorkloads(options.threads)) {
    Contest contest(workload, contestants, options);
    const std::string unswept = workload.name.substr(0, workload.name.find("/threads:"));
    if (options.wantsWorkload(unswept, workload.group) && !contest.entrants().empty())
      contests.push_back(std::move(contest));
  }
  if (contests.empty()) throw std::invalid_argument("the filters leave nothing to run; see --list");
  return contests;
}

void list(const std::vector<Contest>& contests) {
  for (const Contest& contest : contests) {
    const Workload& workload = contest.workload();
    std::cout << workload.name << " (" << workload.group << "): " << workload.summary << "\n   ";
    for (const auto& entrant : contest.entrants()) std::cout << ' ' << entrant.contestant.name;
    std::cout << '\n';
  }
}

std::string joined(const auto& items) {
  std::ostringstream text;
  for (const auto& item : items) text << (text.tellp() == 0 ? "" : ", ") << item;
  return text.str();
}

void initializeBenchmarks(const char* program, const std::vector<Contestant>& contestants,
                          const Options& options) {
  // Google Benchmark keeps a pointer to the name.
  static std::string name = program;
  std::string output = "--benchmark_out=" + options.jsonPath;
  std::vector<char*> arguments{name.data(), output.data()};
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());

  std::set<std::string> versions;
  for (const Contestant& contestant : contestants)
    if (!contestant.isOurs() && !contestant.isBaseline() && !contestant.version.empty())
      versions.insert(contestant.version);

  benchmark::AddCustomContext("compiler", PERF_COMPILER);
  benchmark::AddCustomContext("linking", PERF_LINKING);
  benchmark::AddCustomContext("machine", machineName());
  benchmark::AddCustomContext("threads", joined(options.threads));
  if (!options.command.empty()) benchmark::AddCustomContext("command", options.command);
  if (!options.baseline.empty()) benchmark::AddCustomContext("baseline", options.baseline);
  benchmark::AddCustomContext("peers", versions.empty() ? "none" : joined(versions));
  benchmark::AddCustomContext("missing peers", PERF_MISSING);
}

int run(int argc, char** argv) {
  const Options options = Options::parse(argc, argv);
  if (options.help) {
    std::cout << Options::usage();
    return EXIT_SUCCESS;
  }
  const std::vector<Contestant> contestants = findContestants(options);
  std::vector<Contest> contests = chooseContests(contestants, options);
  if (options.list) {
    list(contests);
    return EXIT_SUCCESS;
  }

  initializeBenchmarks(argv[0], contestants, options);
  for (Contest& contest : contests) contest.registerBenchmark();
  Table table(contests);
  benchmark::RunSpecifiedBenchmarks(&table);
  benchmark::Shutdown();
  return table.failures() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  try {
    return perf::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
}
