// Atomics that stall at seeded points, to stand in for the library's own through COEXEC_ATOMICS_HEADER.
// They are ordinary atomics unless COEXEC_DELAY_SEED holds a number above zero.
#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>

namespace coexec::test {

// One thread's delays. They come in bursts, each with its own density, so that a short race is hit at
// every step and a long test still ends. It never sleeps: tests take a sleeping thread to be waiting.
class Delays {
 public:
  static void pass() noexcept {
    if (seed != 0 && ofThisThread().pointsToNext_-- == 0) ofThisThread().stall();
  }

  // On Arm a weak compare-and-swap may fail for no reason, and on x86 it never does.
  static bool failsSpuriously() noexcept { return seed != 0 && ofThisThread().below(16) == 0; }

 private:
  static std::uint64_t seedFromEnvironment() noexcept {
    const char* text = std::getenv("COEXEC_DELAY_SEED");  // NOLINT(concurrency-mt-unsafe): before main
    return text != nullptr ? std::strtoull(text, nullptr, 10) : 0;
  }

  static Delays& ofThisThread() noexcept {
    static constinit thread_local Delays delays;
    return delays;
  }

  // Not <random>, which every file of the library would then have to compile.
  std::uint64_t below(std::uint64_t limit) noexcept {
    // Relaxed: anything stronger would hide races from ThreadSanitizer.
    if (state_ == 0) state_ = (seed << 32U) + threadsSeen.fetch_add(1, std::memory_order_relaxed);
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return (state_ >> 33U) % limit;
  }

  void stall() noexcept {
    if (below(16) == 0) longestGap_ = 4U << below(11);
    pointsToNext_ = below(longestGap_);
    if (below(4) == 0) {
      sched_yield();
      return;
    }
    for (std::uint64_t spins = below(16U << below(12)); spins > 0; --spins) asm volatile("");
  }

  static inline const std::uint64_t seed = seedFromEnvironment();
  static inline std::atomic<std::uint64_t> threadsSeen{1};

  std::uint64_t state_ = 0;
  std::uint64_t pointsToNext_ = 0;
  std::uint64_t longestGap_ = 16;
};

}  // namespace coexec::test

namespace coexec::detail {

template <typename T>
class Atomic {
  using Order = std::memory_order;
  static constexpr Order kDefault = std::memory_order_seq_cst;

 public:
  constexpr Atomic() noexcept = default;
  constexpr Atomic(T value) noexcept : value_(value) {}

  T load(Order order = kDefault) const noexcept { return Step(), value_.load(order); }
  void store(T value, Order order = kDefault) noexcept { Step(), value_.store(value, order); }
  T exchange(T value, Order order = kDefault) noexcept { return Step(), value_.exchange(value, order); }
  T fetch_add(T amount, Order order = kDefault) noexcept { return Step(), value_.fetch_add(amount, order); }
  T fetch_sub(T amount, Order order = kDefault) noexcept { return Step(), value_.fetch_sub(amount, order); }
  T fetch_and(T bits, Order order = kDefault) noexcept { return Step(), value_.fetch_and(bits, order); }
  T fetch_or(T bits, Order order = kDefault) noexcept { return Step(), value_.fetch_or(bits, order); }

  bool compare_exchange_strong(T& expected, T desired, auto... orders) noexcept {
    return Step(), value_.compare_exchange_strong(expected, desired, orders...);
  }
  bool compare_exchange_weak(T& expected, T desired, auto... orders) noexcept {
    return !test::Delays::failsSpuriously() && compare_exchange_strong(expected, desired, orders...);
  }

  operator T() const noexcept { return load(); }
  T operator=(T value) noexcept {  // NOLINT(misc-unconventional-assign-operator): as std::atomic's
    store(value);
    return value;
  }
  T operator+=(T amount) noexcept { return fetch_add(amount) + amount; }
  T operator-=(T amount) noexcept { return fetch_sub(amount) - amount; }
  T operator++() noexcept { return *this += 1; }
  T operator--() noexcept { return *this -= 1; }
  T operator++(int) noexcept { return fetch_add(1); }
  T operator--(int) noexcept { return fetch_sub(1); }

 private:
  // A delay after the operation catches code that goes on to touch an object it has just given away.
  struct Step {
    Step() noexcept { test::Delays::pass(); }
    ~Step() { test::Delays::pass(); }
  };

  std::atomic<T> value_{};
};

}  // namespace coexec::detail
