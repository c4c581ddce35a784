// "coexec" is the form that a workload's summary describes and its target applies to. "coexec-await" and
// "coexec-get" do the same work through the other way of waiting.
#include "contestants/coexec_pool.hpp"
#include "scenarios/coroutines.hpp"
#include "scenarios/pools.hpp"
#include "scenarios/queues.hpp"

namespace perf {
namespace {

Count sumOf(std::vector<coexec::Future<Count>> futures) {
  Count sum = 0;
  for (auto& future : futures) sum += future.get();
  return sum;
}

struct Pool : CoexecPool {
  using CoexecPool::CoexecPool;

  Count invokeAll(const std::vector<Echo>& tasks) { return sumOf(executor.invokeAll(tasks).get()); }
  Count invokeAny(const std::vector<Echo>& tasks) { return executor.invokeAny(tasks).get(); }
};

struct Queue {
  explicit Queue(Count capacity) : queue(capacity) {}

  auto producer() {
    return [this](Count number) { return queue.tryPush(number); };
  }
  auto consumer() {
    return [this](Count& number) {
      const auto item = queue.tryPop();
      if (item) number = *item;
      return item.has_value();
    };
  }

  coexec::MpmcQueue<Count> queue;
};

// Each of these is one coroutine on the pool.
coexec::Task<Outcome> awaitInvokeAll(Pool& pool, Shape shape) {
  const auto tasks = numberedEchoes(shape.size);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat)
    checkAll(sumOf(co_await pool.executor.invokeAll(tasks)), shape);
  co_return Outcome{shape.repeats * shape.size};
}

coexec::Task<Outcome> awaitInvokeAny(Pool& pool, Shape shape) {
  const auto tasks = numberedEchoes(shape.size);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat)
    checkAny(co_await pool.executor.invokeAny(tasks), shape);
  co_return Outcome{shape.repeats};
}

// The round trip from coroutines that the calling threads drive, outside the pool.
Outcome awaitFromOutside(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  const Tally tally;
  onThreads(shape.callers, [&](Count) { pool.awaitEchoes(shape.repeats).get(); });
  tally.expect(shape.callers * sumUpTo(shape.repeats));
  return {shape.callers * shape.repeats};
}

// The await workload from plain tasks, which block on tasks of their own pool.
Outcome getFromInside(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  return getOn(pool, pool, shape);
}

}  // namespace

Catalog catalog() {
  return {"coexec",
          poolEntries<Pool>("coexec") + Entries{{"coexec", "invokeAll", invokeAll<Pool>},
                                                {"coexec", "invokeAny", invokeAny<Pool>},
                                                {"coexec", "transfer", transfer<Queue>},
                                                {"coexec", "await", await<Pool>},
                                                {"coexec-get", "await", getFromInside},
                                                {"coexec-await", "batch", onPool<Pool, awaitBatch<Pool>>},
                                                {"coexec-await", "roundTrip", awaitFromOutside},
                                                {"coexec-await", "invokeAll", onPool<Pool, awaitInvokeAll>},
                                                {"coexec-await", "invokeAny", onPool<Pool, awaitInvokeAny>}}};
}

}  // namespace perf
