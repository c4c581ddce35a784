// Pools whose options are not the defaults: each queue and policy when full, and each feature that is off by
// default, beside "coexec" with none of them.
#include <coexec/observe/trace.hpp>
#include <coexec/observe/watchdog.hpp>
#include <functional>
#include <utility>

#include "contestants/coexec_pool.hpp"
#include "scenarios/coroutines.hpp"
#include "scenarios/saturation.hpp"

namespace perf {
namespace {

using coexec::RejectionPolicy;
using coexec::WorkQueue;
using Options = CoexecPool::Options;
using Change = std::function<void(Options&)>;
using Scenario = std::function<Outcome(const Shape&)>;

struct Pool : CoexecPool {
  explicit Pool(Count workers) : CoexecPool(changed(optionsFor(workers))) {}

  static Options changed(Options options) {
    change(options);
    return options;
  }

  auto submitWhenRoom(Work work) { return executor.submitWhenRoom(work); }

  // A process serves one workload, so one is enough.
  static inline Change change;
};

// Spreads its tasks over the levels of a priority queue.
struct RankingPool : Pool {
  using Pool::Pool;

  static coexec::Priority rankOf(Work work) { return coexec::Priority(work.number % kLevels); }
  void post(Work work) { executor.execute(rankOf(work), work); }
  auto submitWhenRoom(Work work) { return executor.submitWhenRoom(rankOf(work), work); }
};

Scenario with(Change change, Scenario scenario) {
  return [change = std::move(change), scenario = std::move(scenario)](const Shape& shape) {
    if (!Pool::change) Pool::change = change;
    return scenario(shape);
  };
}

Change queueAnd(const WorkQueue& queue, const RejectionPolicy& policy = RejectionPolicy::block()) {
  return [=](Options& options) {
    options.workQueue = queue;
    options.rejectionPolicy = policy;
  };
}

void growThreadsFirst(Options& options) {
  options.maximumPoolSize = std::exchange(options.corePoolSize, 1);
  options.growth = coexec::Growth::ThreadsFirst;
}

template <class Poster>
Coroutine submitAllWhenRoom(Poster& pool, const Shape& shape) {
  for (Count number = 1; number <= shape.size; ++number)
    co_await pool.submitWhenRoom(Work::numbered(number, shape));
}

// Each producer is a coroutine that its own thread drives.
template <class Poster>
Outcome executeWhenRoom(const Shape& shape) {
  auto& pool = poolFor<Poster>(shape);
  return executeThrough(pool, shape, [&] { submitAllWhenRoom(pool, shape).get(); });
}

template <class Poster = Pool>
Entries fullQueue(const char* scenario, const Change& change) {
  return {{"coexec", scenario, with(change, execute<Poster>)},
          {"coexec-await", scenario, with(change, executeWhenRoom<Poster>)}};
}

template <Policy Chosen>
Entry fullPool(const char* scenario, const RejectionPolicy& policy) {
  return {"coexec", scenario,
          with(queueAnd(WorkQueue::bounded(kSmallCapacity), policy), overflow<Pool, Chosen>)};
}

Entries saturation() {
  const Change bounded = queueAnd(WorkQueue::bounded(kSmallCapacity));
  const Change growing = [bounded](Options& options) {
    bounded(options);
    growThreadsFirst(options);
  };
  return fullQueue("fullBounded", bounded) + fullQueue("fullGrowing", growing) +
         fullQueue<RankingPool>("fullPriority", queueAnd(WorkQueue::priority(kLevels, kSmallCapacity))) +
         fullQueue("fullLinked", queueAnd(WorkQueue::lockFreeLinked(kSmallCapacity))) +
         fullQueue("fullHandoff", queueAnd(WorkQueue::handoff())) +
         Entries{{"coexec", "fullUnbounded", with(queueAnd(WorkQueue::unbounded()), execute<Pool>)},
                 fullPool<Policy::Abort>("abort", RejectionPolicy::abort()),
                 fullPool<Policy::CallerRuns>("callerRuns", RejectionPolicy::callerRuns()),
                 fullPool<Policy::Discard>("discard", RejectionPolicy::discard()),
                 fullPool<Policy::DiscardOldest>("discardOldest", RejectionPolicy::discardOldest())};
}

// Plays a scenario while some feature is on.
using Around = std::function<Outcome(const Scenario&, const Shape&)>;

Outcome plainly(const Scenario& scenario, const Shape& shape) { return scenario(shape); }

Outcome withBinding(const Scenario& scenario, const Shape& shape) {
  static const coexec::TaskLocal<Count> key;
  const auto bound = key.bind(Count{1});
  require(poolFor<Pool>(shape).submit([] { return key.get() != nullptr; }).get(),
          "a binding did not follow a task");
  return scenario(shape);
}

thread_local Count hooked = 0;

Outcome withHook(const Scenario& scenario, const Shape& shape) {
  if (std::exchange(hooked, 1) == 0)
    coexec::addContextHook([] { return hooked; }, [](Count value) { return std::exchange(hooked, value); });
  require(poolFor<Pool>(shape).submit([] { return hooked; }).get() == 1,
          "a hooked value did not follow a task");
  return scenario(shape);
}

// With room for every event, since dropping one is cheaper than recording it. Writing them out is not timed.
Outcome withTrace(const Scenario& scenario, const Shape& shape) {
  const Count room = std::clamp<Count>(3 * shape.repeats * shape.size, 1'000'000, 100'000'000);
  const coexec::Trace trace(poolFor<Pool>(shape).executor, room);
  Outcome outcome = scenario(shape);
  require(trace.dropped() == 0, "the trace dropped events; take shorter samples");
  return outcome;
}

Outcome withWatchdog(const Scenario& scenario, const Shape& shape) {
  static const coexec::Watchdog watchdog(poolFor<Pool>(shape).executor);
  return scenario(shape);
}

void keepDefaults(Options&) {}

Entries feature(const char* contestant, const Change& change, const Around& around = plainly) {
  const auto entry = [&](const char* name, const Scenario& scenario) -> Entry {
    return {contestant, name, with(change, std::bind_front(around, scenario))};
  };
  return {entry("executeWithFeature", execute<Pool>), entry("awaitWithFeature", await<Pool>),
          entry("fibonacciWithFeature", forkJoin<Pool, Fibonacci>)};
}

// No limit here is ever reached.
Entries features() {
  constexpr Count kDefaultCapacity = 1 << 20;
  return feature("coexec", keepDefaults) + feature("coexec-task-local", keepDefaults, withBinding) +
         feature("coexec-context-hook", keepDefaults, withHook) +
         feature("coexec-threads-first", growThreadsFirst) +
         feature("coexec-max-live-tasks",
                 [](Options& options) { options.maxLiveTasks = Count{kDefaultCapacity}; }) +
         feature(
             "coexec-priority-queue",
             [](Options& options) { options.workQueue = WorkQueue::priority(kLevels, kDefaultCapacity); }) +
         feature("coexec-max-queue-time", [](Options& options) { options.maxQueueTime = kLongTimeout; }) +
         feature("coexec-timing", [](Options& options) { options.timing = true; }) +
         feature("coexec-trace", keepDefaults, withTrace) +
         feature("coexec-watchdog", keepDefaults, withWatchdog);
}

}  // namespace

Catalog catalog() { return {"coexec", saturation() + features()}; }

}  // namespace perf
