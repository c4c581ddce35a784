#include "scenarios/tally.hpp"

#include <forward_list>
#include <mutex>
#include <thread>

namespace perf {
namespace {

// Two lines apart, because processors fetch cache lines in pairs.
struct alignas(128) Counter {
  std::atomic<Count> value{0};
};

std::mutex countersMutex;
std::forward_list<Counter> counters;

}  // namespace

std::atomic<Count>& Tally::newCounter() {
  const std::scoped_lock lock(countersMutex);
  return counters.emplace_front().value;
}

Count Tally::grandTotal() {
  const std::scoped_lock lock(countersMutex);
  Count total = 0;
  // Acquire: pairs with the release in add, so that what a counted task wrote is visible.
  for (const Counter& counter : counters) total += counter.value.load(std::memory_order_acquire);
  return total;
}

void Tally::await(Count expected, std::chrono::microseconds pause) const {
  while (sum() < expected) {
    if (pause.count() == 0) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(pause);
    }
  }
  expect(expected);
}

}  // namespace perf
