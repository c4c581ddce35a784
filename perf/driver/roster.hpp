#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "driver/options.hpp"

namespace perf {

struct Contestant {
  std::string name;
  std::string version;
  std::filesystem::path program;
  std::string argument;  // What that program calls it.
  std::set<std::string> scenarios{};

  bool isJvm() const { return name.starts_with("jdk-"); }
  // Targets apply to "coexec". Its other forms, such as another way of waiting, extend that name.
  bool isOurs() const { return name.starts_with("coexec"); }
  // Ours in another build.
  bool isBaseline() const { return name.starts_with("baseline"); }
  // The work or the system calls alone, which no library can beat by much.
  bool isBare() const { return name == "bare"; }
};

// Asks each program that was built beside this one what it offers, and those of the baseline.
std::vector<Contestant> findContestants(const Options& options);

}  // namespace perf
