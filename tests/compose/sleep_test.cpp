#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_FORM(sleep_for_lasts_at_least_its_duration) {
  const auto start = SteadyClock::now();
  waitOn(form, sleepFor(10ms));
  BOOST_CHECK(SteadyClock::now() - start >= 10ms);
}

TEST_EACH_FORM(sleep_until_ends_no_sooner_than_its_time_point) {
  const auto due = SteadyClock::now() + 10ms;
  waitOn(form, sleepUntil(due));
  BOOST_CHECK(SteadyClock::now() >= due);
}

TEST_CASE(clock_of_a_task_is_the_steady_clock) {
  auto pool = fixedThreadPool(1);
  const auto before = SteadyClock::now();
  const auto during = pool.submit([] { return this_task::now(); }).get();
  BOOST_CHECK(before <= during && during <= SteadyClock::now());
}

TEST_CASE(sleeping_coroutines_hold_no_worker_and_do_not_delay_an_earlier_timer) {
  Log log;
  auto pool = fixedThreadPool(1);
  for (int index = 0; index < 100; ++index) pool.execute(sleepUntilStopped(log));
  log.waitForEntries(100);
  settle();
  CHECK_OUTCOME(submitWaiter(Form::AwaitOnPool, pool, [] { return sleepFor(1ms); }).get(), "ok");
  BOOST_CHECK_EQUAL(log.size(), 100U);
  pool.shutdownNow();
}

TEST_CASE(none_of_many_sleepers_wakes_early) {
  std::atomic<int> onTime = 0;
  const auto sleeper = [&](SteadyClock::time_point due) -> Task<> {
    co_await sleepUntil(due);
    if (SteadyClock::now() >= due) ++onTime;
  };
  auto pool = fixedThreadPool(2);
  for (int index = 0; index < 1000; ++index)
    pool.execute(sleeper(SteadyClock::now() + index * 7919 % 100 * 1ms));
  pool.close();
  BOOST_CHECK_EQUAL(onTime, 1000);
}

TEST_EACH_FORM(yield_returns_when_nothing_else_is_waiting) { CHECK_OUTCOME(waitOn(form, yield()), "ok"); }

TEST_EACH_QUEUE(Storing, yield_lets_a_queued_task_run) {
  bool queuedTaskRan = false;
  BusyPool busy(queue);
  auto yielder = busy.pool.submit([&]() -> Task<> {
    while (!queuedTaskRan) co_await yield();
  });
  busy.pool.execute([&] { queuedTaskRan = true; });
  busy.blocker.release();
  CHECK_OUTCOME(yielder.get(), "ok");
}

TEST_CASE(crowd_of_sleeps_on_busy_workers_all_end_and_none_early) {
  std::atomic<int> early = 0;
  const auto naps = [&](int seed) -> Task<> {
    for (int round = 0; round < 20; ++round) {
      const Clock::time_point until = Clock::now() + std::chrono::microseconds(seed * 617 % 1000);
      co_await sleepUntil(until);
      early += Clock::now() < until ? 1 : 0;
    }
  };
  std::vector<Task<>> sleepers(rounds(10'000));
  for (int seed = 0; Task<>& sleeper : sleepers) sleeper = naps(seed++);
  for (auto& future : fixedThreadPool(2).invokeAll(std::move(sleepers)).get()) future.get();
  BOOST_CHECK_EQUAL(early, 0);
}

}  // namespace
}  // namespace coexec::test
