// Which calls can be made to fail, and which of them fail now.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "faults/expect.hpp"

namespace coexec::test {

struct Fault {
  enum class Effect : std::uint8_t {
    MaySurface,  // The operation may fail, and then with this error.
    Hidden,      // The library must try again or carry on, so that its user sees nothing.
  };
  // In place of an error: a read or write moves one byte.
  static constexpr int kShort = -1;

  std::string_view call;
  int error;
  Effect effect = Effect::MaySurface;
};

std::span<const Fault> allFaults();

enum class Pattern : std::uint8_t { OnlyNth, EveryNth, FromNthOn };

struct Plan {
  const Fault* fault = nullptr;  // Null fails nothing.
  Pattern pattern = Pattern::OnlyNth;
  int n = 1;
};

// What happened while a plan was armed. It lives in memory that a trial shares with its parent.
struct Census {
  static constexpr std::size_t kMostFaults = 128;

  std::atomic<int> calls[kMostFaults];  // In the order of allFaults().
  std::atomic<int> strikes;
};

// Applies a plan to every thread, until it is destroyed.
class ArmedPlan {
 public:
  ArmedPlan(const Plan& plan, Census& census);
  ArmedPlan(const ArmedPlan&) = delete;
  ~ArmedPlan();
};

// Spares the calling thread, for a test's own bookkeeping.
class Exemption {
 public:
  Exemption();
  Exemption(const Exemption&) = delete;
  ~Exemption();
};

// Counts one call. Returns the error that it must fail with, Fault::kShort, or 0.
int errorFor(std::string_view call);

// Taken and not yet given back.
struct Resources {
  std::atomic<long> blocks;
  std::atomic<long> mappings;
  std::atomic<long> unjoinedThreads;
};

Resources& resourcesInUse();
long allocationsByThisThread();

}  // namespace coexec::test
