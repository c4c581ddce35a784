// One scenario under one plan, in a process of its own, where even the library's first use can fail.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "faults/injector.hpp"
#include "faults/scenarios.hpp"

namespace coexec::test {

struct Trial {
  const Scenario* scenario;
  // "io_uring" or "epoll" forces one, "automatic" lets the library choose, and "none" is for no I/O.
  std::string backend;
  Plan plan;
};

struct Verdict {
  std::optional<std::string> failure;  // With all that the process wrote.
  int strikes = 0;
  std::array<int, Census::kMostFaults> calls{};
};

// Plays the scenario under the plan, and then again with no faults. Afterwards the process must hold no more
// memory, descriptors or threads than one that has played nothing. The caller must have only one thread.
Verdict run(const Trial& trial);

// Runs scenarios that are each wrong in one way. Returns those that `run` let pass.
std::vector<std::string> overlookedMistakes();

}  // namespace coexec::test
