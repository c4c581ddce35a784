#pragma once

#include <limits>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "protocol.hpp"

namespace perf {

// A quantity that a workload reports. Less is always better.
struct Figure {
  std::string key;
  std::string unit;
  // The least that the best peer's figure over coexec's may be.
  std::optional<double> ratio{};
  // Where set, the comparison is with this contestant rather than the best peer.
  std::string rival{};
  // The most that coexec's figure may be.
  std::optional<double> most{};
};

enum class Probe {
  Timed,    // Repeated to fill a sample.
  Paced,    // Run once a sample, since it sets its own pace.
  Mallocs,  // Timed, with the allocator's calls counted.
  Memory,   // Run once, in a process whose allocators have nothing to recycle yet.
  Idle,     // Warmed up, and then only watched.
};

using Peers = std::set<std::string>;

inline constexpr const char* kTenth = "tenth";

struct Workload {
  std::string name;
  std::string summary;
  Message request;
  std::vector<Figure> figures;
  // Those that have been fastest at it, and whoever shows its limit. The rest take part with --all-peers.
  Peers peers{};
  Probe probe = Probe::Timed;
  std::string group{};
  // Where set, coexec's only rival is kTenth: itself, with a tenth of this field of the request.
  std::string tenfoldField{};
  bool isPinned = false;
  // Nothing at all runs before the first sample.
  bool isCold = false;
  // Makes a sample this many times as long, where starting the callers would otherwise weigh on it.
  int stretch = 1;
  int mostRounds = probe == Probe::Memory || probe == Probe::Idle ? 1 : std::numeric_limits<int>::max();

  // The JVM has its own heap, so it calls no malloc and its resident size follows no live data.
  bool suitsJvm() const { return probe != Probe::Mallocs && probe != Probe::Memory; }
};

using Workloads = std::vector<Workload>;

// With several thread counts, each workload that leaves the count open is there once for each.
Workloads allWorkloads(const std::vector<int>& threadCounts);

}  // namespace perf
