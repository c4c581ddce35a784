// Every workload that has peers, with its size and its target. A name with a suffix is the same
// workload in another shape. A target is at least 2 where the figure is the executor's own overhead. Where
// the kernel or the work sets it, the target is 1, and "bare" or "liburing" shows what that part alone costs.
#include "driver/workloads.hpp"

#include <cmath>
#include <utility>

#include "driver/headlines.hpp"
#include "driver/machine.hpp"
#include "driver/own_costs.hpp"

namespace perf {
namespace {

Workload with(Workload workload, const std::string& field, int value, double ratio = 2,
              const Peers& peers = {}) {
  workload.name += "/" + field + ":" + std::to_string(value);
  workload.request.fields[field] = value;
  workload.figures = times(ratio);
  if (!peers.empty()) workload.peers = peers;
  return workload;
}

double stepsIn(double microseconds) {
  static const double stepsInOne = stepsPerMicrosecond();
  return std::round(microseconds * stepsInOne);
}

Workloads pool() {
  const Peers switching{"taskflow", "tbb", "asio", "bare"};
  Workload roundTrip = kRoundTrip;
  roundTrip.peers.insert(kForkJoin);
  return {kExecute,
          with(kExecute, "size", 1000, 2, {kForkJoin, "tbb"}),
          with(kExecute, "size", 1'000'000, 2, {kForkJoin}),
          kBatch,
          with(kBatch, "size", 2, 2, {kForkJoin, "taskflow"}),
          with(kBatch, "size", 10, 2, {kForkJoin}),
          with(kBatch, "size", 100'000, 2, {kForkJoin}),
          with(kBatch, "size", 1'000'000, 2, {kForkJoin}),
          roundTrip,
          with(kRoundTrip, "callers", 4, 1, switching),
          with(kRoundTrip, "callers", 32, 1, switching),
          kAwait,
          with(kAwait, "callers", 4, 2, {"asio"}),
          with(kAwait, "callers", 1000, 2, {"asio"}),
          kInvokeAll,
          with(kInvokeAll, "size", 2),
          with(kInvokeAll, "size", 10),
          with(kInvokeAll, "size", 100'000),
          with(kInvokeAll, "size", 1'000'000),
          kInvokeAny,
          with(kInvokeAny, "size", 2),
          with(kInvokeAny, "size", 1000)};
}

Workloads queues() {
  Workloads all;
  for (const int callers : {1, 4}) {
    const Workload queue{"queue-" + std::to_string(callers) + "x" + std::to_string(callers),
                         "producers and as many consumers on a bounded queue, per item",
                         {"transfer", {{"workers", 0}, {"callers", callers}, {"size", 1024}}},
                         times(2),
                         {"moodycamel", "folly"}};
    all.insert(all.end(), {queue, with(queue, "size", 16), with(queue, "size", 65'536)});
  }
  return all;
}

Workloads tasks() {
  const auto batchOf = [](const char* name, const std::string& what, const char* scenario, double ratio,
                          const Peers& peers) -> Workload {
    return {name, "batch, with tasks that " + what, {scenario, {{"size", 1000}}}, times(ratio), peers};
  };
  const Peers local{kForkJoin, "tbb", "taskflow"};
  const Workload hops{"hops",
                      "a coroutine awaits tasks on a second pool",
                      {"hops", {{"callers", 1}}},
                      times(2),
                      {"asio", "folly"}};
  return {
      batchOf("large-capture", "capture 1 KiB", "largeCapture", 2, {kForkJoin, "tbb"}),
      batchOf("large-result", "return 1 KiB", "largeResult", 2, {kForkJoin, "tbb"}),
      batchOf("strings", "capture one string and return another", "strings", 1, {kForkJoin, "tbb", "bare"}),
      // Java has no such values.
      batchOf("move-only", "capture a unique_ptr and return it", "moveOnly", 2, {"tbb", "folly"}),
      batchOf("throwing", "throw", "throwing", 1, {kJdkPool, "tbb", "folly", "bare"}),
      // Of the native peers, none can withdraw one queued task or has a completion service.
      {"cancel-queued",
       "submit tasks behind busy workers, and cancel each",
       {"cancelQueued", {{"size", 10'000}}},
       times(2),
       {kForkJoin, kJdkPool}},
      {"completion-service",
       "submit tasks, then take each as it ends",
       {"completions", {{"size", 1000}}},
       times(2),
       {kForkJoin, kJdkPool}},
      // Asio's cancellation is safe only within a strand. The limit is an exception for each coroutine.
      {"cancel-sleeping",
       "start coroutines that sleep, cancel them all and wait until they have unwound",
       {"cancelNaps", {{"size", 5000}}},
       times(1),
       {"folly", "bare"}},
      {"spawn-tree", "each task posts two more", {"spawnTree", {{"size", 500'000}}}, times(2), local},
      {"spawn-chain", "each task posts the next", {"spawnChain", {{"size", 200'000}}}, times(2), local},
      hops,
      with(hops, "callers", 64),
      {"serial",
       "execute, through a SerialExecutor",
       {"serial", {{"size", 200'000}}},
       times(2),
       {"asio", "folly"}},
      {"serial-await",
       "coroutines on a pool await tasks on its SerialExecutor",
       {"serialAwait", {{"callers", 4}}},
       times(2),
       {"asio", "folly"}},
      // oneTBB's threads belong to the process, so an arena neither starts nor joins any.
      {"create-pool",
       "create a pool, run a task on each worker, and destroy it",
       {"lifecycle", {}},
       times(1),
       {"asio", "taskflow", "bare"}}};
}

// Only the JDK and folly bound a pool's queue, and folly's only answers to a full one are to throw or block.
Workloads saturation() {
  const auto flood = [](const char* name, const std::string& queue, const char* scenario, const Peers& peers,
                        int size = 5000) -> Workload {
    return {name,
            "four threads post tiny tasks to " + queue,
            {scenario, {{"callers", 4}, {"size", size}}},
            times(2),
            peers};
  };
  const auto policy = [](const char* name, const char* scenario, double ratio = 2,
                         const Peers& peers = {kJdkPool}) -> Workload {
    return {name,
            "post to a pool that stays full, per rejection",
            {scenario, {{"size", 10'000}}},
            times(ratio),
            peers};
  };
  return {
      flood("full-bounded", "a queue of 256, and block while it is full", "fullBounded", {kJdkPool, "folly"}),
      flood("full-linked", "a linked queue of 256, and block", "fullLinked", {kJdkPool, "folly"}),
      // The JDK's priority queue has no bound and no order within a level, and its pool never grows first.
      flood("full-priority", "a queue of 256 with four levels, and block", "fullPriority", {"folly"}),
      flood("full-threads-first", "a queue of 256, growing from one worker, and block", "fullGrowing",
            {"folly"}),
      flood("full-handoff", "a queue that holds nothing, and block", "fullHandoff", {kJdkPool}, 500),
      flood("full-unbounded", "a queue with no bound", "fullUnbounded", {kForkJoin, "tbb", "folly"}, 50'000),
      policy("policy-abort", "abort", 1, {kJdkPool, "folly", "bare"}),
      policy("policy-caller-runs", "callerRuns"), policy("policy-discard", "discard"),
      policy("policy-discard-oldest", "discardOldest")};
}

Workloads threads() {
  Workloads all;
  for (const int workers : {1, 64}) {
    all.insert(all.end(),
               {with(kExecute, "workers", workers, 2, {kForkJoin, workers == 1 ? "tbb" : kJdkPool}),
                with(kBatch, "workers", workers), with(kRoundTrip, "workers", workers),
                with(kFibonacci, "workers", workers)});
  }
  Workload producers = with(kExecute, "callers", 16, 2, {kForkJoin, kJdkPool});
  producers.summary = "execute, from many threads";
  producers.request.fields["size"] = 10'000;
  all.push_back(producers);
  all.push_back({"crowd",
                 "execute, with many more threads than cores",
                 {"execute", {{"workers", 64}, {"callers", 16}, {"size", 10'000}}},
                 times(2),
                 {kForkJoin, kJdkPool}});

  const auto addPinned = [&](Workload workload, double ratio, const Peers& peers) {
    workload.name = "one-core-" + workload.name;
    workload.summary += ", with every thread pinned to one core";
    workload.figures = times(ratio);
    workload.peers = peers;
    workload.isPinned = true;
    all.push_back(workload);
  };
  addPinned(kExecute, 2, {kForkJoin});
  addPinned(kBatch, 2, {kForkJoin});
  addPinned(kRoundTrip, 1, {"asio", "taskflow", "bare"});
  addPinned(kAwait, 2, {"asio"});
  addPinned(kFibonacci, 2, {kForkJoin});
  return all;
}

Workloads work() {
  const Peers peers{"tbb", "taskflow", "bare"};
  Workloads all;
  for (const int micros : {1, 10, 100}) {
    all.push_back({"tasks-" + std::to_string(micros) + "us",
                   "execute, with tasks that compute",
                   {"execute", {{"size", 20'000.0 / micros}, {"steps", stepsIn(micros)}}},
                   times(1),
                   micros == 1 ? Peers{kForkJoin, "asio", "bare"} : peers});
  }
  all.push_back({"tasks-uneven",
                 "execute, with tasks of 1 us and a sixteenth of 100 us",
                 {"execute", {{"size", 3200}, {"steps", stepsIn(1)}, {"uneven", 1}}},
                 times(1),
                 peers});
  all.push_back({"parallel-for-even",
                 "a loop of equal tiny steps, per index",
                 {"parallelFor", {{"size", 1'000'000}, {"steps", 1}}},
                 times(1),
                 peers});
  all.push_back({"parallel-for-uneven",
                 "a loop of 0.1 us steps whose last sixteenth take 10 us, per index",
                 {"parallelFor", {{"size", 16'000}, {"steps", stepsIn(0.1)}, {"uneven", 1}}},
                 times(1),
                 peers});
  return all;
}

Workloads latency() {
  const Figure p50{"p50", "p50 ns", 1};
  const Figure p99{"p99", "p99 ns", 1};
  return {{"trickle",
           "one task a millisecond: its CPU time and the delay until it starts",
           {"trickle", {{"size", 150}, {"pause", 1e6}}},
           {{"cpu", "CPU ns/op", 1, "folly"}, p50, p99},
           {"folly", "tbb", "taskflow", "bare"},
           Probe::Paced},
          {"bursts",
           "100 tasks at once after 5 ms of idleness: the delay until each starts",
           {"trickle", {{"size", 30}, {"callers", 100}, {"pause", 5e6}}},
           {p50, p99, {"p999", "p99.9 ns", 1}, {"cpu", "CPU ns/op"}},
           {"folly", "tbb", kForkJoin, "bare"},
           Probe::Paced}};
}

Workloads composition() {
  Workload fibonacci = kFibonacci;
  fibonacci.peers.insert("tbb");
  fibonacci.figures.insert(fibonacci.figures.begin(), {"wall", "ns/op", 6, "tbb"});
  const auto shared = [](const char* name, const char* summary, const char* scenario, int size, int callers,
                         const Peers& peers = {"folly", "asio"}) -> Workload {
    return {name, summary, {scenario, {{"size", size}, {"callers", callers}}}, times(2), peers};
  };
  return {
      fibonacci,
      {"fork-join-queens", "N-queens, per node", {"queens", {{"size", 11}}}, times(2), {kForkJoin}},
      {"fork-join-tree", "a ten-way tree, per node", {"tenWay", {{"size", 6}}}, times(2), {kForkJoin, "tbb"}},
      {"sleeps", "coroutines that each sleep 1-2 ms", {"sleeps", {{"size", 100'000}}}, times(5), {"asio"}},
      {"timeouts",
       "a timeout armed and cancelled around a yield",
       {"timeouts", {{"callers", 64}}},
       times(4),
       {kForkJoin, "asio"}},
      shared("channel-uncontended", "one coroutine sends an item and receives it", "channel", 64, 1,
             {"cobalt", "folly"}),
      shared("channel-1x1", "a sender and a receiver, per item", "channel", 64, 2, {"cobalt", "folly"}),
      shared("channel-4x4", "four senders and four receivers, per item", "sharedChannel", 64, 8, {"folly"}),
      shared("mutex-uncontended", "one coroutine locks and unlocks", "mutex", 1, 1),
      shared("mutex-contended", "coroutines that yield while they hold the lock", "mutex", 1, 8),
      shared("semaphore-uncontended", "one coroutine takes a permit and returns it", "semaphore", 3, 1),
      shared("semaphore-contended", "coroutines that yield while they hold a permit", "semaphore", 3, 8)};
}

Workloads io() {
  const auto echo = [](const char* name, const Message& request, double ratio, int stretch) -> Workload {
    return {.name = name,
            .summary = "round trips on loopback, one thread a side",
            .request = request,
            .figures = times(ratio),
            .peers = {"asio", "liburing"},
            .stretch = stretch};
  };
  return {echo("tcp-echo", echoes(64, 64), 1.1, 5),
          echo("tcp-echo/callers:1", echoes(1, 64), 1, 1),
          echo("tcp-echo/callers:5000", echoes(5000, 64), 1, 15),
          echo("tcp-echo/size:65536", echoes(64, 65'536), 1, 5),
          {.name = "file-reads",
           .summary = "4 KiB at random from 64 MiB in the page cache",
           .request = {"fileReads", {{"workers", 1}, {"callers", 64}}},
           .figures = times(0.9, "liburing"),
           .peers = {"liburing"},
           .stretch = 5}};
}

// These programs choose their own numbers of threads.
Workloads programs() {
  const auto rpc = [](const char* name, int connections, int calls) -> Workload {
    return {.name = name,
            .summary = "the RPC example's server answers `echo` on loopback, per call",
            .request = {"rpc", {{"workers", 0}, {"callers", connections}, {"size", calls}}},
            .figures = times(1),
            .peers = {"asio", "bare"},
            .stretch = 2};
  };
  return {{"count-tree",
           "the demo on a generated tree in the page cache, per file and pass",
           {"countTree", {{"workers", 0}, {"size", 20'000}}},
           times(1),
           {"tbb", "bare"}},
          rpc("rpc", 64, 1),
          rpc("rpc-pipelined", 4, 64),
          {.name = "compile",
           .summary = "compiling the README's first program at -O2",
           .request = {"compile", {{"workers", 0}}},
           .figures = {{"milliseconds", "ms", 1}},
           .peers = {"asio"},
           .probe = Probe::Paced,
           .isCold = true,
           .mostRounds = 3}};
}

}  // namespace

Workloads allWorkloads(const std::vector<int>& threadCounts) {
  const std::vector<std::pair<const char*, Workloads>> groups{{"pool", pool()},
                                                              {"queues", queues()},
                                                              {"tasks", tasks()},
                                                              {"saturation", saturation()},
                                                              {"threads", threads()},
                                                              {"work", work()},
                                                              {"latency", latency()},
                                                              {"composition", composition()},
                                                              {"io", io()},
                                                              {"programs", programs()},
                                                              {"resources", resources()},
                                                              {"growth", growth()},
                                                              {"features", features()}};
  const bool isSweep = threadCounts.size() > 1;
  Workloads all;
  for (const auto& [group, workloads] : groups) {
    for (const Workload& workload : workloads) {
      if (isSweep && workload.request.fields.contains("workers")) continue;
      for (const int count : threadCounts) {
        Workload& added = all.emplace_back(workload);
        added.group = group;
        added.request.fields.try_emplace("workers", count);
        if (isSweep) added.name += "/threads:" + std::to_string(count);
      }
    }
  }
  return all;
}

}  // namespace perf
