// A lost wake-up shows as a deadlock. The pool's models go through Idlers with the real workers.

#include <coexec/base/detail/synchronization.hpp>
#include <coexec/compose/when_all.hpp>
#include <coexec/task/promise.hpp>

#include "models/pool_helpers.hpp"

namespace model {
namespace {

using namespace std::chrono_literals;
using coexec::Task;
using coexec::ThreadPoolExecutor;
using coexec::detail::kNever;
using coexec::detail::Parker;

struct IdlePool : ThreadPoolExecutor {
  explicit IdlePool(int workers) : ThreadPoolExecutor({.corePoolSize = workers}) {
    prestartAllCoreThreads();
    dawdle();
  }
};

MODEL(parkerLosesNoNotification, 10000) {
  Parker left;
  Parker right;
  int ball = 0;
  const auto await = [](Parker& parker) {
    while (!parker.parkUntil(choose(2) == 0 ? kNever : coexec::Clock::now() + 1ms))
      sometimes(true, "a park times out");
  };
  const auto serve = [&] {
    for (int round = 0; round < 2; ++round) {
      require(ball++ == 2 * round, "a park ends only when it is notified");
      right.unpark();
      await(left);
    }
  };
  const auto answer = [&] {
    for (int round = 0; round < 2; ++round) {
      await(right);
      ++ball;
      left.unpark();
    }
  };
  inParallel(serve, answer);
}

MODEL(idleWorkerWakesForEachTask, 2000) {
  IdlePool pool(1 + static_cast<int>(choose(2)));
  for (int round = 0; round < 2; ++round, dawdle())
    require(*pool.submit([round] { return boxOf(round); }).get() == round, "the task's value arrives");
}

MODEL(idleWorkersAllWakeForTasksThatNeedEachOther, 2000) {
  const int workers = 2 + static_cast<int>(choose(2));
  Meeting meeting(workers + 1);
  IdlePool pool(workers);
  for (int task = 0; task < workers; ++task) pool.execute([&] { meeting.attend(); });
  meeting.attend();
}

Task<int> unboxWhenReady(coexec::Future<Box> future) { co_return *co_await future; }

MODEL(idleWorkerWakesForAResumptionFromOutside, 2000) {
  IdlePool pool(1 + static_cast<int>(choose(2)));
  coexec::Promise<Box> promise;
  coexec::Future<int> result = pool.submit(unboxWhenReady(promise.future()));
  dawdle();
  promise.setValue(boxOf(7));
  require(result.get() == 7, "the coroutine gets the value");
}

Task<> attendWhenReady(coexec::Future<> future, Meeting& meeting) {
  co_await future;
  meeting.attend();
}

MODEL(idleWorkerStealsAResumptionFromABusyOne, 2000) {
  Meeting meeting(2);
  coexec::Promise<> promise;
  IdlePool pool(2);
  coexec::Future<> resumed = pool.submit(attendWhenReady(promise.future(), meeting));
  dawdle();
  pool.execute([&] {
    dawdle();
    promise.setValue();
    meeting.attend();
  });
  resumed.get();
}

Task<Box> attendAndBox(Meeting& meeting, int value) {
  meeting.attend();
  co_return boxOf(value);
}

// The first round leaves the worker forking quietly, with no look for sleepers.
Task<> forkTwice() {
  for (int expected = 1; expected <= 2; ++expected, dawdle()) {
    Meeting first(expected);
    Meeting second(1);
    const auto [left, right] =
        co_await coexec::whenAll(attendAndBox(first, 1), attendAndBox(expected == 2 ? first : second, 2));
    require(*left == 1 && *right == 2, "the children's values arrive");
  }
}

MODEL(idleWorkerStealsAForkFromABusyOne, 2000) {
  IdlePool pool(2);
  pool.execute(dawdle);
  pool.submit(forkTwice()).get();
}

}  // namespace
}  // namespace model
