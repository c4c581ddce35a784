#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_FORM(outcome_within_the_limit_passes_through) {
  auto pool = fixedThreadPool(1);
  BOOST_CHECK_EQUAL(waitOn(form, withTimeout(returningTask(1), kNever)), 1);
  BOOST_CHECK_EQUAL(waitOn(form, withTimeout(pool.submit(returning(2)), kNever)), 2);
  BOOST_CHECK_EQUAL(waitOn(form, withDeadline(returningTask(3), SteadyClock::now() + kNever)), 3);
  CHECK_OUTCOME(waitOn(form, withTimeout(failingTask(), kNever)), "boom");
  CHECK_OUTCOME(waitOn(form, withTimeout(pool.submit(failing()), kNever)), "failed(boom)");
  CHECK_OUTCOME(waitOn(form, withTimeout(sleepFor(1ms), kNever)), "ok");
}

TEST_EACH_FORM(timeout_unwinds_a_task_no_sooner_than_its_limit) {
  Log log;
  const auto start = SteadyClock::now();
  CHECK_OUTCOME(waitOn(form, withTimeout(sleepUntilStopped(log), 10ms)), "timeout");
  BOOST_CHECK(SteadyClock::now() - start >= 10ms);
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped");
}

TEST_EACH_FORM(deadline_ends_a_wait_no_sooner_than_its_time_point) {
  Pending pending;
  const auto due = SteadyClock::now() + 10ms;
  CHECK_OUTCOME(waitOn(form, withDeadline(pending.future, due)), "timeout");
  BOOST_CHECK(SteadyClock::now() >= due);
  BOOST_CHECK(!pending.future.isDone());
}

TEST_EACH_FORM(timeout_reaches_a_blocking_wait_inside_the_task) {
  const auto blocking = []() -> Task<> {
    sleepFor(kNever).get();
    co_return;
  };
  CHECK_OUTCOME(waitAtMost(form, blocking(), 1ms), "timeout");
}

TEST_EACH_FORM(timeout_does_not_stop_the_task_that_set_it) {
  Log log;
  const auto carryOn = [&]() -> Task<bool> {
    try {
      co_await withTimeout(sleepUntilStopped(log), 1ms);
    } catch (const TimeoutException&) {
      log.add("caught");
    }
    co_await sleepFor(1ms);
    co_return this_task::stopRequested();
  };
  BOOST_CHECK(!waitOn(form, carryOn()));
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped caught");
}

TEST_EACH_FORM(shorter_of_two_nested_limits_applies) {
  Log log;
  CHECK_OUTCOME(waitAtMost(form, withTimeout(sleepFor(kNever), kNever), 1ms), "timeout");
  CHECK_OUTCOME(waitAtMost(form, withTimeout(sleepFor(kNever), 1ms), kNever), "timeout");
  CHECK_OUTCOME(waitAtMost(form, withTimeout(sleepUntilStopped(log), kNever), 1ms), "timeout");
  CHECK_OUTCOME(waitAtMost(form, withTimeout(sleepUntilStopped(log), 1ms), kNever), "timeout");
}

TEST_EACH_FORM(outer_limit_is_an_interruption_to_the_inner_wait) {
  Log log;
  const auto inner = [&]() -> Task<> {
    try {
      co_await withTimeout(sleepFor(kNever), kNever);
    } catch (...) {
      log.add(describe(std::current_exception()));
      throw;
    }
  };
  CHECK_OUTCOME(waitAtMost(form, inner(), 1ms), "timeout");
  BOOST_CHECK_EQUAL(log.text(), "interrupted");
}

TEST_EACH_FORM(stop_request_is_not_mistaken_for_a_timeout) {
  Log log;
  Background waiter([&] { waitAtMost(form, sleepUntilStopped(log), kNever); });
  BOOST_CHECK_EQUAL(waiter.interruptedOutcome(), "interrupted");
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped");
}

TEST_EACH_FORM(zero_limit_delivers_whatever_is_ready) {
  auto pool = fixedThreadPool(1);
  BOOST_CHECK_EQUAL(waitAtMost(form, returningTask(7), 0s), 7);
  BOOST_CHECK_EQUAL(waitAtMost(form, pool.submitWhenRoom(returning(7)), 0s).get(), 7);
  pool.close();
  CHECK_OUTCOME(waitAtMost(form, pool.whenTerminated(), 0s), "ok");
}

// So many sleeps end at once that their worker is left to fire its own timers.
TEST_CASE(time_limit_fires_although_the_worker_that_armed_it_never_finishes_its_turn) {
  auto pool = fixedThreadPool(1);
  const auto nap = [](Clock::time_point until) -> Task<> { co_await sleepUntil(until); };
  const auto spin = []() -> Task<> {
    while (!this_task::stopRequested()) std::this_thread::yield();
    co_await yield();
  };
  const auto run = [&]() -> Task<> {
    const Clock::time_point until = Clock::now() + 20ms;
    std::vector<Task<>> naps;
    while (naps.size() < 200) naps.push_back(nap(until));
    auto limited = withDeadline(spin(), until + 50us);
    auto all = whenAll(std::move(naps));
    co_await whenAll(std::move(all), std::move(limited));
  };
  CHECK_OUTCOME(pool.submit(run()).get(), "failed(timeout)");
}

TEST_CASE(stop_callbacks_of_time_limits_never_run_on_a_worker_that_is_ending_sleeps) {
  std::atomic<int> onWorker = 0;
  std::atomic<int> called = 0;
  auto pool = fixedThreadPool(1);
  const std::thread::id worker = pool.submit(currentThread).get();
  const auto watch = [&]() -> Task<> {
    const std::stop_token token = this_task::stopToken();
    std::atomic<bool> isWatching = false;  // A limit that has run out already calls it at once.
    const std::stop_callback callback(token, [&] {
      ++called;
      onWorker += isWatching && currentThread() == worker ? 1 : 0;
    });
    isWatching = true;
    while (!token.stop_requested()) co_await shield(sleepFor(200us));
  };
  const auto limit = [&](int seed) -> Task<> {
    co_await withTimeout(watch(), std::chrono::microseconds(20'000 + 100 * seed));
  };
  std::vector<Task<>> tasks;
  while (tasks.size() < 300) tasks.push_back(limit(static_cast<int>(tasks.size())));
  for (auto& future : pool.invokeAll(std::move(tasks)).get()) future.get();
  BOOST_CHECK_GT(called, 0);
  BOOST_CHECK_EQUAL(onWorker, 0);
}

}  // namespace
}  // namespace coexec::test
