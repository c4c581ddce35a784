#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_FORM(any_thread_can_run_it_but_waiting_does_not) {
  FutureTask task(currentThread);
  Background waiter([&] { waitOn(form, task); });
  BOOST_CHECK(waiter.isBlocked());
  task.run();
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  BOOST_CHECK(waitOn(form, task) == currentThread());
}

TEST_CASE(run_does_nothing_while_it_is_running_or_once_it_is_done) {
  Blocker blocker;
  FutureTask task(blocker.job());
  std::jthread runner([&] { task.run(); });
  blocker.waitStarted();
  task.run();
  BOOST_CHECK(!task.runAndReset());
  blocker.release();
  runner.join();
  task.run();
  BOOST_CHECK(!task.runAndReset());
  BOOST_CHECK_EQUAL(blocker.started(), 1);
}

TEST_EACH_FORM(stays_usable_after_execute_and_runs_once_if_executed_twice) {
  Log log;
  auto pool = fixedThreadPool(2);
  FutureTask task(log.note("ran"));
  pool.execute(task);
  pool.execute(task);
  BOOST_CHECK_EQUAL(waitOn(form, task), 0);
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "ran");
}

TEST_EACH_FORM(run_keeps_a_failure_in_the_future) {
  FutureTask task(failing());
  task.run();
  CHECK_OUTCOME(waitOn(form, task), "failed(boom)");
}

TEST_EACH_FORM(outcome_given_first_means_the_body_never_runs) {
  Log log;
  FutureTask valued(log.note("ran"));
  FutureTask failed(log.note("ran"));
  FutureTask cancelled(log.note("ran"));
  valued.set(7);
  failed.setException(std::make_exception_ptr(Boom()));
  cancelled.cancel();
  for (auto* task : {&valued, &failed, &cancelled}) {
    task->run();
    task->set(8);
    task->setException(std::make_exception_ptr(Boom("late")));
  }
  BOOST_CHECK_EQUAL(waitOn(form, valued), 7);
  CHECK_OUTCOME(waitOn(form, failed), "failed(boom)");
  CHECK_OUTCOME(waitOn(form, cancelled), "cancelled");
  BOOST_CHECK_EQUAL(log.text(), "");
}

TEST_EACH_FORM(value_set_while_the_body_runs_wins) {
  Blocker blocker;
  FutureTask task(blocker.job());
  std::jthread runner([&] { task.run(); });
  blocker.waitStarted();
  task.set(7);
  BOOST_CHECK_EQUAL(waitOn(form, task), 7);
  CHECK_OUTCOME(waitAtMost(form, task.whenExited(), 0s), "timeout");
  blocker.release();
  runner.join();
  BOOST_CHECK_EQUAL(waitOn(form, task), 7);
}

TEST_EACH_FORM(run_and_reset_repeats_and_leaves_the_future_pending) {
  int runs = 0;
  FutureTask task([&] { return ++runs; });
  BOOST_CHECK(task.runAndReset());
  BOOST_CHECK(task.runAndReset());
  BOOST_CHECK(!task.isDone());
  task.run();
  BOOST_CHECK_EQUAL(waitOn(form, task), 3);
}

TEST_EACH_FORM(run_and_reset_reports_a_failure_or_a_cancellation) {
  FutureTask failed(failing());
  BOOST_CHECK(!failed.runAndReset());
  CHECK_OUTCOME(waitOn(form, failed), "failed(boom)");

  FutureTask<int> cancelled([&] { return static_cast<int>(cancelled.cancel(false)); });
  BOOST_CHECK(!cancelled.runAndReset());
  CHECK_OUTCOME(waitOn(form, cancelled), "cancelled");
}

TEST_EACH_FORM(run_takes_a_coroutine_to_its_end) {
  FutureTask task([]() -> Task<int> {
    co_await sleepFor(1ms);
    co_return 7;
  });
  task.run();
  BOOST_CHECK(task.isDone());
  BOOST_CHECK_EQUAL(waitOn(form, task), 7);
}

TEST_CASE(settling_by_any_route_frees_the_callable) {
  const auto capture = std::make_shared<int>();
  const std::array<void (*)(FutureTask<int>&), 3> routes{
      [](FutureTask<int>& task) { task.run(); },
      [](FutureTask<int>& task) { task.set(1); },
      [](FutureTask<int>& task) { task.cancel(); },
  };
  for (const auto route : routes) {
    FutureTask task([held = std::shared_ptr(capture)] { return *held; });
    BOOST_CHECK_EQUAL(capture.use_count(), 2);
    route(task);
    BOOST_CHECK_EQUAL(capture.use_count(), 1);
  }
}

TEST_CASE(repeated_run_on_a_stopped_pool_gets_the_request_on_the_token_of_an_earlier_run) {
  std::stop_token token;
  FutureTask task([&](const std::stop_token& given) { token = given; });
  BOOST_CHECK(task.runAndReset());
  const std::stop_token first = token;
  BOOST_CHECK(!first.stop_requested());
  auto pool = fixedThreadPool(1);
  pool.submit([&] {
        pool.shutdownNow();
        task.runAndReset();
      })
      .get();
  BOOST_CHECK(first.stop_requested());
}

}  // namespace
}  // namespace coexec::test
