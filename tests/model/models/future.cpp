#include <coexec/task/future_task.hpp>

#include "models/helpers.hpp"

namespace model {
namespace {

using coexec::FutureState;
using coexec::FutureTask;

MODEL(futureWakesEveryWaiterThatStaysWhileOthersLeave, 5000) {
  coexec::Promise<Box> promise;
  const coexec::SharedFuture<Box> future = promise.future().share();
  const auto read = [&] { require(*future.get() == 7, "a waiter gets the value"); };
  const FutureTask<void> leaver(
      [&] { sometimes(throws<coexec::InterruptedException>(read), "a waiter leaves"); });
  int calls = 0;
  inParallel(
      afterDawdling([&] { promise.setValue(boxOf(7)); }), read, [&] { leaver.run(); },
      afterDawdling([&] { leaver.cancel(); }),
      [&] { future.onDone([&] { calls += *future.resultNow() == 7 ? 1 : 0; }); });
  require(calls == 1, "a callback runs once, and sees the value");
}

MODEL(futureIsCancelledOrRunAndItsBodyDiesOnce, 5000) {
  int runs = 0;
  const FutureTask<Box> task([&runs, captured = boxOf(7)] {
    ++runs;
    return boxOf(*captured);
  });
  bool cancelled = false;
  bool sawCancellation = false;
  const auto run = [&] { task.run(); };
  const auto wait = [&] {
    sawCancellation =
        throws<coexec::CancellationException>([&] { require(*task.get() == 7, "a waiter gets the value"); });
    task.whenExited().get();
    require(runs == 1 || (runs == 0 && sawCancellation), "the body runs once, or is cancelled");
    sometimes(runs == 0, "it is cancelled before it starts");
    sometimes(runs == 1 && sawCancellation, "it is cancelled while it runs");
    sometimes(!sawCancellation, "it succeeds");
  };
  inParallel(run, run, [&] { cancelled = task.cancel(choose(2) == 0); }, wait);
  require(cancelled == sawCancellation && cancelled == task.isCancelled(), "everyone sees the same outcome");
}

MODEL(futureKeepsTheFirstOfSeveralOutcomes, 5000) {
  const FutureTask<Box> task([] { return boxOf(1); });
  bool set = false;
  bool failed = false;
  bool cancelled = false;
  inParallel([&] { task.run(); }, [&] { set = task.set(boxOf(2)); },
             [&] { failed = task.setException(std::make_exception_ptr(3)); },
             [&] { cancelled = task.cancel(); });
  require(int{set} + int{failed} + int{cancelled} <= 1, "at most one outcome wins");
  if (failed) {
    require(task.exceptionNow() != nullptr, "the failure is kept");
  } else if (cancelled) {
    require(task.isCancelled(), "the cancellation is kept");
  } else {
    require(*task.resultNow() == (set ? 2 : 1), "the winner's value is kept");
  }
}

MODEL(futureThatRepeatsStillExitsWhenCancelled, 5000) {
  int runs = 0;
  const FutureTask<void> task([&runs, step = boxOf(1)] { runs += *step; });
  const auto repeat = [&] {
    for (int times = 0; times < 2; ++times) task.runAndReset();
  };
  const auto cancel = [&] {
    task.cancel();
    task.whenExited().get();
    return runs;
  };
  int runsAtExit = 0;
  inParallel(repeat, repeat, [&] { runsAtExit = cancel(); });
  require(runs == runsAtExit, "nothing runs after the exit");
  sometimes(runs > 1, "it repeats");
}

MODEL(futureIsFreedOnceByWhoeverLetsGoLast, 5000) {
  using namespace coexec::detail;
  // The kind of job that submit makes, which sets its outcome and lets go in one step.
  CoreRef job = makeJob([] { return boxOf(7); });
  coexec::SharedFuture<Box> first{CoreRef(job)};
  coexec::SharedFuture<Box> second = first;
  const auto peekAndDrop = [](coexec::SharedFuture<Box>& own) {
    const coexec::SharedFuture<Box> copy = own;
    own = {};
    if (choose(4) == 0) copy.whenDone().get();
    if (copy.state() == FutureState::Success) require(*copy.resultNow() == 7, "a holder sees the value");
  };
  inParallel([&] { RunnableAccess::createFromPointer(kJobVtable, job.releaseOwnership()).run(); },
             [&] { peekAndDrop(first); }, [&] { peekAndDrop(second); });
}

}  // namespace
}  // namespace model
