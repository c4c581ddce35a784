#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_FORM(earliest_success_wins_and_failures_before_it_are_passed_over) {
  Log log;
  HoldingExecutor executor;
  int value = 0;
  Background caller(
      [&] { value = waitOn(form, executor.invokeAny(Jobs{log.note("loser"), returning(7), failing()})); });
  executor.take(2).run();
  BOOST_CHECK(caller.isBlocked());
  executor.take(1).run();
  BOOST_CHECK_EQUAL(caller.outcome(), "ok");
  BOOST_CHECK_EQUAL(value, 7);
  executor.take(0).run();
  BOOST_CHECK_EQUAL(log.text(), "");
}

// A task that succeeds only once `rival` has started.
auto winningAgainst(Blocker& rival) {
  return [&rival] {
    rival.waitStarted();
    return 7;
  };
}

TEST_EACH_QUEUE_AND_FORM(All, running_loser_is_stopped_and_waited_for) {
  Blocker loser(OnStop::Stay);
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  int value = 0;
  Background caller([&] { value = waitOn(form, pool.invokeAny(Jobs{loser.job(), winningAgainst(loser)})); });
  loser.waitStopped();
  BOOST_CHECK(caller.isBlocked());
  loser.release();
  BOOST_CHECK_EQUAL(caller.outcome(), "ok");
  BOOST_CHECK_EQUAL(value, 7);
}

TEST_EACH_FORM(abandoning_stragglers_returns_while_a_loser_still_runs) {
  Blocker loser(OnStop::Stay);
  auto pool = fixedThreadPool(2);
  BOOST_CHECK_EQUAL(
      waitOn(form, pool.invokeAny(Jobs{loser.job(), winningAgainst(loser)}, Stragglers::Abandon)), 7);
  loser.waitStopped();
  BOOST_CHECK_EQUAL(loser.running(), 1);
  loser.release();
}

TEST_EACH_FORM(separate_work_items_may_differ_in_kind) {
  Log log;
  auto pool = fixedThreadPool(1);
  BOOST_CHECK_EQUAL(waitOn(form, pool.invokeAny(sleepUntilStopped(log), failing(), returning(7))), 7);
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped");
  CHECK_OUTCOME(waitOn(form, pool.invokeAny([] { throw Boom(); }, [] {})), "ok");
}

TEST_EACH_FORM(values_of_losers_are_destroyed) {
  auto value = std::make_shared<int>();
  Blocker together(OnStop::Stay);
  auto pool = fixedThreadPool(2);
  const auto job = [&] {
    together.hold();
    return value;
  };
  Background caller([&] { waitOn(form, pool.invokeAny(job, job)); });
  together.waitStarted(2);
  together.release();
  BOOST_CHECK_EQUAL(caller.outcome(), "ok");
  pool.close();
  BOOST_CHECK_EQUAL(value.use_count(), 1);
}

TEST_EACH_FORM(quick_success_means_later_tasks_are_never_submitted) {
  int submitted = 0;
  ScriptedExecutor executor([&](Runnable task) {
    ++submitted;
    task.run();
  });
  BOOST_CHECK_EQUAL(waitOn(form, executor.invokeAny(Jobs{failing(), returning(7), returning(8)})), 7);
  BOOST_CHECK_EQUAL(submitted, 2);
}

TEST_EACH_FORM(when_all_fail_the_last_to_finish_is_reported_without_waiting_for_the_limit) {
  HoldingExecutor executor;
  const Jobs jobs{failing("first"), failing("second"), failing("third")};
  Background caller([&] { waitOn(form, executor.invokeAny(jobs, kNever)); });
  for (const std::size_t position : {2, 0, 1}) executor.take(position).run();
  BOOST_CHECK_EQUAL(caller.outcome(), "failed(second)");
}

TEST_EACH_FORM(cancelled_task_counts_as_a_failure) {
  HoldingExecutor executor;
  Background caller([&] { waitOn(form, executor.invokeAny(Jobs{returning(1), failing()})); });
  executor.take(1).run();
  executor.take(0);
  BOOST_CHECK_EQUAL(caller.outcome(), "failed(cancelled)");
}

TEST_EACH_FORM(empty_input_is_refused) {
  auto pool = fixedThreadPool(1);
  CHECK_OUTCOME(waitOn(form, pool.invokeAny(Jobs())), "invalid_argument");
  CHECK_OUTCOME(waitOn(form, pool.invokeAny(Jobs(), kNever)), "invalid_argument");
}

TEST_EACH_QUEUE_AND_FORM(Storing, interruption_cancels_everything_and_waits_for_the_bodies) {
  Blocker blocker(OnStop::Linger);
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  Background caller([&] { waitOn(form, pool.invokeAny(Jobs(3, blocker.job()))); });
  BOOST_CHECK_EQUAL(caller.interruptedOutcome(), "interrupted");
  BOOST_CHECK(blocker.stopped() >= 2 && blocker.running() == 0);
}

TEST_EACH_QUEUE_AND_FORM(Refusing, rejection_ends_the_call_and_cancels_what_was_submitted) {
  Blocker blocker(OnStop::Linger);
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue, 1)));
  CHECK_OUTCOME(waitOn(form, pool.invokeAny(Jobs(5, blocker.job()))), "rejected");
  BOOST_CHECK_EQUAL(blocker.running(), 0);
  BOOST_CHECK_EQUAL(pool.rejectedCount(), 1U);
}

TEST_EACH_QUEUE_AND_FORM(Storing, limit_runs_from_the_wait_and_ends_with_a_timeout_and_no_body_running) {
  Blocker blocker(OnStop::Linger);
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  auto race = pool.invokeAny(Jobs{blocker.job(), failing()}, 10ms);
  std::this_thread::sleep_for(5ms);
  BOOST_CHECK_EQUAL(pool.poolSize(), 0U);
  const auto start = SteadyClock::now();
  CHECK_OUTCOME(waitOn(form, std::move(race)), "timeout");
  BOOST_CHECK(SteadyClock::now() - start >= 10ms);
  BOOST_CHECK_EQUAL(blocker.running(), 0);
}

TEST_EACH_FORM(submitting_uses_up_the_limit) {
  FullPool full(Queue::Bounded, RejectionPolicy::callerRuns());
  const auto slowFailure = []() -> int {
    std::this_thread::sleep_for(10ms);
    throw Boom();
  };
  CHECK_OUTCOME(waitOn(form, full.pool.invokeAny(Jobs{slowFailure, returning(7)}, 5ms)), "timeout");
}

TEST_EACH_FORM(caller_run_success_outlasts_the_limit) {
  FullPool full(Queue::Bounded, RejectionPolicy::callerRuns());
  bool ran = false;
  const auto slow = [&] {
    std::this_thread::sleep_for(10ms);
    ran = true;
    return 7;
  };
  const auto outcome = outcomeOf([&] { waitOn(form, full.pool.invokeAny(Jobs{slow}, 5ms)); });
  // It is submitted unless this thread was held up for the whole of the limit.
  BOOST_CHECK_EQUAL(outcome, ran ? "ok" : "timeout");
}

TEST_EACH_QUEUE_AND_FORM(Refusing, call_ends_when_every_task_is_discarded) {
  FullPool full(queue, RejectionPolicy::discard());
  CHECK_OUTCOME(waitOn(form, full.pool.invokeAny(Jobs(2, returning(1)))), "failed(cancelled)");
}

TEST_EACH_QUEUE_AND_FORM(Storing, call_ends_when_shutdown_now_drops_its_tasks) {
  BusyPool busy(queue);
  Background caller([&] { waitOn(form, busy.pool.invokeAny(Jobs(2, returning(1)))); });
  settle();
  busy.pool.shutdownNow();
  BOOST_CHECK_EQUAL(caller.outcome(), "failed(cancelled)");
}

}  // namespace
}  // namespace coexec::test
