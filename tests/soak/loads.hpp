// Kinds of load that run side by side on shared executors. Each checks that its own work happened once.
#pragma once

#include <coexec/coexec.hpp>
#include <random>
#include <span>

namespace coexec::test {

struct Stage {
  explicit Stage(int workerCount);

  const int workers;
  ThreadPoolExecutor pool;
  IoExecutor rings;
  io::TcpListener listener = io::TcpListener::bind("127.0.0.1", 0);
};

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  int below(int limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }
  bool oneIn(int chances) { return below(chances) == 0; }
  // Up to a millisecond, and as often within each power of two.
  std::chrono::microseconds moment() { return std::chrono::microseconds(below(2 << below(10))); }
  Dice split() { return Dice(random_()); }

 private:
  std::mt19937_64 random_;
};

// Returns how many tasks, items or messages it has accounted for.
using Load = long (*)(Stage&, Dice);

std::span<const Load> allLoads();

// Changes the pool's size and settings, within the stage's number of workers.
void reshape(Stage& stage, Dice& dice);

}  // namespace coexec::test
