// Uses of the library that check their own results. One may end at any point with the injected error.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace coexec::test {

class Ledger;

struct Scenario {
  std::string name;
  std::function<void(Ledger&)> play;
  bool usesIo = false;
};

std::vector<Scenario> executorScenarios();
std::vector<Scenario> waitScenarios();
std::vector<Scenario> ioScenarios();

}  // namespace coexec::test
