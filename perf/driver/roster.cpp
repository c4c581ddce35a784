#include "driver/roster.hpp"

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "perf_build.hpp"
#include "process.hpp"

namespace perf {
namespace {

std::vector<Contestant> offeredBy(const std::filesystem::path& program) {
  Process process(program, {"--list"});
  const auto version = process.readLine();
  if (!version) throw std::runtime_error(program.string() + " does not start");

  std::vector<Contestant> offered;
  while (const auto line = process.readLine()) {
    std::string name;
    std::string scenario;
    std::istringstream(*line) >> name >> scenario;
    auto known = std::ranges::find(offered, name, &Contestant::name);
    if (known == offered.end()) known = offered.insert(known, Contestant{name, *version, program, name});
    known->scenarios.insert(scenario);
  }
  std::ranges::sort(offered, {}, &Contestant::name);
  return offered;
}

std::vector<Contestant> wantedIn(const std::filesystem::path& folder, const Options& options) {
  std::vector<Contestant> contestants;
  std::istringstream programs(PERF_PROGRAMS);
  for (std::string program; programs >> program;) {
    const auto path = folder / ("contestant-" + program);
    // A baseline need not have every program.
    if (!options.baseline.empty() && !(program.starts_with("coexec") && std::filesystem::exists(path)))
      continue;
    for (Contestant& contestant : offeredBy(path))
      if (options.wantsContestant(contestant.name)) contestants.push_back(std::move(contestant));
  }
  return contestants;
}

}  // namespace

std::vector<Contestant> findContestants(const Options& options) {
  auto contestants = wantedIn(std::filesystem::canonical("/proc/self/exe").parent_path(), options);
  if (options.baseline.empty()) return contestants;

  auto others = wantedIn(std::filesystem::path(options.baseline) / "perf", options);
  if (others.empty())
    throw std::invalid_argument(options.baseline + " holds no benchmark of coexec to compare with");
  for (Contestant& other : others) {
    other.name.replace(0, other.name.find('-'), "baseline");
    contestants.push_back(std::move(other));
  }
  return contestants;
}

}  // namespace perf
