// Fork-join scenarios. An adapter has sum(node), which adds up a tree's leaves with a task for each node.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "scenarios/scenario.hpp"

namespace perf {

struct Fibonacci {
  Count n;

  static Fibonacci root(Count size) { return {size}; }
  bool isLeaf() const { return n < 2; }
  Count value() const { return n; }
  Fibonacci left() const { return {n - 1}; }
  Fibonacci right() const { return {n - 2}; }

  void forEachChild(const auto& visit) const {
    visit(left());
    visit(right());
  }
};

// A board filled from the top. The masks say which squares of the next row are attacked.
struct Queens {
  static constexpr std::size_t kMaxChildren = 16;

  std::uint32_t row;
  std::uint32_t columns = 0;
  std::uint32_t rising = 0;
  std::uint32_t falling = 0;

  static Queens root(Count size) {
    require(size <= kMaxChildren, "the board is too large");
    return {(1U << size) - 1};
  }
  bool isLeaf() const { return freeSquares() == 0; }
  Count value() const { return columns == row ? 1 : 0; }
  std::uint32_t freeSquares() const { return row & ~(columns | rising | falling); }

  void forEachChild(const auto& visit) const {
    for (std::uint32_t rest = freeSquares(); rest != 0; rest &= rest - 1) {
      const std::uint32_t queen = rest & -rest;
      visit(Queens{row, columns | queen, (rising | queen) << 1, (falling | queen) >> 1});
    }
  }
};

// Each leaf's value is its path from the root, read as a decimal number.
struct TenWay {
  static constexpr std::size_t kMaxChildren = 10;

  Count depth;
  Count path = 0;

  static TenWay root(Count size) { return {size}; }
  bool isLeaf() const { return depth == 0; }
  Count value() const { return path; }

  void forEachChild(const auto& visit) const {
    for (Count digit = 0; digit < kMaxChildren; ++digit) visit(TenWay{depth - 1, 10 * path + digit});
  }
};

struct Census {
  Count nodes = 0;
  Count sum = 0;

  template <class Node>
  void visit(const Node& node) {
    ++nodes;
    if (node.isLeaf()) {
      sum += node.value();
    } else {
      node.forEachChild([this](const Node& child) { visit(child); });
    }
  }
};

template <class Pool, class Node>
Outcome forkJoin(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  const Node root = Node::root(shape.size);
  // Kept from the warm-up, so that no sample pays for the serial walk.
  static std::map<Count, Census> censusBySize;
  Census& census = censusBySize[shape.size];
  if (census.nodes == 0) census.visit(root);

  for (Count repeat = 0; repeat < shape.repeats; ++repeat)
    require(pool.sum(root) == census.sum, "the parallel sum differs from the serial one");
  return {shape.repeats * census.nodes};
}

}  // namespace perf
