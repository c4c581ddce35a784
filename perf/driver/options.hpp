#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace perf {

struct Options {
  std::string filter;
  std::string group;
  std::string contestants;
  bool allPeers = false;
  std::vector<int> threads{2};
  std::string baseline;
  int rounds = 7;
  std::chrono::milliseconds sampleTime{20};
  std::string jsonPath;
  std::string command;
  bool list = false;
  bool help = false;

  // Throws std::invalid_argument, naming the option.
  static Options parse(int argc, char** argv);
  static const char* usage();

  bool wantsWorkload(const std::string& name, const std::string& itsGroup) const;
  bool wantsContestant(const std::string& name) const;
};

}  // namespace perf
