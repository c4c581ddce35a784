// Scenarios for a pool of plain tasks. An adapter is built from a worker count and has, as far as its
// library does:
//
//   post(task)             runs it, with no result
//   submit(task)           gives a future, whose get() blocks
//   invokeAll(tasks)       gives the sum of their results
//   invokeAny(tasks)       gives one result
//   parallelFor(n, body)   calls body(0) to body(n - 1) and returns when all have
#pragma once

#include <algorithm>
#include <future>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "scenarios/scenario.hpp"
#include "scenarios/tally.hpp"

namespace perf {

inline std::vector<Echo> numberedEchoes(Count count) {
  std::vector<Echo> echoes(count);
  for (Count index = 0; index < count; ++index) echoes[index].number = index + 1;
  return echoes;
}

inline void checkAll(Count sum, const Shape& shape) {
  require(sum == sumUpTo(shape.size), "a future gave the wrong value");
}

inline void checkAny(Count winner, const Shape& shape) {
  require(winner >= 1 && winner <= shape.size, "invokeAny gave a value that no task returns");
}

// For libraries that have no future of their own.
template <class Pool, class Job>
auto submitPackaged(Pool& pool, Job job) {
  using Task = std::packaged_task<std::invoke_result_t<Job&>()>;
  // Mutable, because some libraries call a task only through a const reference.
  struct Packaged {
    mutable Task task;
    void operator()() const { task(); }
  };
  Packaged packaged{Task(std::move(job))};
  auto future = packaged.task.get_future();
  pool.post(std::move(packaged));
  return future;
}

// Waits for posted tasks. A short backlog is polled, so that a wake-up does not dwarf it. A long one is
// slept through, behind a last task, so that polling takes no core from the workers.
template <class Pool>
void drain(Pool& pool, const Tally& tally, Count expected) {
  const auto stopPolling = Clock::now() + std::chrono::microseconds(100);
  while (tally.sum() < expected && Clock::now() < stopPolling) std::this_thread::yield();
  if (tally.sum() < expected) pool.submit(Echo{0}).get();
  tally.await(expected);
}

template <class Pool>
void postAll(Pool& pool, const Shape& shape) {
  for (Count number = 1; number <= shape.size; ++number) pool.post(Work::numbered(number, shape));
}

// Each of `callers` threads calls produce(), which posts the tasks numbered up to `size`.
template <class Pool>
Outcome executeThrough(Pool& pool, const Shape& shape, const auto& produce) {
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    const Tally tally;
    onThreads(shape.callers, [&](Count) { produce(); });
    drain(pool, tally, shape.callers * sumUpTo(shape.size));
  }
  return {shape.repeats * shape.callers * shape.size};
}

template <class Pool>
Outcome execute(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  return executeThrough(pool, shape, [&] { postAll(pool, shape); });
}

template <class Pool, class Job = Echo>
Outcome batch(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  std::vector<decltype(pool.submit(Job{1}))> futures;
  futures.reserve(shape.size);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    for (Count number = 1; number <= shape.size; ++number) futures.push_back(pool.submit(Job{number}));
    Count sum = 0;
    for (auto& future : futures) sum += Job::numberIn(std::move(future).get());
    checkAll(sum, shape);
    futures.clear();
  }
  return {shape.repeats * shape.size};
}

template <class Pool>
void submitAndGet(Pool& pool, Count times) {
  for (Count number = 1; number <= times; ++number)
    require(pool.submit(Echo{number}).get() == number, "a future gave the wrong value");
}

template <class Pool>
Outcome roundTrip(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  onThreads(shape.callers, [&](Count) { submitAndGet(pool, shape.repeats); });
  return {shape.repeats * shape.callers};
}

template <class Pool>
Outcome invokeAll(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  const auto tasks = numberedEchoes(shape.size);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) checkAll(pool.invokeAll(tasks), shape);
  return {shape.repeats * shape.size};
}

template <class Pool>
Outcome invokeAny(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  const auto tasks = numberedEchoes(shape.size);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) checkAny(pool.invokeAny(tasks), shape);
  return {shape.repeats};
}

// Posts `callers` tasks after each of `size` pauses, and reports how long they took to start. All count from
// the start of their burst, so that a slow post is not hidden.
template <class Pool>
Outcome trickle(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  std::vector<double> delays(shape.size * shape.callers);
  const Tally tally;
  for (Count burst = 0; burst < shape.size; ++burst) {
    const auto begun = Clock::now();
    for (double& delay : std::span(delays).subspan(burst * shape.callers, shape.callers)) {
      pool.post([&delay, begun] {
        delay = std::chrono::duration<double, std::nano>(Clock::now() - begun).count();
        Tally::add(1);
      });
    }
    std::this_thread::sleep_for(shape.pause);
  }
  tally.await(delays.size());
  std::ranges::sort(delays);
  const auto perMille = [&](Count rank) { return delays[(delays.size() - 1) * rank / 1000]; };
  return {delays.size(), {{"p50", perMille(500)}, {"p99", perMille(990)}, {"p999", perMille(999)}}};
}

// Holds up every worker while `action` runs.
template <class Pool>
void whileBusy(Pool& pool, const Shape& shape, const auto& action) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  const Tally held;
  for (Count worker = 0; worker < shape.workers; ++worker) {
    pool.post([released] {
      Tally::add(1);
      released.wait();
    });
  }
  held.await(shape.workers);
  action();
  release.set_value();
}

// Has all its tasks in the queue at once.
template <class Pool>
Outcome backlog(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    const Tally tally;
    whileBusy(pool, shape, [&] {
      postAll(pool, shape);
      require(tally.sum() == shape.workers, "a task ran although every worker was held up");
    });
    drain(pool, tally, shape.workers + sumUpTo(shape.size));
  }
  return {shape.repeats * shape.size};
}

template <class Pool>
Outcome parallelFor(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    const Tally tally;
    pool.parallelFor(shape.size, [shape](Count index) { Work::numbered(index + 1, shape)(); });
    tally.expect(sumUpTo(shape.size));
  }
  return {shape.repeats * shape.size};
}

// The scenarios that need only post and submit.
template <class Pool>
Entries poolEntries(const std::string& contestant) {
  return {{contestant, "execute", execute<Pool>},
          {contestant, "batch", batch<Pool>},
          {contestant, "roundTrip", roundTrip<Pool>},
          {contestant, "trickle", trickle<Pool>},
          {contestant, "backlog", backlog<Pool>}};
}

}  // namespace perf
