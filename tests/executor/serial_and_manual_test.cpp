// The two executors that have no threads of their own.
#include "support/support.hpp"

namespace coexec::test {
namespace {

using Action = std::function<void()>;

// Logs `name` twice, with a suspension in between.
Task<int> twoTurns(Log& log, const char* name) {
  log.add(name);
  co_await yield();
  log.add(name);
  co_return 0;
}

TEST_CASE(serial_executor_runs_tasks_in_order_on_a_pool_of_many_workers) {
  constexpr int kTasks = rounds(50'000);
  int next = 0;
  auto pool = fixedThreadPool(4);
  SerialExecutor serial(pool);
  for (int task = 0; task < kTasks; ++task) {
    serial.execute([&, task] { next += next == task ? 1 : 0; });
  }
  serial.close();
  BOOST_CHECK_EQUAL(next, kTasks);
}

TEST_CASE(nothing_on_a_serial_executor_overlaps_not_even_children_timers_and_loops) {
  std::atomic<int> inside = 0;
  std::atomic<int> overlaps = 0;
  int turns = 0;
  const auto takeTurn = [&](int /*index*/ = 0) {
    if (++inside > 1) ++overlaps;
    ++turns;
    std::this_thread::yield();
    --inside;
  };
  const auto child = [&]() -> Task<> {
    takeTurn();
    co_await sleepFor(10us);
    takeTurn();
  };
  const auto parent = [&]() -> Task<> {
    co_await whenAll(child(), child());
    co_await parallelFor(this_task::executor(), 0, 4, takeTurn);
    co_await this_task::executor().schedule(child(), 10us);
  };
  auto pool = fixedThreadPool(4);
  SerialExecutor serial(pool);
  std::vector<Future<void>> parents;
  while (parents.size() < 100) parents.push_back(serial.submit(parent()));
  for (auto& future : parents) future.get();
  BOOST_CHECK_EQUAL(overlaps, 0);
  BOOST_CHECK_EQUAL(turns, 1000);
}

TEST_CASE(coroutine_gives_up_its_serial_turn_at_each_suspension) {
  Timeline timeline;
  SerialExecutor serial(timeline.executor);
  serial.submit(twoTurns(timeline.log, "a"));
  serial.submit(twoTurns(timeline.log, "b"));
  BOOST_CHECK_EQUAL(timeline.log.text(), "");
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(timeline.log.text(), "a b a b");
}

TEST_CASE(coroutine_that_awaits_a_later_serial_task_does_not_let_it_jump_the_queue) {
  Timeline timeline;
  SerialExecutor serial(timeline.executor);
  const auto waiter = [&]() -> Task<int> { co_return co_await serial.submit(timeline.log.note("awaited")); };
  auto future = serial.submit(waiter());
  serial.submit(timeline.log.note("earlier"));
  timeline.executor.runUntilIdle();
  BOOST_CHECK(future.isDone());
  BOOST_CHECK_EQUAL(timeline.log.text(), "earlier awaited");
}

TEST_CASE(two_serial_executors_on_one_pool_run_side_by_side) {
  Blocker blocker;
  auto pool = fixedThreadPool(2);
  SerialExecutor held(pool);
  SerialExecutor free(pool);
  held.submit(blocker.job());
  auto behind = held.submit(returning(1));
  blocker.waitStarted();
  BOOST_CHECK_EQUAL(free.submit(returning(2)).get(), 2);
  BOOST_CHECK(!behind.isDone());
  blocker.release();
}

TEST_EACH_QUEUE(Refusing, serial_turns_are_not_rejected_by_a_full_parent) {
  FullPool full(queue);
  SerialExecutor serial(full.pool);
  auto future = serial.submit(returning(7));
  full.blocker.release();
  BOOST_CHECK_EQUAL(future.get(), 7);
  BOOST_CHECK_EQUAL(full.pool.rejectedCount(), 0U);
}

TEST_CASE(busy_serial_executor_does_not_starve_its_parents_other_work) {
  bool otherRan = false;
  BusyPool busy;
  SerialExecutor serial(busy.pool);
  const auto spin = [&]() -> Task<> {
    while (!otherRan) co_await yield();
  };
  auto spinner = serial.submit(spin());
  busy.pool.execute(Action([&] { otherRan = true; }));
  busy.blocker.release();
  CHECK_OUTCOME(spinner.get(), "ok");
}

TEST_CASE(serial_work_accepted_before_its_parent_shuts_down_still_finishes) {
  BusyPool busy;
  SerialExecutor serial(busy.pool);
  auto future = serial.submit(returningAfter(2ms, 7));
  busy.pool.shutdown();
  busy.blocker.release();
  BOOST_CHECK_EQUAL(future.get(), 7);
}

TEST_CASE(serial_executor_over_a_terminated_parent_leaves_no_waiter_hanging) {
  auto pool = fixedThreadPool(1);
  SerialExecutor serial(pool);
  pool.close();
  const std::string outcome = outcomeOf([&] { serial.submit(returningAfter(kNever, 7)).get(); });
  BOOST_CHECK_MESSAGE(outcome == "rejected" || outcome == "cancelled" || outcome == "failed(interrupted)",
                      outcome);
}

TEST_CASE(shutdown_now_on_the_parent_stops_serial_tasks) {
  Log log;
  auto pool = fixedThreadPool(1);
  SerialExecutor serial(pool);
  auto sleeper = serial.submit(sleepUntilStopped(log));
  log.waitForEntries(1);
  pool.shutdownNow();
  CHECK_OUTCOME(sleeper.get(), "failed(interrupted)");
}

TEST_CASE(shutdown_of_the_parent_cancels_periodic_serial_tasks_and_close_cancels_those_not_yet_due) {
  auto pool = fixedThreadPool(1);
  SerialExecutor serial(pool);
  const auto periodic = serial.scheduleAtFixedRate(Action([] {}), kNever, kNever);
  const auto once = serial.schedule(returning(1), kNever);
  pool.shutdown();
  BOOST_CHECK(periodic.isCancelled());
  BOOST_CHECK(!once.isDone());
  pool.close();
  BOOST_CHECK(once.isCancelled());
}

TEST_CASE(shutdown_now_on_the_parent_ends_the_scheduled_tasks_of_nested_serial_executors) {
  Log log;
  auto pool = fixedThreadPool(1);
  SerialExecutor outer(pool);
  SerialExecutor inner(outer);
  const auto periodic = outer.scheduleAtFixedRate(Action(log.note("ran")), 0s, 1ms);
  const auto once = inner.schedule(returning(1), kNever);
  log.waitForEntries(1);
  pool.shutdownNow();
  pool.whenTerminated().get();
  BOOST_CHECK(periodic.isCancelled());
  BOOST_CHECK(once.isCancelled());
}

TEST_CASE(serial_executors_nest_and_closing_one_leaves_its_parent_open) {
  auto pool = fixedThreadPool(2);
  SerialExecutor outer(pool);
  Future<int> future;
  {
    SerialExecutor inner(outer);
    future = inner.submit(returningAfter(1ms, 7));
  }
  BOOST_CHECK_EQUAL(future.resultNow(), 7);
  BOOST_CHECK_EQUAL(outer.submit(returning(8)).get(), 8);
}

TEST_CASE(only_worker_of_the_parent_can_close_a_serial_executor_that_is_idle) {
  auto pool = fixedThreadPool(1);
  const auto useAndClose = [&]() -> Task<int> {
    SerialExecutor serial(pool);
    co_return co_await serial.submit(returning(7));
  };
  BOOST_CHECK_EQUAL(pool.submit(useAndClose()).get(), 7);
}

TEST_CASE(manual_executor_runs_nothing_until_told_and_then_everything_ready_in_order) {
  Log log;
  ManualExecutor manual;
  manual.submit(twoTurns(log, "a"));
  manual.execute(Action([&, caller = currentThread()] {
    log.add(currentThread() == caller ? "here" : "elsewhere");
    manual.submit(log.note("nested"));
  }));
  auto sleeper = manual.submit(returningAfter(1ns, 0));
  settle();
  BOOST_CHECK_EQUAL(log.text(), "");
  const auto before = manual.now();
  manual.runUntilIdle();
  BOOST_CHECK_EQUAL(log.text(), "a here a nested");
  BOOST_CHECK(manual.now() == before);
  BOOST_CHECK(!sleeper.isDone());
}

TEST_CASE(manual_clock_starts_at_the_real_time_and_moves_only_forward_by_what_it_is_told) {
  const auto before = SteadyClock::now();
  ManualExecutor manual;
  const auto start = manual.now();
  BOOST_CHECK(before <= start && start <= SteadyClock::now());
  manual.advance(24h);
  manual.advance(-1h);
  BOOST_CHECK(manual.now() == start + 24h);
  auto seen = manual.submit(this_task::now);
  manual.advance(1h);
  BOOST_CHECK(seen.resultNow() == start + 24h);
}

TEST_CASE(advance_runs_each_timer_at_its_due_time_newly_armed_ones_too) {
  Timeline timeline;
  const auto backOff = [&]() -> Task<int> {
    for (auto pause = 10ms; pause <= 80ms; pause *= 2) {
      co_await sleepFor(pause);
      timeline.mark("retry");
    }
    co_return 0;
  };
  timeline.start(backOff());
  timeline.start(asTask(sleepUntil(timeline.executor.now() + 20ms)));
  timeline.start(asTask(withDeadline(sleepFor(kNever), timeline.executor.now() + 40ms)));
  timeline.executor.advance(70ms);
  BOOST_CHECK_EQUAL(timeline.log.text(), "retry@10 0@20 retry@30 timeout@40 retry@70");
}

TEST_CASE(advancing_for_ever_runs_every_timer_and_does_not_wrap_the_clock) {
  Timeline timeline;
  timeline.start(returningAfter(1h, 7));
  timeline.executor.advance(std::chrono::hours::max());
  timeline.executor.advance(1h);
  BOOST_CHECK_EQUAL(timeline.log.text(), "7@3600000");
  BOOST_CHECK(timeline.executor.now() >= timeline.origin + 1h);
}

TEST_CASE(time_limits_on_futures_and_batches_follow_the_manual_clock) {
  Pending never;
  Timeline timeline;
  timeline.start(asTask(withTimeout(never.future, 10s)));
  std::vector<Task<int>> tasks;
  tasks.push_back(returningAfter(kNever, 1));
  timeline.play(asTask(timeline.executor.invokeAny(std::move(tasks), 20s)));
  BOOST_CHECK_EQUAL(timeline.log.text(), "timeout@10000 timeout@20000");
  BOOST_CHECK(never.promise.setValue(1));
}

TEST_CASE(blocking_wait_uses_real_time_even_on_a_manual_executor) {
  Pending never;
  Timeline timeline;
  const auto blocking = [&]() -> Task<int> {
    sleepFor(2ms).get();
    co_return never.future.get(2ms);
  };
  const auto start = SteadyClock::now();
  timeline.start(blocking());
  BOOST_CHECK(SteadyClock::now() - start >= 4ms);
  BOOST_CHECK_EQUAL(timeline.log.text(), "timeout@0");
  CHECK_OUTCOME(timeline.executor.submit(returning(1)).get(1ms), "timeout");
  BOOST_CHECK(never.promise.setValue(1));
}

TEST_CASE(coroutine_woken_by_another_thread_waits_for_the_manual_executor_to_be_run) {
  Pending pending;
  Timeline timeline;
  timeline.start(awaiting(pending.future));
  std::jthread([&] { pending.promise.setValue(7); }).join();
  settle();
  BOOST_CHECK_EQUAL(timeline.log.text(), "");
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(timeline.log.text(), "7@0");
}

TEST_CASE(running_a_manual_executor_from_its_own_task_is_a_misuse) {
  ManualExecutor manual;
  auto running = manual.submit(Action([&] { manual.runUntilIdle(); }));
  auto advancing = manual.submit(Action([&] { manual.advance(1s); }));
  manual.runUntilIdle();
  CHECK_OUTCOME(running.get(), "failed(logic_error)");
  CHECK_OUTCOME(advancing.get(), "failed(logic_error)");
}

TEST_CASE(closing_a_manual_executor_runs_what_is_left_and_moves_the_clock_as_needed) {
  Timeline timeline;
  timeline.start(returningAfter(1h, 7));
  timeline.executor.execute(timeline.marking("queued"));
  timeline.executor.close();
  BOOST_CHECK_EQUAL(timeline.log.text(), "queued@0 7@3600000");
}

TEST_CASE(destroying_a_manual_executor_cancels_unstarted_tasks_and_unwinds_the_others) {
  Log log;
  std::vector<Future<int>> futures;
  {
    ManualExecutor manual;
    futures.push_back(manual.submit(lingerWhenStopped(log)));
    manual.runUntilIdle();
    futures.push_back(manual.submit(log.note("queued")));
    futures.push_back(manual.schedule(log.note("due"), 0s));
    futures.push_back(manual.schedule(log.note("scheduled"), 1ms));
  }
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped");
  CHECK_OUTCOME(futures.front().get(), "failed(interrupted)");
  for (std::size_t index = 1; index < futures.size(); ++index) BOOST_CHECK(futures[index].isCancelled());
}

TEST_CASE(destroying_a_manual_executor_waits_for_clean_up_that_another_thread_finishes) {
  Log log;
  Pending pending;
  const auto cleanUp = [&]() -> Task<> {
    co_await shield(pending.future);
    log.add("cleaned");
  };
  Background owner([&] {
    ManualExecutor executor;
    executor.execute(cleanUp());
    executor.runUntilIdle();
  });
  BOOST_CHECK(owner.isBlocked());
  pending.promise.setValue(1);
  BOOST_CHECK_EQUAL(owner.outcome(), "ok");
  BOOST_CHECK_EQUAL(log.text(), "cleaned");
}

TEST_CASE(batch_on_a_manual_executor_is_run_by_its_owner_and_not_by_the_waiter) {
  Timeline timeline;
  const auto batch = [&]() -> Task<int> {
    auto all = timeline.executor.invokeAll(Jobs(2, returning(1)));
    const auto futures = co_await std::move(all);
    auto any = timeline.executor.invokeAny(Jobs(2, returning(2)));
    const int winner = co_await std::move(any);
    co_return futures[1].resultNow() + winner;
  };
  BOOST_CHECK_EQUAL(timeline.play(batch()), "3@0");
}

}  // namespace
}  // namespace coexec::test
