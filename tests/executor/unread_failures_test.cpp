// Which failures reach onUnhandledException, and which count as read.
#include "support/support.hpp"

namespace coexec::test {
namespace {

std::string reportsFrom(const std::function<void(ThreadPoolExecutor&)>& use) {
  Log reports;
  {
    ThreadPoolExecutor pool(reportingTo(reports));
    use(pool);
  }
  return reports.text();
}

TEST_CASE(plain_tasks_failure_is_reported_and_the_worker_survives) {
  const auto reports = reportsFrom([](ThreadPoolExecutor& pool) {
    const auto worker = pool.submit(currentThread).get();
    pool.execute(failing("callable"));
    pool.execute(failingTask("coroutine"));
    BOOST_CHECK(pool.submit(currentThread).get() == worker);
  });
  BOOST_CHECK_EQUAL(reports, "callable coroutine");
}

TEST_CASE(failure_of_a_future_that_was_already_dropped_is_reported) {
  Gate dropped;
  const auto reports = reportsFrom([&](ThreadPoolExecutor& pool) {
    pool.execute([&] { dropped.wait(); });
    pool.submit(failing());
    dropped.open();
  });
  BOOST_CHECK_EQUAL(reports, "boom");
}

TEST_EACH_FORM(failure_is_reported_when_its_last_handle_goes_unread) {
  Log reports;
  ThreadPoolExecutor pool(reportingTo(reports));
  auto shared = pool.submit(failing()).share();
  waitOn(form, shared.whenExited());
  waitOn(form, SharedFuture<int>(shared).whenDone());
  settle();
  BOOST_CHECK_EQUAL(reports.text(), "");
  shared = {};
  BOOST_CHECK_EQUAL(reports.text(), "boom");
}

TEST_EACH_FORM(failure_that_was_read_is_not_reported) {
  const auto reports = reportsFrom([form](ThreadPoolExecutor& pool) {
    CHECK_OUTCOME(waitOn(form, pool.submit(failing())), "failed(boom)");
    auto inspected = pool.submit(failing());
    waitOn(form, inspected.whenDone());
    BOOST_CHECK(inspected.exceptionNow() != nullptr);
  });
  BOOST_CHECK_EQUAL(reports, "");
}

TEST_CASE(whatever_a_cancelled_task_throws_counts_as_read) {
  for (const bool interrupt : {false, true}) {
    Blocker blocker(OnStop::Stay);
    const auto reports = reportsFrom([&](ThreadPoolExecutor& pool) {
      auto future = pool.submit([&] { return blocker.hold() + failing()(); });
      blocker.waitStarted();
      future.cancel(interrupt);
      blocker.release();
    });
    BOOST_CHECK_EQUAL(reports, "");
  }
}

TEST_CASE(interruption_after_a_stop_request_counts_as_read) {
  Log log;
  Blocker blocker;
  const auto reports = reportsFrom([&](ThreadPoolExecutor& pool) {
    pool.execute(sleepUntilStopped(log));
    pool.submit(sleepUntilStopped(log));
    pool.execute(blocker.job());
    blocker.waitStarted();
    pool.shutdownNow();
  });
  BOOST_CHECK_EQUAL(reports, "");
}

TEST_CASE(interruption_with_no_stop_request_is_reported) {
  const auto reports = reportsFrom(
      [](ThreadPoolExecutor& pool) { pool.execute([] { whileStopped(this_task::throwIfStopRequested); }); });
  BOOST_CHECK_EQUAL(reports, "interrupted");
}

TEST_CASE(other_failure_after_shutdown_now_is_reported) {
  Blocker blocker(OnStop::Stay);
  const auto reports = reportsFrom([&](ThreadPoolExecutor& pool) {
    pool.execute([&] { return blocker.hold() + failing()(); });
    pool.shutdownNow();
    blocker.release();
  });
  BOOST_CHECK_EQUAL(reports, "boom");
}

TEST_EACH_FORM(failures_that_a_race_passed_over_count_as_read) {
  const auto reports = reportsFrom([form](ThreadPoolExecutor& pool) {
    BOOST_CHECK_EQUAL(waitOn(form, pool.invokeAny(Jobs{failing(), returning(7)})), 7);
    CHECK_OUTCOME(waitOn(form, pool.invokeAny(Jobs(3, failing()))), "failed(boom)");
  });
  BOOST_CHECK_EQUAL(reports, "");
}

TEST_EACH_FORM(unread_failure_from_invoke_all_is_reported) {
  const auto reports = reportsFrom(
      [form](ThreadPoolExecutor& pool) { waitOn(form, pool.invokeAll(Jobs{returning(1), failing()})); });
  BOOST_CHECK_EQUAL(reports, "boom");
}

TEST_CASE(uncollected_failure_in_a_completion_service_is_reported) {
  const auto reports = reportsFrom(
      [](ThreadPoolExecutor& pool) { CompletionService<int>(pool).submit(failing()).whenDone().get(); });
  BOOST_CHECK_EQUAL(reports, "boom");
}

TEST_CASE(default_report_is_one_line_that_names_the_pool_and_the_failure) {
  const auto output = checkInChildProcess(
      [] { ThreadPoolExecutor({.name = "billing", .corePoolSize = 1}).execute(failing("disk on fire")); });
  CHECK_CONTAINS(output, "billing");
  CHECK_CONTAINS(output, "disk on fire");
  BOOST_CHECK_EQUAL(std::ranges::count(output, '\n'), 1);
}

TEST_CASE(failure_dropped_after_its_executor_goes_to_stderr) {
  const auto output = checkInChildProcess([] {
    Future<int> survivor;
    const auto reports =
        reportsFrom([&](ThreadPoolExecutor& pool) { survivor = pool.submit(failing("orphan")); });
    BOOST_CHECK_EQUAL(reports, "");
  });
  CHECK_CONTAINS(output, "orphan");
}

TEST_CASE(throwing_handler_goes_to_stderr_and_spares_the_worker) {
  const auto output = checkInChildProcess([] {
    ThreadPoolExecutor pool({.corePoolSize = 1, .onUnhandledException = std::rethrow_exception});
    pool.execute(failing("rethrown"));
    BOOST_CHECK_EQUAL(pool.submit(returning(7)).get(), 7);
  });
  CHECK_CONTAINS(output, "rethrown");
}

TEST_CASE(throwing_done_callback_is_reported_and_holds_nobody_up) {
  Log log;
  Gate attached;
  const auto reports = reportsFrom([&](ThreadPoolExecutor& pool) {
    auto future = pool.submit([&] { attached.wait(); });
    future.onDone([&] { log.add("called"); });
    future.onDone([] { throw Boom("callback"); });
    future.onDone([&] { log.add("called"); });
    attached.open();
    CHECK_OUTCOME(future.get(), "ok");
  });
  BOOST_CHECK_EQUAL(reports, "callback");
  BOOST_CHECK_EQUAL(log.text(), "called called");
}

}  // namespace
}  // namespace coexec::test
