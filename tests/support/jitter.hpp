// Short random pauses that move two threads past each other in a race.
#pragma once

#include <chrono>
#include <random>

namespace coexec::test {

class Jitter {
 public:
  explicit Jitter(unsigned seed = 1) : random_(seed) {}

  // Spins, because the system cannot sleep this briefly. Pauses of each order of magnitude up to
  // `longest` are equally likely.
  void pause(std::chrono::nanoseconds longest = std::chrono::microseconds(20)) {
    const auto limit = (longest.count() >> (random_() % 12)) + 1;
    const auto end = std::chrono::steady_clock::now() + std::chrono::nanoseconds(random_() % limit);
    while (std::chrono::steady_clock::now() < end) {
    }
  }

 private:
  std::minstd_rand random_;
};

}  // namespace coexec::test
