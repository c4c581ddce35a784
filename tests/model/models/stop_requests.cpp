#include <coexec/compose/event.hpp>
#include <coexec/compose/semaphore.hpp>
#include <coexec/runtime/this_task.hpp>

#include "models/helpers.hpp"

namespace model {
namespace {

using coexec::detail::TaskContext;

/// A root, a child and a grandchild, none of which has a hub until something waits.
class Contexts final : coexec::detail::Scheduler {
 public:
  void runInLeaf(std::invocable auto body) {
    const coexec::detail::CurrentTaskGuard currentTaskGuard(leaf_);
    body();
  }

  bool isInterruptedInLeaf(std::invocable auto wait) {
    return throws<coexec::InterruptedException>([&] { runInLeaf(wait); });
  }

  void stopAnyOne() { coexec::detail::requestStopNow(*std::array{&root_, &middle_, &leaf_}[choose(3)]); }

 private:
  void resume(coexec::detail::Continuation& /*continuation*/) noexcept override {
    require(false, "a blocking wait resumes on its own thread");
  }

  TaskContext root_{*this, nullptr, 0};
  TaskContext middle_{*this, &root_, 0};
  TaskContext leaf_{*this, &middle_, 0};
};

MODEL(stopReachesSiblingsThatRaceToMakeTheHubs, 10000) {
  Contexts contexts;
  coexec::Event never;
  const auto wait = [&] {
    require(contexts.isInterruptedInLeaf([&] { never.wait().get(); }), "the wait is interrupted");
  };
  inParallel(wait, wait, [&] { contexts.stopAnyOne(); });
}

MODEL(stopOnceSeenStaysSeenAndReachesTokens, 10000) {
  Contexts contexts;
  std::stop_token token;
  int reason = 0;
  const auto watch = [&] {
    const bool first = coexec::this_task::stopRequested();
    sometimes(first, "the request is seen");
    if (first) require(reason == 1 && coexec::this_task::stopRequested(), "a request is not hidden again");
  };
  const auto stop = [&] {
    reason = 1;
    contexts.stopAnyOne();
  };
  inParallel([&] { contexts.runInLeaf(watch); },
             [&] { contexts.runInLeaf([&] { token = coexec::this_task::stopToken(); }); }, stop);
  require(token.stop_requested(), "a token made meanwhile is stopped");
}

MODEL(waiterIsClaimedByItsSourceOrByTheStop, 10000) {
  Contexts contexts;
  coexec::Semaphore semaphore(1);
  std::optional<coexec::Semaphore::Permit> held = semaphore.tryAcquire();
  int guarded = 0;
  bool interrupted = false;
  const auto use = [&] {
    const coexec::Semaphore::Permit permit = semaphore.acquire().get();
    ++guarded;
  };
  const auto release = [&] {
    ++guarded;
    held.reset();
  };
  inParallel([&] { interrupted = contexts.isInterruptedInLeaf(use); }, use, release,
             [&] { contexts.stopAnyOne(); });
  sometimes(interrupted, "the stop wins");
  sometimes(!interrupted, "the source wins");
  require(guarded == (interrupted ? 2 : 3), "each waiter that was not interrupted had the permit");
  held = semaphore.tryAcquire();
  require(held && !semaphore.tryAcquire(), "exactly one permit is left");
}

}  // namespace
}  // namespace model
