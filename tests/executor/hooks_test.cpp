#include "support/support.hpp"

namespace coexec::test {
namespace {

ThreadPoolExecutor::Options hooked(Log& log) {
  return {
      .corePoolSize = 1,
      .beforeExecute = [&log] { log.add("before"); },
      .afterExecute = [&log](const std::exception_ptr& failure) { log.add("after:" + describe(failure)); },
      .onUnhandledException =
          [&log](const std::exception_ptr& failure) { log.add("report:" + describe(failure)); }};
}

TEST_CASE(hooks_bracket_each_task_on_its_worker) {
  Log log;
  const auto noteThread = [&log, submitter = currentThread()](const char* event) {
    log.add(currentThread() == submitter ? "submitter" : event);
  };
  ThreadPoolExecutor pool(
      {.corePoolSize = 1,
       .beforeExecute = [&] { noteThread("before"); },
       .afterExecute = [&](const std::exception_ptr& /*failure*/) { noteThread("after"); }});
  pool.execute(log.note("plain"));
  pool.submit(log.note("future"));
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "before plain after before future after");
}

TEST_CASE(after_hook_gets_a_plain_tasks_exception) {
  Log log;
  ThreadPoolExecutor pool(hooked(log));
  pool.execute(failing());
  pool.close();
  CHECK_CONTAINS(log.text(), "after:boom");
  CHECK_CONTAINS(log.text(), "report:boom");
  BOOST_CHECK_EQUAL(log.size(), 3U);
}

TEST_EACH_FORM(after_hook_gets_a_future_tasks_exception_too) {
  Log log;
  ThreadPoolExecutor pool(hooked(log));
  // Kept past close(): ThreadSanitizer cannot see the reference count that the hook and the waiter share.
  auto future = pool.submit(failing());
  CHECK_OUTCOME(waitOn(form, future), "failed(boom)");
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "before after:boom");
}

Task<> twoStretches(Log& log, Future<int>& pause) {
  log.add("first");
  co_await pause;
  log.add("second");
  throw Boom();
}

TEST_CASE(hooks_bracket_each_stretch_of_a_coroutine) {
  Log log;
  Pending pause;
  ThreadPoolExecutor pool(hooked(log));
  auto future = pool.submit(twoStretches(log, pause.future));
  settle();
  pause.promise.setValue(1);
  pool.close();
  CHECK_OUTCOME(future.get(), "failed(boom)");
  BOOST_CHECK_EQUAL(log.text(), "before first after:ok before second after:boom");
}

TEST_EACH_FORM(throwing_before_hook_fails_the_task_and_spares_the_worker) {
  Log log;
  int calls = 0;
  ThreadPoolExecutor pool({.corePoolSize = 1, .beforeExecute = [&] {
                             if (++calls == 2) throw Boom("hook");
                           }});
  const auto worker = pool.submit(currentThread).get();
  CHECK_OUTCOME(waitOn(form, pool.submit(log.note("ran"))), "failed(hook)");
  BOOST_CHECK(pool.submit(currentThread).get() == worker);
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "");
  BOOST_CHECK_EQUAL(pool.completedTaskCount(), 3U);
}

TEST_CASE(throwing_before_hook_of_a_plain_task_is_reported) {
  Log log;
  auto options = reportingTo(log);
  options.beforeExecute = failing("hook");
  ThreadPoolExecutor(options).execute(log.note("ran"));
  BOOST_CHECK_EQUAL(log.text(), "hook");
}

TEST_CASE(throwing_before_hook_of_a_resumption_is_reported_and_the_coroutine_resumes) {
  Log log;
  Pending pause;
  auto options = reportingTo(log);
  options.beforeExecute = [&] {
    if (pause.future.isDone()) throw Boom("hook");
  };
  ThreadPoolExecutor pool(options);
  auto future = pool.submit(awaiting(pause.future));
  settle();
  pause.promise.setValue(7);
  BOOST_CHECK_EQUAL(future.get(), 7);
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "hook");
}

TEST_EACH_FORM(throwing_after_hook_is_reported_once_and_spares_the_result_and_the_worker) {
  Log log;
  auto options = reportingTo(log);
  options.afterExecute = [](const std::exception_ptr& /*failure*/) { throw Boom("hook"); };
  ThreadPoolExecutor pool(options);
  const auto worker = waitOn(form, pool.submit(currentThread));
  BOOST_CHECK(waitOn(form, pool.submit(currentThread)) == worker);
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "hook hook");
}

TEST_CASE(task_is_active_and_not_completed_until_its_after_hook_returns) {
  Blocker blocker;
  ThreadPoolExecutor pool(
      {.corePoolSize = 1, .afterExecute = [&](const std::exception_ptr& /*failure*/) { blocker.hold(); }});
  pool.execute(returning(1));
  blocker.waitStarted();
  BOOST_CHECK(pool.activeCount() == 1 && pool.completedTaskCount() == 0);
  blocker.release();
  settle();
  BOOST_CHECK(pool.activeCount() == 0 && pool.completedTaskCount() == 1);
}

TEST_CASE(caller_run_task_meets_neither_hooks_nor_counts) {
  Log log;
  Blocker blocker;
  auto options = hooked(log);
  options.workQueue = WorkQueue::handoff();
  options.rejectionPolicy = RejectionPolicy::callerRuns();
  ThreadPoolExecutor pool(options);
  pool.execute(blocker.job());
  blocker.waitStarted();
  pool.execute(log.note("caller"));
  blocker.release();
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "before caller after:ok");
  BOOST_CHECK(pool.completedTaskCount() == 1 && pool.taskCount() == 1);
}

TEST_EACH_FORM(terminated_hook_runs_once_and_before_anyone_sees_termination) {
  Blocker hook(OnStop::Stay);
  Gate shutDown;
  ThreadPoolExecutor pool({.corePoolSize = 1, .terminated = hook.job()});
  pool.execute([&] { shutDown.wait(); });
  pool.shutdown();
  shutDown.open();
  hook.waitStarted();
  Background waiter([&] { waitOn(form, pool.whenTerminated()); });
  BOOST_CHECK(waiter.isBlocked());
  BOOST_CHECK(pool.isTerminating() && !pool.isTerminated());
  hook.release();
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  pool.shutdownNow();
  pool.close();
  BOOST_CHECK_EQUAL(hook.started(), 1);
}

TEST_CASE(terminated_hook_of_an_unused_pool_runs_inside_shutdown) {
  std::thread::id ranOn;
  ThreadPoolExecutor pool({.terminated = [&] { ranOn = currentThread(); }});
  pool.shutdown();
  BOOST_CHECK(ranOn == currentThread());
  BOOST_CHECK(pool.isTerminated());
}

TEST_CASE(pool_terminates_although_the_hook_throws) {
  Log log;
  auto options = reportingTo(log);
  options.terminated = failing("hook");
  ThreadPoolExecutor pool(options);
  pool.execute(returning(1));
  pool.close();
  BOOST_CHECK(pool.isTerminated());
  BOOST_CHECK_EQUAL(log.text(), "hook");
}

}  // namespace
}  // namespace coexec::test
