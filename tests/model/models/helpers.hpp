#pragma once

#include <concepts>
#include <memory>

#include "checker/model.hpp"

namespace model {

/// A result on the heap, so that losing it is a leak, and reading it too early or too late is seen.
using Box = std::unique_ptr<int>;
inline Box boxOf(int value) { return std::make_unique<int>(value); }

template <typename Exception>
bool throws(std::invocable auto action) {
  try {
    action();
    return false;
  } catch (const Exception&) {
    return true;
  }
}

/// Lets the other threads get ahead by a varying distance.
inline void dawdle() {
  for (unsigned times = (1U << choose(5)) - 1; times > 0; --times) yield();
}

auto afterDawdling(std::invocable auto action) {
  return [action] {
    dawdle();
    action();
  };
}

}  // namespace model
