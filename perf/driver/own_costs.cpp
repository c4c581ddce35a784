#include "driver/own_costs.hpp"

#include "driver/headlines.hpp"

namespace perf {
namespace {

Figure atMost(const std::string& key, const std::string& unit, double most) {
  return {.key = key, .unit = unit, .most = most};
}

}  // namespace

Workloads resources() {
  const std::vector<Figure> none{atMost("idleCpu", "CPU us/s", 0), atMost("idleSwitches", "switches/s", 0)};
  const auto memory = [](const char* name, const char* summary, const Message& request,
                         const Figure& figure) -> Workload {
    return {name, summary, request, {figure}, {}, Probe::Memory};
  };
  Workload shortExecute = kExecute;
  shortExecute.request.fields["size"] = 1000;
  Workloads all{{"idle", "a warm pool with nothing to do", shortExecute.request, none, {}, Probe::Idle},
                {"idle-timers",
                 "a pool and the timer thread, with long sleeps pending",
                 {"sleepers", {{"size", 1000}}},
                 none,
                 {},
                 Probe::Idle},
                {"idle-ring", "warm rings with open connections", echoes(1, 64), none, {}, Probe::Idle},
                memory("memory-queued", "resident memory for each queued small task",
                       {"backlog", {{"size", 1'000'000}}}, atMost("bytes", "bytes/op", 64)),
                memory("memory-sleeping", "resident memory for each sleeping coroutine with its future",
                       {"sleepers", {{"size", 1'000'000}}}, atMost("bytes", "bytes/op", 512)),
                memory("memory-fork-join", "growth of resident memory over 2.7 million calls, 30 deep",
                       kFibonacci.request, atMost("kibibytes", "KiB", 1024))};
  for (const Workload& timed : {shortExecute, kBatch, kRoundTrip, kAwait}) {
    all.push_back({"malloc-" + timed.name,
                   "calls to malloc in steady state",
                   timed.request,
                   {atMost("mallocs", "mallocs/op", 0)},
                   {},
                   Probe::Mallocs});
  }
  return all;
}

Workloads growth() {
  Workloads all;
  const auto add = [&](const std::string& things, const Message& request, const char* field, int stretch) {
    const std::string summary = " for each of many " + things + ", and of a tenth as many";
    all.push_back({.name = "tenfold-" + things,
                   .summary = "time" + summary,
                   .request = request,
                   .figures = times(1, kTenth),
                   .tenfoldField = field,
                   .stretch = stretch});
    all.push_back({.name = "tenfold-" + things + "-memory",
                   .summary = "resident memory" + summary,
                   .request = request,
                   .figures = {{"bytes", "bytes/op", 1, kTenth}},
                   .probe = Probe::Memory,
                   .tenfoldField = field,
                   .isCold = true});
  };
  add("tasks", {"backlog", {{"size", 1'000'000}}}, "size", 1);
  add("waiters", {"waiters", {{"size", 100'000}}}, "size", 1);
  add("timers", {"timers", {{"size", 100'000}}}, "size", 1);
  add("connections", echoes(2000, 64), "callers", 2);
  return all;
}

Workloads features() {
  Workloads all;
  for (const Workload& plain : {kExecute, kAwait, kFibonacci}) {
    all.push_back({"features-" + plain.name,
                   plain.summary + ", with each feature on",
                   {plain.request.verb + "WithFeature", plain.request.fields},
                   times(std::nullopt, "coexec")});
  }
  return all;
}

}  // namespace perf
