// The workloads that others are derived from.
#pragma once

#include "driver/workloads.hpp"

namespace perf {

inline constexpr const char* kForkJoin = "jdk-forkjoin";
inline constexpr const char* kJdkPool = "jdk-pool";

// Wall and CPU time, and how many times faster coexec is to be than the rival, or else the best peer.
inline std::vector<Figure> times(std::optional<double> ratio, const std::string& rival = {}) {
  return {{"wall", "ns/op", ratio, rival}, {"cpu", "CPU ns/op"}};
}

inline const Workload kExecute{"execute",
                               "one outside thread posts tiny tasks",
                               {"execute", {{"size", 500'000}}},
                               times(4),
                               {kForkJoin, "tbb", "folly"}};
inline const Workload kBatch{
    "batch", "submit tasks, then get() each", {"batch", {{"size", 1000}}}, times(3), {kForkJoin, "tbb"}};
inline const Workload kRoundTrip{"round-trip",
                                 "submit(f).get() from outside the pool",
                                 {"roundTrip", {{"callers", 1}}},
                                 times(20),
                                 {"taskflow", "tbb"}};
inline const Workload kAwait{"await",
                             "co_await submit(f) in coroutines on the pool",
                             {"await", {{"callers", 1}}},
                             times(25),
                             {"asio", "folly"}};
inline const Workload kInvokeAll{
    "invoke-all", "invokeAll(tasks).get(), per task", {"invokeAll", {{"size", 1000}}}, times(3), {kForkJoin}};
inline const Workload kInvokeAny{
    "invoke-any", "invokeAny(tasks).get(), per call", {"invokeAny", {{"size", 8}}}, times(2), {kForkJoin}};
inline const Workload kFibonacci{
    "fork-join-fib", "Fibonacci, per call", {"fibonacci", {{"size", 30}}}, times(2), {kForkJoin}};

// The wide one is a scenario of its own, for the contestants that need no thread for each connection.
inline Message echoes(int connections, int bytes) {
  return {connections > 64 ? "wideTcpEcho" : "tcpEcho",
          {{"workers", 1}, {"callers", connections}, {"size", bytes}}};
}

}  // namespace perf
