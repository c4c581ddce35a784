// A scenario is the part of a workload that all contestants share: the loop, the task body and the check.
// It is a template over a small adapter, which each contestant writes in its own library's idiom.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "protocol.hpp"

namespace perf {

using Count = std::uint64_t;
using Clock = std::chrono::steady_clock;

struct Shape {
  Count workers = 1;
  Count size = 1;
  Count callers = 1;  // Threads or coroutines that drive the workload at once.
  Count steps = 0;    // Work in each task; see spin().
  bool uneven = false;
  std::chrono::nanoseconds pause{};
  Count repeats = 1;
};

struct Outcome {
  Count operations = 0;
  Fields figures{};
};

struct Entry {
  std::string contestant;
  std::string scenario;
  std::function<Outcome(const Shape&)> run;
};

using Entries = std::vector<Entry>;

struct Catalog {
  std::string version;
  Entries entries;
};

// Each contestant's program defines this.
Catalog catalog();

inline Entries operator+(Entries first, const Entries& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline void require(bool holds, const char* complaint) {
  if (!holds) throw std::runtime_error(complaint);
}

// Tasks are numbered from 1 and report their number, so a lost or repeated one changes this sum.
constexpr Count sumUpTo(Count last) { return last * (last + 1) / 2; }

// A process serves one workload, so the pool that the warm-up builds serves every sample.
template <class Pool>
Pool& poolFor(const Shape& shape) {
  static Pool pool(shape.workers);
  return pool;
}

// Calls body(0) to body(count - 1), each on its own thread, the first of them this one.
template <class Body>
void onThreads(Count count, const Body& body) {
  std::vector<std::jthread> others;
  for (Count index = 1; index < count; ++index) others.emplace_back(body, index);
  body(Count{0});
}

}  // namespace perf
