// Usage: soak SEED WORKERS SECONDS
// Runs rounds of mixed load, and checks between them that the process holds no more than it did.
#include <malloc.h>

#include <future>
#include <iostream>

#include "faults/expect.hpp"
#include "faults/footprint.hpp"
#include "soak/loads.hpp"
#include "support/outcomes.hpp"

namespace coexec::test {
namespace {

using namespace std::chrono_literals;

constexpr long kKilobyte = 1024;
constexpr int kFewestRounds = 8;

long playRound(Stage& stage, Dice& dice) {
  std::vector<std::future<long>> running;
  for (const Load load : allLoads())
    running.push_back(std::async(std::launch::async, load, std::ref(stage), dice.split()));
  Dice forShapes = dice.split();
  long accounted = 0;
  for (auto& load : running) {
    while (load.wait_for(20 * forShapes.moment()) == std::future_status::timeout) reshape(stage, forShapes);
    accounted += load.get();
  }
  return accounted;
}

// With no worker left, what remains does not depend on the pool's last shape.
void rest(ThreadPoolExecutor& pool) {
  pool.setKeepAliveTime(1us);
  pool.setAllowCoreThreadTimeOut(true);
  waitUntil([&] { return pool.poolSize() == 0; });
  settleAndAwaitTrim();
  malloc_trim(0);
  expect(pool.taskCount() == pool.completedTaskCount(), "an idle pool has completed what it took");
}

// A quantity that may wander, but whose late values must come back to within `slack` of its early ones.
class Gauge {
 public:
  Gauge(const char* name, long (*read)(), long slack) : name_(name), read_(read), slack_(slack) {}

  void sample(double progress) {
    const long value = read_();
    if (progress < 0.5) early_ = std::max(early_, value);
    if (progress >= 0.75) late_ = std::min(late_, value);
  }

  void conclude() const {
    std::cout << "  " << name_ << ": at most " << early_ << " in the first half, at least " << late_
              << " in the last quarter" << std::endl;  // NOLINT(performance-avoid-endl): fail does not flush
    if (late_ > early_ + slack_) fail("there is a leak of ", name_);
  }

 private:
  const char* name_;
  long (*read_)();
  long slack_;
  long early_ = 0;
  long late_ = std::numeric_limits<long>::max();
};

void soak(Dice dice, int workers, std::chrono::duration<double> length) {
  // The slack is for caches, which fill up to a limit.
  std::array gauges{
      Gauge("descriptors", descriptorCount, 0),
      Gauge("threads", threadCount, 0),
      Gauge(
          "kB of heap", [] { return static_cast<long>(heapBytesInUse()) / kKilobyte; }, 2 * kKilobyte),
#ifndef COEXEC_TEST_ASAN  // It holds freed memory back.
      Gauge(
          "kB resident", [] { return residentBytes() / kKilobyte; }, 32 * kKilobyte),
#endif
  };
  Stage stage(workers);
  stage.pool.prestartAllCoreThreads();
  const auto start = Clock::now();
  long accounted = 0;
  int rounds = 0;
  for (double progress = 0; progress < 1; ++rounds) {
    expectProgress();
    accounted += playRound(stage, dice);
    rest(stage.pool);
    progress = std::min((Clock::now() - start) / length, (rounds + 1.0) / kFewestRounds);
    for (Gauge& gauge : gauges) gauge.sample(rounds == 0 ? 0 : progress);
  }
  std::cout << workers << " workers over " << (io::backend() == io::Backend::Epoll ? "epoll" : "io_uring")
            << ": " << rounds << " rounds, " << accounted << " tasks, items and messages\n";
  for (const Gauge& gauge : gauges) gauge.conclude();
}

}  // namespace
}  // namespace coexec::test

int main(int argc, char** argv) {
  using namespace coexec::test;
  if (argc != 4) fail("Usage: soak SEED WORKERS SECONDS");
  soak(Dice(std::stoull(argv[1])), std::stoi(argv[2]), std::chrono::duration<double>(std::stod(argv[3])));
}
