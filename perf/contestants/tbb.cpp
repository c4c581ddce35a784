#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>

#include <array>
#include <numeric>

#include "scenarios/pools.hpp"
#include "scenarios/queues.hpp"
#include "scenarios/tasks.hpp"
#include "scenarios/trees.hpp"

namespace perf {
namespace {

// An arena of `threads` slots, of which `CallerSlots` are kept for the thread that calls into it.
template <unsigned CallerSlots>
struct Arena {
  // The limit counts one application thread, whether or not that takes part.
  explicit Arena(Count threads)
      : limit(tbb::global_control::max_allowed_parallelism, threads + 1 - CallerSlots),
        arena(static_cast<int>(threads), CallerSlots) {}

  tbb::global_control limit;
  tbb::task_arena arena;
};

struct Pool : Arena<0> {
  using Arena::Arena;

  void post(auto task) { arena.enqueue(std::move(task)); }
  auto submit(auto job) { return submitPackaged(*this, std::move(job)); }
};

// A task that is in the arena already adds others through a task_group, which keeps them on its thread.
struct Spawner : Arena<0> {
  using Arena::Arena;

  void post(auto task) { arena.enqueue(group.defer(std::move(task))); }
  void postFromTask(auto task) { group.run(std::move(task)); }

  tbb::task_group group;
};

Count sumOf(Fibonacci node) {
  if (node.isLeaf()) return node.value();
  Count left = 0;
  Count right = 0;
  tbb::parallel_invoke([&] { left = sumOf(node.left()); }, [&] { right = sumOf(node.right()); });
  return left + right;
}

template <class Node>
Count sumOf(Node node) {
  if (node.isLeaf()) return node.value();
  std::array<Count, Node::kMaxChildren> sums{};
  Count* next = sums.data();
  tbb::task_group group;
  node.forEachChild([&](Node child) { group.run([child, sum = next++] { *sum = sumOf(child); }); });
  group.wait();
  return std::accumulate(sums.data(), next, Count{0});
}

// The caller of a oneTBB algorithm works too, so it counts as one of the threads.
struct Algorithms : Arena<1> {
  using Arena::Arena;

  Count sum(auto root) {
    return arena.execute([root] { return sumOf(root); });
  }

  void parallelFor(Count size, const auto& body) {
    arena.execute([&] { tbb::parallel_for(Count{0}, size, body); });
  }
};

struct Queue {
  explicit Queue(Count capacity) { queue.set_capacity(static_cast<std::ptrdiff_t>(capacity)); }

  auto producer() {
    return [this](Count number) { return queue.try_push(number); };
  }
  auto consumer() {
    return [this](Count& number) { return queue.try_pop(number); };
  }

  tbb::concurrent_bounded_queue<Count> queue;
};

}  // namespace

Catalog catalog() {
  return {"oneTBB " + std::to_string(TBB_VERSION_MAJOR) + "." + std::to_string(TBB_VERSION_MINOR),
          poolEntries<Pool>("tbb") + valueEntries<Pool>("tbb") + spawnEntries<Spawner>("tbb") +
              Entries{{"tbb", "fullUnbounded", execute<Pool>},
                      {"tbb", "transfer", transfer<Queue>},
                      {"tbb", "fibonacci", forkJoin<Algorithms, Fibonacci>},
                      {"tbb", "queens", forkJoin<Algorithms, Queens>},
                      {"tbb", "tenWay", forkJoin<Algorithms, TenWay>},
                      {"tbb", "parallelFor", parallelFor<Algorithms>}}};
}

}  // namespace perf
