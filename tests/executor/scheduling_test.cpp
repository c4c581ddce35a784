// When scheduled tasks run, exactly, in virtual time; then what a pool's queue and lifecycle do to them.
#include <limits>

#include "support/jitter.hpp"
#include "support/support.hpp"

namespace coexec::test {
namespace {

using Action = std::function<void()>;

// A SerialExecutor keeps its parent's time, so each of these must hold for it too.
enum class Route { Direct, Serial };
constexpr std::array kRoutes{"manual", "serial"};

#define TEST_IN_VIRTUAL_TIME(name) TEST_VARIANTS(name, false, Route, kRoutes)

struct Calendar : Timeline {
  explicit Calendar(Route route)
      : target(route == Route::Direct ? static_cast<Executor&>(executor) : serial) {}
  ~Calendar() { executor.runUntilIdle(); }

  ScheduledFuture<void> schedule(const char* entry, Duration delay) {
    return target.schedule(marking(entry), delay);
  }

  std::string after(Duration duration) {
    executor.advance(duration);
    return log.text();
  }

  SerialExecutor serial{executor};
  Executor& target;
};

TEST_IN_VIRTUAL_TIME(task_runs_when_its_delay_has_passed_and_not_a_moment_before) {
  Calendar calendar(kind);
  calendar.schedule("a", std::chrono::duration<double>(0.25));
  BOOST_CHECK_EQUAL(calendar.after(250ms - 1ns), "");
  BOOST_CHECK_EQUAL(calendar.after(1ns), "a@250");
}

TEST_IN_VIRTUAL_TIME(earliest_runs_first_and_ties_run_in_submission_order) {
  Calendar calendar(kind);
  calendar.schedule("e", 5h);
  for (const char* entry : {"b", "c", "d"}) calendar.schedule(entry, 20ms);
  calendar.schedule("a", 10ms);
  BOOST_CHECK_EQUAL(calendar.after(6h), "a@10 b@20 c@20 d@20 e@18000000");
}

TEST_IN_VIRTUAL_TIME(negative_delay_means_now_and_does_not_jump_ahead) {
  Calendar calendar(kind);
  calendar.schedule("a", 0s);
  calendar.schedule("b", -1h);
  calendar.schedule("c", std::chrono::hours::min());
  BOOST_CHECK_EQUAL(calendar.log.text(), "");
  BOOST_CHECK_EQUAL(calendar.after(0s), "a@0 b@0 c@0");
}

TEST_IN_VIRTUAL_TIME(huge_delay_or_period_neither_wraps_round_nor_holds_others_up) {
  Calendar calendar(kind);
  const auto never = calendar.schedule("never", std::chrono::hours::max());
  calendar.schedule("never", std::chrono::duration<double>(std::numeric_limits<double>::infinity()));
  calendar.target.scheduleAtFixedRate(calendar.marking("rate"), 1ms, std::chrono::hours::max());
  calendar.target.scheduleWithFixedDelay(calendar.marking("delay"), 2ms, std::chrono::hours::max());
  calendar.schedule("soon", 3ms);
  BOOST_CHECK_EQUAL(calendar.after(24h * 365), "rate@1 delay@2 soon@3");
  BOOST_CHECK(never.getDelay() > 24h * 365);
}

// Marks the start of each run. The first takes 350 ms, and the rest 10 ms.
auto slowAtFirst(Timeline& timeline) {
  return [&timeline] {
    timeline.mark("run");
    return returningAfter(timeline.log.size() == 1 ? 350ms : 10ms, 0);
  };
}

TEST_IN_VIRTUAL_TIME(fixed_rate_skips_nothing_and_catches_up_back_to_back) {
  Calendar calendar(kind);
  calendar.target.scheduleAtFixedRate(slowAtFirst(calendar), 0ms, 100ms);
  BOOST_CHECK_EQUAL(calendar.after(550ms), "run@0 run@350 run@360 run@370 run@400 run@500");
}

TEST_IN_VIRTUAL_TIME(fixed_delay_counts_from_the_end_of_each_run) {
  Calendar calendar(kind);
  calendar.target.scheduleWithFixedDelay(slowAtFirst(calendar), 0ms, 100ms);
  BOOST_CHECK_EQUAL(calendar.after(600ms), "run@0 run@450 run@560");
}

TEST_IN_VIRTUAL_TIME(negative_initial_delay_leaves_nothing_to_catch_up) {
  Calendar calendar(kind);
  calendar.target.scheduleAtFixedRate(calendar.marking("run"), -1s, 100ms);
  BOOST_CHECK_EQUAL(calendar.after(150ms), "run@0 run@100");
}

TEST_IN_VIRTUAL_TIME(periodic_future_stays_pending_until_it_is_cancelled) {
  Calendar calendar(kind);
  auto periodic = calendar.target.scheduleAtFixedRate(calendar.marking("run"), 5ms, 10ms);
  BOOST_CHECK_EQUAL(calendar.after(20ms), "run@5 run@15");
  BOOST_CHECK(periodic.state() == FutureState::Running);
  BOOST_CHECK(periodic.cancel(false));
  BOOST_CHECK_EQUAL(calendar.after(1s), "run@5 run@15");
  CHECK_OUTCOME(periodic.get(), "cancelled");
}

TEST_IN_VIRTUAL_TIME(periodic_task_may_cancel_itself) {
  Calendar calendar(kind);
  ScheduledFuture<void> periodic;
  Action work = [&] {
    calendar.mark("run");
    if (calendar.log.size() == 2) periodic.cancel(true);
  };
  periodic = calendar.target.scheduleWithFixedDelay(std::move(work), 0ms, 10ms);
  BOOST_CHECK_EQUAL(calendar.after(1s), "run@0 run@10");
  BOOST_CHECK(periodic.isCancelled());
}

TEST_IN_VIRTUAL_TIME(failure_of_a_periodic_coroutine_is_reported_once_when_it_happens) {
  Calendar calendar(kind);
  auto periodic = calendar.target.scheduleAtFixedRate([] { return failingAfter(5ms); }, 10ms, 10ms);
  calendar.after(15ms);
  BOOST_CHECK_EQUAL(calendar.reports.text(), "boom");
  BOOST_CHECK(periodic.state() == FutureState::Failed);
  periodic = {};
  calendar.after(1s);
  BOOST_CHECK_EQUAL(calendar.reports.text(), "boom");
}

TEST_IN_VIRTUAL_TIME(future_tells_the_time_left_and_compares_by_it) {
  Calendar calendar(kind);
  const auto once = calendar.schedule("once", 30ms);
  const auto periodic = calendar.target.scheduleAtFixedRate(calendar.marking("run"), 10ms, 100ms);
  BOOST_CHECK(once.getDelay() == 30ms);
  BOOST_CHECK(periodic < once);
  calendar.after(50ms);
  BOOST_CHECK(once.getDelay() == -20ms);
  BOOST_CHECK(periodic.getDelay() == 60ms);
  BOOST_CHECK(once < periodic);
}

TEST_CASE(empty_scheduled_future_has_no_delay_and_one_that_outlives_its_executor_has) {
  ScheduledFuture<void> future;
  CHECK_OUTCOME(future.getDelay(), "logic_error");
  future = fixedThreadPool(1).schedule(Action([] {}), kNever);
  BOOST_CHECK(future.getDelay() > 30min);
}

TEST_IN_VIRTUAL_TIME(cancel_frees_the_callable_at_once) {
  const auto captured = std::make_shared<int>();
  Calendar calendar(kind);
  auto once = calendar.target.schedule(Action([captured] {}), 1s);
  auto periodic = calendar.target.scheduleAtFixedRate(Action([captured] {}), 0s, 1s);
  calendar.after(1ms);
  BOOST_CHECK_EQUAL(captured.use_count(), 3);
  once.cancel(false);
  periodic.cancel(false);
  BOOST_CHECK_EQUAL(captured.use_count(), 1);
}

TEST_CASE(task_due_sooner_cuts_short_a_pools_wait_even_with_no_core_workers) {
  for (const std::size_t core : {0, 1}) {
    ThreadPoolExecutor pool(poolOptions(core, 1));
    const auto distant = pool.schedule(returning(1), kNever);
    settle();
    BOOST_CHECK_EQUAL(pool.schedule(returning(2), 1ms).get(), 2);
    BOOST_CHECK(!distant.isDone());
  }
}

TEST_CASE(tasks_that_fall_due_behind_a_busy_worker_run_earliest_first) {
  Log log;
  BusyPool busy;
  std::vector<std::pair<ScheduledFuture<int>, std::string>> tasks;
  for (const char* delay : {"7", "1", "4", "9", "2", "6"}) {
    tasks.emplace_back(busy.pool.schedule(log.note(delay), std::stoi(delay) * 1ms), delay);
  }
  sleepFor(20ms).get();
  busy.blocker.release();
  log.waitForEntries(tasks.size());
  // The calls took time too, so the futures say what the order is.
  std::ranges::sort(tasks, [](const auto& left, const auto& right) { return left.first < right.first; });
  Log expected;
  for (const auto& task : tasks) expected.add(task.second);
  BOOST_CHECK_EQUAL(log.text(), expected.text());
}

TEST_CASE(tasks_from_different_threads_that_fall_due_together_run_earliest_first) {
  auto pool = fixedThreadPool(1);
  for (int round = 0; round < 20;) {
    std::atomic<int> started = 0;
    const auto due = SteadyClock::now() + 10ms;
    const auto scheduleFromNewThread = [&](SteadyClock::time_point time) {
      ScheduledFuture<int> position;
      std::jthread([&] {
        position = pool.schedule([&] { return started++; }, time - SteadyClock::now());
      }).join();
      return position;
    };
    auto first = scheduleFromNewThread(due + round * 2us);
    auto second = scheduleFromNewThread(due);
    // The order is promised only for tasks that were both waiting before either was due.
    const bool bothWaited = SteadyClock::now() < due;
    const bool firstRanFirst = first.get() < second.get();
    if (!bothWaited) continue;
    BOOST_CHECK_EQUAL(firstRanFirst, first <= second);
    ++round;
  }
}

TEST_CASE(cached_pool_adds_a_worker_for_a_due_task_or_a_woken_coroutine_when_the_others_are_busy) {
  auto pool = cachedThreadPool();
  BOOST_CHECK_EQUAL(pool.submit([&] { return pool.schedule(returning(7), 1ms).get(); }).get(), 7);

  Pending pending;
  auto other = cachedThreadPool();
  auto woken = other.submit(awaiting(pending.future));
  settle();
  const auto wakeAndBlock = [&] {
    pending.promise.setValue(8);
    return woken.get(kNever);
  };
  BOOST_CHECK_EQUAL(other.submit(wakeAndBlock).get(), 8);
}

TEST_EACH_QUEUE(Refusing, scheduled_task_takes_no_place_in_the_queue_and_is_neither_rejected_nor_evicted) {
  FullPool full(queue, RejectionPolicy::discardOldest());
  auto scheduled = full.pool.schedule(returning(7), 1ms);
  waitUntil([&] { return scheduled.getDelay() < -5ms; });
  settle();
  BOOST_CHECK_EQUAL(full.pool.rejectedCount(), 0U);
  for (int newcomer = 0; newcomer < 3; ++newcomer) full.pool.submit(returning(1));
  full.blocker.release();
  BOOST_CHECK_EQUAL(scheduled.get(), 7);
}

TEST_CASE(only_worker_can_await_a_task_that_it_schedules_which_does_not_run_early) {
  auto pool = fixedThreadPool(1);
  const auto start = SteadyClock::now();
  auto waiter = submitWaiter(Form::AwaitOnPool, pool, [&] { return pool.schedule(this_task::now, 5ms); });
  BOOST_CHECK(waiter.get() - start >= 5ms);
}

TEST_CASE(each_periodic_run_passes_the_hooks_and_counts_as_a_completed_task) {
  Log log;
  Log reports;
  auto options = reportingTo(reports);
  options.afterExecute = log.failures();
  ThreadPoolExecutor pool(options);
  int runs = 0;
  Action work = [&] {
    if (++runs == 3) throw Boom();
  };
  const auto periodic = pool.scheduleAtFixedRate(std::move(work), 0s, 1ms);
  periodic.whenDone().get();
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "ok ok boom");
  BOOST_CHECK_EQUAL(pool.completedTaskCount(), 3U);
}

TEST_CASE(shutdown_lets_one_shot_tasks_run_and_cancels_periodic_ones) {
  auto pool = fixedThreadPool(1);
  auto once = pool.schedule(returning(7), 10ms);
  auto periodic = pool.scheduleAtFixedRate(Action([] {}), kNever, kNever);
  pool.shutdown();
  BOOST_CHECK(periodic.isCancelled());
  pool.whenTerminated().get();
  BOOST_CHECK_EQUAL(once.resultNow(), 7);
}

TEST_CASE(shutdown_ends_a_periodic_task_after_its_current_run_without_stopping_it) {
  Blocker blocker;
  auto pool = fixedThreadPool(1);
  auto periodic = pool.scheduleAtFixedRate(Action(blocker.job()), 0s, 1us);
  blocker.waitStarted();
  pool.shutdown();
  settle();
  blocker.release();
  pool.whenTerminated().get();
  BOOST_CHECK(periodic.isCancelled());
  BOOST_CHECK_EQUAL(blocker.started(), 1);
  BOOST_CHECK_EQUAL(blocker.stopped(), 0);
}

TEST_CASE(timer_holds_up_termination_only_until_it_is_cancelled) {
  auto pool = fixedThreadPool(1);
  auto distant = pool.schedule(returning(1), kNever);
  pool.shutdown();
  BOOST_CHECK(!pool.awaitTermination(2ms));
  distant.cancel(false);
  CHECK_OUTCOME(pool.whenTerminated().get(), "ok");
}

TEST_CASE(close_runs_a_task_that_is_already_due) {
  BusyPool busy;
  auto due = busy.pool.schedule(returning(7), 0s);
  auto distant = busy.pool.schedule(returning(8), kNever);
  Background closer([&] { busy.pool.close(); });
  CHECK_OUTCOME(distant.get(), "cancelled");
  busy.blocker.release();
  BOOST_CHECK_EQUAL(due.get(), 7);
}

TEST_CASE(shutdown_now_hands_back_scheduled_tasks_due_or_not_and_none_of_them_runs) {
  Log log;
  BusyPool busy;
  std::array futures{busy.pool.schedule(Action(log.note("due")), 0s),
                     busy.pool.schedule(Action(log.note("distant")), kNever),
                     busy.pool.scheduleAtFixedRate(Action(log.note("periodic")), kNever, kNever)};
  auto handedBack = busy.pool.shutdownNow();
  busy.pool.whenTerminated().get();
  BOOST_CHECK_EQUAL(handedBack.size(), 3U);
  for (const auto& future : futures) BOOST_CHECK(!future.isDone());
  handedBack.clear();
  for (const auto& future : futures) BOOST_CHECK(future.isCancelled());
  BOOST_CHECK_EQUAL(log.text(), "");
}

TEST_CASE(shutdown_now_stops_a_periodic_run_which_ends_cancelled_unless_it_throws) {
  for (const OnStop onStop : {OnStop::Stay, OnStop::Leave}) {
    Blocker blocker(onStop);
    auto pool = fixedThreadPool(1);
    auto periodic = pool.scheduleAtFixedRate(Action(blocker.job()), 0s, 1us);
    blocker.waitStarted();
    BOOST_CHECK(pool.shutdownNow().empty());
    blocker.waitStopped();
    blocker.release();
    CHECK_OUTCOME(periodic.get(), onStop == OnStop::Stay ? "cancelled" : "failed(interrupted)");
  }
}

TEST_CASE(every_task_that_races_its_timer_a_cancel_and_a_shutdown_ends_once) {
  Jitter jitter;
  for (int round = 0; round < rounds(3'000); ++round) {
    std::atomic<int> runs = 0;
    auto pool = fixedThreadPool(2);
    std::jthread closer([&, seed = round + 1] {
      Jitter(seed).pause(500us);
      seed % 2 == 0 ? pool.close() : static_cast<void>(pool.shutdownNow());
    });
    std::vector<ScheduledFuture<void>> futures;
    const std::string outcome = outcomeOf([&] {
      for (int task = 0; task < 10; ++task) {
        futures.push_back(pool.schedule(Action([&] { ++runs; }), task * 10us));
        futures.push_back(pool.scheduleAtFixedRate(Action([] {}), 0s, 50us));
        jitter.pause();
        if (task % 2 == 0) futures.back().cancel(true);
      }
    });
    closer.join();
    pool.close();
    BOOST_REQUIRE(outcome == "ok" || outcome == "rejected");
    BOOST_REQUIRE(std::ranges::all_of(futures, [](const auto& future) { return future.isDone(); }));
    BOOST_REQUIRE_EQUAL(
        std::ranges::count_if(futures, [](const auto& future) { return !future.isCancelled(); }), runs);
  }
}

TEST_CASE(due_task_runs_on_a_cached_pool_however_many_resumed_tasks_are_blocked) {
  Event opened;
  std::atomic<std::size_t> resumed = 0;
  const std::size_t blockers = availableCpus() + 2;
  auto pool = cachedThreadPool();
  for (std::size_t count = 0; count < blockers; ++count) {
    pool.execute([&]() -> Task<> {
      co_await sleepFor(1ms);
      ++resumed;
      opened.wait().get();
    });
  }
  waitUntil([&] { return resumed == blockers; });
  CHECK_OUTCOME(pool.schedule([&] { opened.set(); }, 1ms).get(), "ok");
}

TEST_CASE(running_a_scheduled_task_that_shutdown_now_gave_back_cancels_it) {
  ThreadPoolExecutor pool;
  const auto later = pool.schedule(returning(1), kNever);
  pool.shutdownNow().at(0).run();
  BOOST_CHECK(later.isCancelled());
}

TEST_CASE(periodic_callable_that_throws_before_it_has_made_its_task_ends_the_schedule) {
  Timeline timeline;
  int calls = 0;
  auto future = timeline.executor.scheduleAtFixedRate(
      [&]() -> Task<> {
        ++calls;
        throw Boom();
      },
      1ms, 1ms);
  timeline.executor.advance(5ms);
  BOOST_CHECK_EQUAL(calls, 1);
  CHECK_OUTCOME(future.get(), "failed(boom)");
}

}  // namespace
}  // namespace coexec::test
