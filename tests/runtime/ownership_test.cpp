// What a wait that ends early does to the work that it was given.
#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_FORM(interrupted_wait_stops_a_temporary_future_and_waits_for_its_exit) {
  BusyPool busy(Queue::Bounded, 1, OnStop::Stay);
  Background owner([&] { waitOn(form, std::move(busy.running)); });
  settle();
  owner.interrupt();
  busy.blocker.waitStopped();
  BOOST_CHECK(owner.isBlocked());
  busy.blocker.release();
  BOOST_CHECK_EQUAL(owner.outcome(), "interrupted");
}

TEST_EACH_FORM(wait_that_begins_stopped_still_waits_for_the_work_it_owns) {
  BusyPool busy(Queue::Bounded, 1, OnStop::Linger);
  whileStopped([&] { CHECK_OUTCOME(waitOn(form, std::move(busy.running)), "interrupted"); });
  BOOST_CHECK_EQUAL(busy.blocker.stopped(), 1);
  BOOST_CHECK_EQUAL(busy.blocker.running(), 0);
}

TEST_EACH_FORM(owner_of_a_cancelled_future_waits_for_the_body) {
  BusyPool busy(Queue::Bounded, 1, OnStop::Linger);
  busy.running.cancel(true);
  CHECK_OUTCOME(waitOn(form, std::move(busy.running)), "cancelled");
  BOOST_CHECK_EQUAL(busy.blocker.running(), 0);
}

TEST_EACH_QUEUE_AND_FORM(Storing, interrupted_wait_cancels_a_queued_task_without_needing_a_worker) {
  Log log;
  BusyPool busy(queue);
  Background owner([&] { waitOn(form, busy.pool.submit(log.note("ran"))); });
  BOOST_CHECK_EQUAL(owner.interruptedOutcome(), "interrupted");
  busy.drain();
  BOOST_CHECK_EQUAL(log.text(), "");
}

TEST_EACH_FORM(stop_request_flows_down_a_chain_of_owners) {
  Blocker leaf(OnStop::Linger);
  auto inner = fixedThreadPool(1);
  auto outer = fixedThreadPool(1);
  auto top = submitWaiter(form, outer, [&] { return inner.submit(leaf.job()); });
  leaf.waitStarted();
  top.cancel(true);
  waitOn(form, top.whenExited());
  BOOST_CHECK_EQUAL(leaf.stopped(), 1);
  BOOST_CHECK_EQUAL(leaf.running(), 0);
}

TEST_EACH_FORM(time_limit_on_a_temporary_future_cancels_it_but_does_not_wait) {
  BusyPool busy(Queue::Bounded, 1, OnStop::Stay);
  CHECK_OUTCOME(waitAtMost(form, std::move(busy.running), 1ms), "timeout");
  busy.blocker.waitStopped();
  BOOST_CHECK_EQUAL(busy.blocker.running(), 1);
}

TEST_EACH_FORM(interrupting_a_timed_wait_on_a_temporary_future_cancels_it) {
  BusyPool busy;
  Background owner([&] { waitAtMost(form, std::move(busy.running), kNever); });
  BOOST_CHECK_EQUAL(owner.interruptedOutcome(), "interrupted");
  busy.blocker.waitStopped();
}

TEST_EACH_FORM(time_limit_on_a_task_waits_for_what_that_task_owns) {
  BusyPool busy(Queue::Bounded, 1, OnStop::Linger);
  const auto owner = [&]() -> Task<int> { co_return co_await std::move(busy.running); };
  CHECK_OUTCOME(waitAtMost(form, owner(), 1ms), "timeout");
  BOOST_CHECK_EQUAL(busy.blocker.stopped(), 1);
  BOOST_CHECK_EQUAL(busy.blocker.running(), 0);
}

TEST_EACH_FORM(task_that_succeeds_after_its_time_ran_out_gives_its_value) {
  const auto lastGasp = []() -> Task<int> {
    try {
      co_await sleepFor(kNever);
    } catch (const InterruptedException&) {
      co_return 7;
    }
    co_return 0;
  };
  BOOST_CHECK_EQUAL(waitAtMost(form, lastGasp(), 1ms), 7);
}

TEST_EACH_FORM(shared_future_is_only_watched_even_as_a_temporary) {
  BusyPool busy;
  const auto shared = std::move(busy.running).share();
  CHECK_OUTCOME(waitAtMost(form, SharedFuture<int>(shared), 1ms), "timeout");
  BOOST_CHECK_EQUAL(Background([&] { waitOn(form, SharedFuture<int>(shared)); }).interruptedOutcome(),
                    "interrupted");
  busy.blocker.release();
  BOOST_CHECK_EQUAL(waitOn(form, shared), Blocker::kResult);
}

TEST_CASE(waitable_that_is_never_waited_on_stops_nothing) {
  BusyPool busy;
  static_cast<void>(withTimeout(std::move(busy.running), 0s));
  busy.drain();
  BOOST_CHECK_EQUAL(busy.blocker.stopped(), 0);
}

}  // namespace
}  // namespace coexec::test
