#include <array>
#include <numeric>
#include <taskflow/algorithm/for_each.hpp>
#include <taskflow/taskflow.hpp>

#include "scenarios/pools.hpp"
#include "scenarios/tasks.hpp"
#include "scenarios/trees.hpp"

namespace perf {
namespace {

class Pool {
 public:
  explicit Pool(Count workers) : executor_(workers) {}

  void post(auto task) { executor_.silent_async(std::move(task)); }
  auto submit(Echo echo) { return executor_.async(echo); }

  Count sum(auto root) {
    return executor_.async([this, root] { return sumOf(root); }).get();
  }

  void parallelFor(Count size, const auto& body) {
    tf::Taskflow flow;
    flow.for_each_index(Count{0}, size, Count{1}, body);
    executor_.run(flow).get();
  }

 private:
  Count sumOf(Fibonacci node) {
    if (node.isLeaf()) return node.value();
    Count left = 0;
    tf::TaskGroup group = executor_.task_group();
    group.silent_async([this, node, &left] { left = sumOf(node.left()); });
    const Count right = sumOf(node.right());
    group.corun();
    return left + right;
  }

  template <class Node>
  Count sumOf(Node node) {
    if (node.isLeaf()) return node.value();
    std::array<Count, Node::kMaxChildren> sums{};
    Count* next = sums.data();
    tf::TaskGroup group = executor_.task_group();
    node.forEachChild(
        [&](Node child) { group.silent_async([this, child, sum = next++] { *sum = sumOf(child); }); });
    group.corun();
    return std::accumulate(sums.data(), next, Count{0});
  }

  tf::Executor executor_;
};

}  // namespace

Catalog catalog() {
  return {std::string("Taskflow ") + tf::version(),
          poolEntries<Pool>("taskflow") + spawnEntries<Pool>("taskflow") +
              Entries{{"taskflow", "lifecycle", lifecycle<Pool>},
                      {"taskflow", "fibonacci", forkJoin<Pool, Fibonacci>},
                      {"taskflow", "queens", forkJoin<Pool, Queens>},
                      {"taskflow", "tenWay", forkJoin<Pool, TenWay>},
                      {"taskflow", "parallelFor", parallelFor<Pool>}}};
}

}  // namespace perf
