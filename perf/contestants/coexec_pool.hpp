#pragma once

#include <coexec/coexec.hpp>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include "scenarios/pools.hpp"
#include "scenarios/trees.hpp"

namespace perf {

using Coroutine = coexec::Task<>;

inline coexec::Task<Count> sumOf(Fibonacci node) {
  if (node.isLeaf()) co_return node.value();
  const auto [left, right] = co_await coexec::whenAll(sumOf(node.left()), sumOf(node.right()));
  co_return left + right;
}

template <class Node>
coexec::Task<Count> sumOf(Node node) {
  if (node.isLeaf()) co_return node.value();
  std::vector<coexec::Task<Count>> children;
  children.reserve(Node::kMaxChildren);
  node.forEachChild([&](Node child) { children.push_back(sumOf(child)); });
  const auto sums = co_await coexec::whenAll(std::move(children));
  co_return std::accumulate(sums.begin(), sums.end(), Count{0});
}

inline Coroutine awaitEchoesOn(coexec::Executor& executor, Count times) {
  for (Count number = 1; number <= times; ++number) Tally::add(co_await executor.submit(Echo{number}));
}

struct CoexecPool {
  using Options = coexec::ThreadPoolExecutor::Options;

  // Every option but the number of threads keeps its default.
  static Options optionsFor(Count workers) { return {.corePoolSize = static_cast<std::size_t>(workers)}; }

  explicit CoexecPool(Count workers) : executor(optionsFor(workers)) {}
  explicit CoexecPool(Options options) : executor(std::move(options)) {}

  void post(auto task) { executor.execute(std::move(task)); }
  auto submit(auto job) { return executor.submit(std::move(job)); }
  auto start(Coroutine coroutine) { return executor.submit(std::move(coroutine)); }
  void detach(Coroutine coroutine) { executor.execute(std::move(coroutine)); }
  Coroutine awaitEchoes(Count times) { return awaitEchoesOn(executor, times); }
  Count sum(auto root) { return executor.submit(sumOf(root)).get(); }

  coexec::ThreadPoolExecutor executor;
};

// Runs a scenario that is written as one coroutine.
template <class Pool, coexec::Task<Outcome> (*Body)(Pool&, Shape)>
Outcome onPool(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  return pool.executor.submit(Body(pool, shape)).get();
}

template <class Pool, class Job = Echo>
coexec::Task<Outcome> awaitBatch(Pool& pool, Shape shape) {
  std::vector<decltype(pool.submit(Job{1}))> futures;
  futures.reserve(shape.size);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    for (Count number = 1; number <= shape.size; ++number) futures.push_back(pool.submit(Job{number}));
    Count sum = 0;
    for (auto& future : futures) sum += Job::numberIn(co_await std::move(future));
    checkAll(sum, shape);
    futures.clear();
  }
  co_return Outcome{shape.repeats * shape.size};
}

// The counterpart of awaitOn for plain tasks on `pool`, which block on tasks of `host`.
template <class Pool, class Host>
Outcome getOn(Pool& pool, Host& host, const Shape& shape) {
  const auto caller = [&] { submitAndGet(host, shape.repeats); };
  for (auto& future : pool.executor.invokeAll(std::vector(shape.callers, caller)).get()) future.get();
  return {shape.callers * shape.repeats};
}

}  // namespace perf
