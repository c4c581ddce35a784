// Scenarios for tasks that are not tiny and independent. The adapters are those of pools.hpp. One may add
// postFromTask(task), where its library has a better way for a task to post another.
#pragma once

#include <array>
#include <atomic>
#include <charconv>
#include <exception>
#include <latch>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "scenarios/pools.hpp"

namespace perf {

// These stand in for Echo: each is made from a number, which numberIn finds in its result.

struct Kibibyte {
  explicit Kibibyte(Count number) { words.fill(number); }
  Count mean() const { return std::accumulate(words.begin(), words.end(), Count{0}) / words.size(); }

  std::array<Count, 1024 / sizeof(Count)> words;
};

struct LargeCapture {
  explicit LargeCapture(Count number) : capture(number) {}
  Count operator()() const { return capture.mean(); }
  static Count numberIn(Count result) { return result; }

  Kibibyte capture;
};

struct LargeResult {
  Kibibyte operator()() const { return Kibibyte(number); }
  static Count numberIn(const Kibibyte& result) { return result.mean(); }

  Count number;
};

struct Strings {
  static constexpr std::size_t kPadding = 100;

  explicit Strings(Count number) : text(std::to_string(number).append(kPadding, ' ')) {}
  std::string operator()() const { return text + '!'; }

  static Count numberIn(const std::string& result) {
    Count number = 0;
    if (result.ends_with('!')) std::from_chars(result.data(), result.data() + result.size(), number);
    return number;
  }

  std::string text;
};

struct MoveOnly {
  explicit MoveOnly(Count number) : owned(std::make_unique<Count>(number)) {}
  std::unique_ptr<Count> operator()() { return std::move(owned); }
  static Count numberIn(const std::unique_ptr<Count>& result) { return *result; }

  std::unique_ptr<Count> owned;
};

struct Failing {
  static constexpr const char* kMessage = "this task fails";

  Count operator()() const { throw std::runtime_error(kMessage); }
  static bool threw(const std::exception& error) { return std::string_view(error.what()).contains(kMessage); }
  static void check(Count caught, const Shape& shape) { require(caught == shape.size, "a failure was lost"); }
};

template <class Pool>
Outcome throwing(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  std::vector<decltype(pool.submit(Failing{}))> futures;
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    while (futures.size() < shape.size) futures.push_back(pool.submit(Failing{}));
    Count caught = 0;
    for (auto& future : futures) {
      try {
        std::move(future).get();
      } catch (const std::exception& error) {
        caught += Failing::threw(error);
      }
    }
    Failing::check(caught, shape);
    futures.clear();
  }
  return {shape.repeats * shape.size};
}

template <class Pool>
Entries valueEntries(const std::string& contestant) {
  return {{contestant, "largeCapture", batch<Pool, LargeCapture>},
          {contestant, "largeResult", batch<Pool, LargeResult>},
          {contestant, "strings", batch<Pool, Strings>},
          {contestant, "moveOnly", batch<Pool, MoveOnly>},
          {contestant, "throwing", throwing<Pool>}};
}

// Task 1 is the root of a tree in which each has `Children`, numbered level by level up to `last`.
template <class Pool, Count Children>
struct Spawning {
  void operator()() const {
    const Count first = Children * (number - 1) + 2;
    for (Count child = first; child < first + Children && child <= last; ++child) {
      if constexpr (requires { pool->postFromTask(*this); }) {
        pool->postFromTask(Spawning{pool, child, last});
      } else {
        pool->post(Spawning{pool, child, last});
      }
    }
    Tally::add(number);
  }

  Pool* pool;
  Count number;
  Count last;
};

template <class Pool, Count Children>
Outcome spawning(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    const Tally tally;
    pool.post(Spawning<Pool, Children>{&pool, 1, shape.size});
    tally.await(sumUpTo(shape.size), std::chrono::microseconds(200));
  }
  return {shape.repeats * shape.size};
}

template <class Pool>
Entries spawnEntries(const std::string& contestant) {
  return {{contestant, "spawnTree", spawning<Pool, 2>}, {contestant, "spawnChain", spawning<Pool, 1>}};
}

// The tasks wait for each other, so that a pool which starts its threads on demand has to start them all.
template <class Pool>
Outcome lifecycle(const Shape& shape) {
  // Not a Tally, which keeps a counter for every thread that there has been.
  std::atomic<Count> finished{0};
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    std::latch everyone(static_cast<std::ptrdiff_t>(shape.workers + 1));
    Pool pool(shape.workers);
    for (Count worker = 0; worker < shape.workers; ++worker) {
      pool.post([&] {
        everyone.arrive_and_wait();
        ++finished;
      });
    }
    everyone.arrive_and_wait();
  }
  require(finished == shape.repeats * shape.workers, "a pool was destroyed before its tasks had ended");
  return {shape.repeats};
}

}  // namespace perf
