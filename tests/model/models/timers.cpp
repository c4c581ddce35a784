// These start the real timer thread. Its wheels are large, so a schedule here takes far longer than others.

#include <coexec/compose/sleep.hpp>
#include <coexec/task/promise.hpp>

#include "models/pool_helpers.hpp"

namespace model {
namespace {

std::chrono::microseconds anyDelay() { return std::chrono::microseconds(20 << choose(6)); }

MODEL(timerThreadWakesForEveryTimer, 500) {
  const auto sleepTwice = [] {
    for (int times = 0; times < 2; ++times) {
      const coexec::Clock::time_point start = coexec::Clock::now();
      const std::chrono::microseconds delay = anyDelay();
      coexec::sleepFor(delay).get();
      require(coexec::Clock::now() - start >= delay, "a sleep does not end early");
    }
  };
  inParallel(sleepTwice, sleepTwice);
}

MODEL(timersThatAreLentToAWorkerFireWhetherItIsBusyOrNot, 300) {
  const auto sleepTwice = [](unsigned turns) -> coexec::Task<> {
    for (int times = 0; times < 2; ++times) {
      const coexec::Clock::time_point until = coexec::Clock::now() + anyDelay();
      co_await coexec::sleepUntil(until);
      require(coexec::Clock::now() >= until, "a sleep does not end early");
      for (unsigned turn = 0; turn < turns; ++turn) co_await coexec::yield();
    }
  };
  coexec::ThreadPoolExecutor pool({.corePoolSize = 1});
  pool.execute(sleepTwice(choose(8)));
  pool.execute(sleepTwice(0));
}

MODEL(futureWaiterTimesOutOrGetsTheValue, 500) {
  coexec::Promise<Box> promise;
  const coexec::Future<Box> future = promise.future();
  const auto keepTrying = [&] {
    while (
        throws<coexec::TimeoutException>([&] { require(*future.get(anyDelay()) == 7, "the value arrives"); }))
      sometimes(true, "a wait times out");
  };
  inParallel(keepTrying, keepTrying, afterDawdling([&] { promise.setValue(boxOf(7)); }));
}

MODEL(scheduledTaskKeepsAWorkerThroughIdlenessAndShutdown, 500) {
  coexec::ThreadPoolExecutor pool(oneShortLivedWorker());
  int runs = 0;
  bool rejected = false;
  const auto schedule = [&] {
    rejected =
        throws<coexec::RejectedExecutionException>([&] { pool.schedule([&] { ++runs; }, anyDelay()); });
  };
  inParallel(schedule, afterDawdling([&] { pool.shutdown(); }));
  pool.whenTerminated().get();
  sometimes(rejected, "the task is rejected");
  sometimes(!rejected, "the task is accepted");
  require(runs == (rejected ? 0 : 1), "the task is rejected, or runs before the pool ends");
}

}  // namespace
}  // namespace model
