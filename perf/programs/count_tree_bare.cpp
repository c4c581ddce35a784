// The demo's work alone: a thread for each CPU takes the next path and counts it.
#include <mutex>
#include <thread>
#include <vector>

#include "count_tree.hpp"

int main(int argc, char** argv) {
  return perf::countTreeMain(argc, argv, [](FileWalker& walker) {
    std::mutex mutex;
    Counts total;
    const auto work = [&] {
      for (std::unique_lock lock(mutex); const auto path = walker.next();) {
        lock.unlock();
        const Counts counts = countFile(*path);
        lock.lock();
        total += counts;
      }
    };
    std::vector<std::jthread> threads(std::thread::hardware_concurrency());
    for (std::jthread& thread : threads) thread = std::jthread(work);
    threads.clear();
    return total;
  });
}
