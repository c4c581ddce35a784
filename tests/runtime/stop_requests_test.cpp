#include "support/support.hpp"

namespace coexec::test {
namespace {

bool seesStop() { return this_task::stopRequested() || this_task::stopToken().stop_requested(); }

TEST_CASE(plain_thread_has_no_stop_request) {
  BOOST_CHECK(!seesStop());
  CHECK_OUTCOME(this_task::throwIfStopRequested(), "ok");
}

TEST_CASE(code_that_neither_checks_nor_waits_runs_to_its_end) {
  Log log;
  Gate cancelled;
  auto pool = fixedThreadPool(1);
  auto future = pool.submit([&] {
    log.add("begun");
    cancelled.wait();
    log.add("ended");
  });
  log.waitForEntries(1);
  future.cancel(true);
  cancelled.open();
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "begun ended");
}

TEST_EACH_FORM(request_raised_before_a_wait_ends_it_and_stays_raised) {
  FullPool full(Queue::Bounded);
  CompletionService<int> service(full.pool);
  const Jobs jobs{returning(1)};
  HoldingExecutor stuck;
  whileStopped([&] {
    CHECK_OUTCOME(waitOn(form, full.running), "interrupted");
    CHECK_OUTCOME(waitAtMost(form, full.running, kNever), "interrupted");
    CHECK_OUTCOME(waitOn(form, full.running.whenDone()), "interrupted");
    CHECK_OUTCOME(waitOn(form, full.running.whenExited()), "interrupted");
    CHECK_OUTCOME(waitOn(form, sleepFor(kNever)), "interrupted");
    CHECK_OUTCOME(waitOn(form, sleepFor(0s)), "interrupted");
    CHECK_OUTCOME(waitOn(form, yield()), "interrupted");
    CHECK_OUTCOME(waitOn(form, full.pool.whenTerminated()), "interrupted");
    CHECK_OUTCOME(waitOn(form, full.pool.submitWhenRoom(returning(1))), "interrupted");
    CHECK_OUTCOME(waitOn(form, stuck.invokeAll(jobs)), "interrupted");
    CHECK_OUTCOME(waitOn(form, stuck.invokeAny(jobs)), "interrupted");
    CHECK_OUTCOME(full.pool.awaitTermination(kNever), "interrupted");
    CHECK_OUTCOME(service.take(), "interrupted");
    CHECK_OUTCOME(this_task::throwIfStopRequested(), "interrupted");
    BOOST_CHECK(this_task::stopRequested() && this_task::stopToken().stop_requested());
  });
  BOOST_CHECK(!full.running.isDone() && !full.pool.isShutdown());
}

TEST_EACH_FORM(request_raised_during_a_wait_ends_it_and_affects_nothing_watched) {
  BusyPool busy;
  BOOST_CHECK_EQUAL(Background([&] { waitOn(form, busy.running); }).interruptedOutcome(), "interrupted");
  BOOST_CHECK_EQUAL(Background([&] { waitOn(form, busy.running.whenExited()); }).interruptedOutcome(),
                    "interrupted");
  BOOST_CHECK_EQUAL(Background([&] { waitOn(form, busy.pool.whenTerminated()); }).interruptedOutcome(),
                    "interrupted");
  BOOST_CHECK(!busy.pool.isShutdown());
  busy.blocker.release();
  BOOST_CHECK_EQUAL(waitOn(form, busy.running), Blocker::kResult);
}

TEST_EACH_FORM(done_future_and_terminated_pool_still_answer) {
  auto pool = fixedThreadPool(1);
  auto value = pool.submit(returning(7));
  auto failure = pool.submit(failing());
  pool.close();
  whileStopped([&] {
    BOOST_CHECK_EQUAL(waitOn(form, value), 7);
    BOOST_CHECK_EQUAL(waitAtMost(form, value, kNever), 7);
    CHECK_OUTCOME(waitOn(form, value.whenDone()), "ok");
    const int taken = waitOn(form, std::move(value));
    BOOST_CHECK_EQUAL(taken, 7);
    CHECK_OUTCOME(waitOn(form, failure), "failed(boom)");
    CHECK_OUTCOME(waitOn(form, pool.whenTerminated()), "ok");
    BOOST_CHECK(pool.awaitTermination(kNever));
    BOOST_CHECK(seesStop());
  });
}

TEST_EACH_QUEUE(Storing, request_does_not_reach_the_workers_next_task) {
  BusyPool busy(queue);
  auto next = busy.pool.submit(seesStop);
  bool plainTaskSawStop = true;
  busy.pool.execute([&] { plainTaskSawStop = seesStop(); });
  busy.running.cancel(true);
  busy.pool.close();
  BOOST_CHECK(!next.get());
  BOOST_CHECK(!plainTaskSawStop);
}

TEST_CASE(request_follows_a_coroutine_and_not_the_worker_it_shares) {
  Log log;
  Pending pending;
  auto pool = fixedThreadPool(1);
  const auto report = [&](std::string name) -> Task<> {
    co_await shield(pending.future);
    if (seesStop()) log.add(name);
  };
  auto stopped = pool.submit(report("stopped"));
  pool.submit(report("bystander"));
  settle();
  stopped.cancel(true);
  BOOST_CHECK(!pool.submit(seesStop).get());
  pending.promise.setValue(1);
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "stopped");
}

TEST_CASE(task_run_by_hand_leaves_no_request_behind) {
  whileStopped([] { BOOST_CHECK(seesStop()); });
  BOOST_CHECK(!seesStop());
}

TEST_CASE(cancelling_a_caller_run_task_does_not_stop_the_submitter) {
  Blocker blocker;
  FullPool full(Queue::Bounded, RejectionPolicy::callerRuns());
  FutureTask task(blocker.job());
  Background submitter([&] {
    full.pool.execute(task);
    this_task::throwIfStopRequested();
  });
  blocker.waitStarted();
  task.cancel(true);
  BOOST_CHECK_EQUAL(submitter.outcome(), "ok");
  BOOST_CHECK_EQUAL(blocker.stopped(), 1);
}

TEST_CASE(resizing_and_shutdown_stop_no_task_even_the_one_that_calls_them) {
  Blocker blocker;
  ThreadPoolExecutor pool(poolOptions(2, 2));
  auto bystander = pool.submit(blocker.job());
  auto caller = pool.submit([&] {
    pool.setKeepAliveTime(1ns);
    pool.setAllowCoreThreadTimeOut(true);
    pool.resize(0, 1);
    pool.shutdown();
    return seesStop();
  });
  BOOST_CHECK(!caller.get());
  blocker.release();
  BOOST_CHECK_EQUAL(bystander.get(), Blocker::kResult);
}

TEST_EACH_FORM(shield_hides_a_request_only_while_it_lasts) {
  const auto cleanUp = []() -> Task<bool> {
    co_await sleepFor(1ms);
    co_return seesStop();
  };
  whileStopped([&] {
    CHECK_OUTCOME(waitOn(form, shield(sleepFor(1ms))), "ok");
    BOOST_CHECK(!waitOn(form, shield(cleanUp())));
    CHECK_OUTCOME(waitOn(form, cleanUp()), "interrupted");
  });
}

TEST_EACH_FORM(shield_hides_a_request_that_arrives_during_the_wait) {
  BusyPool busy;
  int value = 0;
  Background waiter([&] { value = waitOn(form, shield(std::move(busy.running))); });
  settle();
  waiter.interrupt();
  BOOST_CHECK(waiter.isBlocked());
  busy.blocker.release();
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  BOOST_CHECK_EQUAL(value, Blocker::kResult);
}

TEST_EACH_FORM(timeout_inside_a_shield_still_fires) {
  Log log;
  whileStopped([&] {
    CHECK_OUTCOME(waitOn(form, shield(withTimeout(sleepFor(kNever), 1ms))), "timeout");
    CHECK_OUTCOME(waitOn(form, shield(withTimeout(sleepUntilStopped(log), 1ms))), "timeout");
  });
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped");
}

TEST_CASE(close_ignores_a_stop_request) {
  BusyPool busy;
  Background closer([&] { busy.pool.close(); });
  closer.interrupt();
  BOOST_CHECK(closer.isBlocked());
  busy.blocker.release();
  BOOST_CHECK_EQUAL(closer.outcome(), "ok");
  BOOST_CHECK(busy.pool.isTerminated());
  BOOST_CHECK_EQUAL(busy.blocker.stopped(), 0);
}

TEST_CASE(stop_callback_may_call_back_into_the_future_and_the_pool) {
  Log log;
  Blocker blocker;
  auto pool = fixedThreadPool(1);
  FutureTask<int> task([&] {
    const std::stop_callback reenter(this_task::stopToken(), [&] {
      task.cancel(true);
      pool.shutdownNow();
      log.add(task.isCancelled() ? "cancelled" : "pending");
    });
    return blocker.hold();
  });
  pool.execute(task);
  blocker.waitStarted();
  pool.shutdownNow();
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "cancelled");
}

}  // namespace
}  // namespace coexec::test
