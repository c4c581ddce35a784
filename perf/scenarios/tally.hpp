// The task bodies, and the sum through which a scenario sees that each of them ran once.
#pragma once

#include <atomic>
#include <chrono>

#include "scenarios/scenario.hpp"

namespace perf {

// Every thread adds to a cache line of its own, since a shared counter would cost more than a fast
// executor does. An object sees what was added after its construction.
class Tally {
 public:
  static void add(Count amount) {
    static thread_local constinit std::atomic<Count>* own = nullptr;
    if (!own) [[unlikely]]
      own = &newCounter();
    // Relaxed: this thread is the only writer. Release: pairs with the acquire in grandTotal.
    own->store(own->load(std::memory_order_relaxed) + amount, std::memory_order_release);
  }

  Count sum() const { return grandTotal() - start_; }

  void expect(Count expected) const { require(sum() == expected, "a task was lost or ran twice"); }

  // Polls until the sum is `expected`. With no pause it yields between looks.
  void await(Count expected, std::chrono::microseconds pause = {}) const;

 private:
  static std::atomic<Count>& newCounter();
  static Count grandTotal();

  Count start_ = grandTotal();
};

// The task that gives no result.
struct Work {
  Count number;
  Count steps;

  // In an uneven workload the last sixteenth takes a hundred times as long, which defeats a fixed split.
  static Work numbered(Count number, const Shape& shape) {
    const bool isLong = shape.uneven && number > shape.size - shape.size / 16;
    return {number, isLong ? 100 * shape.steps : shape.steps};
  }

  void operator()() const { Tally::add(spin(number, steps) == 0 ? 0 : number); }
};

// The task that gives a result.
struct Echo {
  Count number;

  Count operator()() const { return number; }
  static Count numberIn(Count result) { return result; }
};

}  // namespace perf
