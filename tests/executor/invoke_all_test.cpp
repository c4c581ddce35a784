#include <list>

#include "support/support.hpp"

namespace coexec::test {
namespace {

std::string outcomesOf(std::vector<Future<int>> futures) {
  Log log;
  for (auto& future : futures) {
    if (future.state() == FutureState::Success) {
      log.add(std::to_string(future.resultNow()));
    } else {
      log.add(outcomeOf([&] { future.get(0s); }));
    }
  }
  return log.text();
}

TEST_EACH_QUEUE_AND_FORM(Storing, failure_shows_only_in_its_own_future) {
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  const Jobs jobs{returning(1), failing(), returning(3), returning(4)};
  BOOST_CHECK_EQUAL(outcomesOf(waitOn(form, pool.invokeAll(jobs))), "1 failed(boom) 3 4");
}

TEST_EACH_QUEUE_AND_FORM(Storing, tasks_are_submitted_in_input_order) {
  Log log;
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  waitOn(form, pool.invokeAll(std::list{log.note("a"), log.note("b"), log.note("c")}));
  BOOST_CHECK_EQUAL(log.text(), "a b c");
}

TEST_EACH_FORM(waits_for_every_task_and_returns_them_in_input_order) {
  HoldingExecutor executor;
  std::string outcomes;
  Background caller([&] {
    outcomes = outcomesOf(waitOn(form, executor.invokeAll(Jobs{returning(1), returning(2), returning(3)})));
  });
  executor.take(2).run();
  executor.take(1);
  BOOST_CHECK(caller.isBlocked());
  executor.take(0).run();
  BOOST_CHECK_EQUAL(caller.outcome(), "ok");
  BOOST_CHECK_EQUAL(outcomes, "1 cancelled 3");
}

TEST_EACH_FORM(batch_grows_the_pool_as_single_submissions_would) {
  for (const Queue kind : {Queue::Bounded, Queue::Linked, Queue::Custom, Queue::Handoff}) {
    Blocker blocker;
    ThreadPoolExecutor pool(poolOptions(2, 4, makeQueue(kind, 2)));
    Background caller([&] { waitOn(form, pool.invokeAll(Jobs(4 + pool.queueCapacity(), blocker.job()))); });
    blocker.waitStarted(4);
    blocker.release();
    BOOST_CHECK_EQUAL(caller.outcome(), "ok");
  }
}

TEST_EACH_FORM(separate_work_items_give_a_tuple_of_futures) {
  auto pool = fixedThreadPool(2);
  auto task = returningTask(3);
  auto [number, text, nothing, coroutine] = waitOn(
      form,
      pool.invokeAll(returning(1), [] { return std::string("two"); }, [] { throw Boom(); }, std::move(task)));
  BOOST_CHECK_EQUAL(number.resultNow(), 1);
  BOOST_CHECK_EQUAL(text.resultNow(), "two");
  BOOST_CHECK_EQUAL(describe(nothing.exceptionNow()), "boom");
  BOOST_CHECK_EQUAL(coroutine.resultNow(), 3);
}

TEST_EACH_FORM(named_range_is_copied_and_a_temporary_one_is_moved_from) {
  auto pool = fixedThreadPool(1);
  Jobs jobs{returning(1)};
  auto batch = pool.invokeAll(jobs);
  BOOST_CHECK(jobs.at(0) != nullptr);
  jobs.clear();
  const auto copied = outcomesOf(waitOn(form, std::move(batch)));
  BOOST_CHECK_EQUAL(copied, "1");

  std::vector<Task<int>> tasks;
  tasks.push_back(returningTask(1));
  tasks.push_back(failingTask());
  const auto moved = outcomesOf(waitOn(form, pool.invokeAll(std::move(tasks))));
  BOOST_CHECK_EQUAL(moved, "1 failed(boom)");
}

TEST_EACH_FORM(nothing_starts_until_it_is_waited_on_not_even_the_clock) {
  HoldingExecutor executor;
  auto batch = executor.invokeAll(Jobs{returning(1)}, 10ms);
  std::this_thread::sleep_for(15ms);
  BOOST_CHECK_EQUAL(executor.received(), 0U);
  const auto start = SteadyClock::now();
  const auto outcomes = outcomesOf(waitOn(form, std::move(batch)));
  BOOST_CHECK_EQUAL(outcomes, "cancelled");
  BOOST_CHECK(SteadyClock::now() - start >= 10ms);
}

TEST_EACH_FORM(empty_input_gives_an_empty_list_even_after_shutdown) {
  auto pool = fixedThreadPool(1);
  pool.shutdown();
  BOOST_CHECK(waitOn(form, pool.invokeAll(Jobs())).empty());
  BOOST_CHECK(waitOn(form, pool.invokeAll(Jobs(), kNever)).empty());
}

TEST_EACH_QUEUE_AND_FORM(Storing, interruption_cancels_the_batch_and_waits_for_its_bodies) {
  Blocker blocker(OnStop::Stay);
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  Background caller([&] { waitOn(form, pool.invokeAll(Jobs(4, blocker.job()))); });
  blocker.waitStarted(2);
  caller.interrupt();
  blocker.waitStopped(2);
  BOOST_CHECK(caller.isBlocked());
  blocker.release();
  BOOST_CHECK_EQUAL(caller.outcome(), "interrupted");
  pool.close();
  BOOST_CHECK_EQUAL(blocker.started(), 2);
}

TEST_EACH_QUEUE_AND_FORM(Refusing, rejection_cancels_the_batch_and_submits_no_more) {
  Blocker blocker(OnStop::Linger);
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue, 1)));
  pool.setRejectionPolicy([&](Runnable task, ThreadPoolExecutor& self) {
    blocker.waitStarted();
    RejectionPolicy::abort()(std::move(task), self);
  });
  CHECK_OUTCOME(waitOn(form, pool.invokeAll(Jobs(5, blocker.job()))), "rejected");
  BOOST_CHECK(blocker.stopped() >= 1 && blocker.running() == 0);
  BOOST_CHECK_EQUAL(pool.rejectedCount(), 1U);
}

TEST_EACH_FORM(at_the_deadline_finished_tasks_keep_their_outcomes_and_the_rest_are_cancelled) {
  int submitted = 0;
  std::vector<Runnable> unstarted;
  ScriptedExecutor everyOther([&](Runnable task) {
    if (submitted++ % 2 == 0) {
      unstarted.push_back(std::move(task));
    } else {
      task.run();
    }
  });
  const Jobs jobs{returning(1), returning(2), returning(3)};
  const auto outcomes = outcomesOf(waitOn(form, everyOther.invokeAll(jobs, 30ms)));
  // The second is submitted unless this thread was held up for the whole of the limit.
  BOOST_CHECK_EQUAL(outcomes, submitted > 1 ? "cancelled 2 cancelled" : "cancelled cancelled cancelled");
  unstarted.clear();
}

TEST_EACH_QUEUE_AND_FORM(Storing, deadline_stops_running_bodies_and_waits_for_them) {
  Blocker blocker(OnStop::Linger);
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  const auto outcomes = outcomesOf(waitOn(form, pool.invokeAll(Jobs(3, blocker.job()), 10ms)));
  BOOST_CHECK_EQUAL(outcomes, "cancelled cancelled cancelled");
  BOOST_CHECK_EQUAL(blocker.running(), 0);
}

TEST_EACH_FORM(abandoning_stragglers_returns_while_they_still_run) {
  Blocker blocker(OnStop::Stay);
  auto pool = fixedThreadPool(1);
  ScriptedExecutor startsAtOnce([&](Runnable task) {
    pool.execute(std::move(task));
    blocker.waitStarted();
  });
  auto futures = waitOn(form, startsAtOnce.invokeAll(Jobs{blocker.job()}, 1ms, Stragglers::Abandon));
  BOOST_CHECK(futures.at(0).isCancelled());
  blocker.waitStopped();
  BOOST_CHECK_EQUAL(blocker.running(), 1);
  blocker.release();
  futures.at(0).whenExited().get();
}

TEST_EACH_FORM(zero_limit_submits_nothing_and_any_positive_limit_submits_the_first) {
  HoldingExecutor executor;
  BOOST_CHECK_EQUAL(outcomesOf(waitOn(form, executor.invokeAll(Jobs(2, returning(1)), 0s))),
                    "cancelled cancelled");
  BOOST_CHECK_EQUAL(executor.received(), 0U);
  waitOn(form, executor.invokeAll(Jobs(2, returning(1)), 1ns));
  BOOST_CHECK_GE(executor.received(), 1U);
}

TEST_EACH_FORM(caller_run_task_outlasts_the_limit_and_uses_it_up) {
  FullPool full(Queue::Bounded, RejectionPolicy::callerRuns());
  const auto slow = [] {
    std::this_thread::sleep_for(10ms);
    return 7;
  };
  BOOST_CHECK_EQUAL(outcomesOf(waitOn(form, full.pool.invokeAll(Jobs{slow, returning(8)}, 5ms))),
                    "7 cancelled");
}

TEST_EACH_FORM(outer_time_limit_throws_and_keeps_no_results) {
  BusyPool busy;
  CHECK_OUTCOME(waitAtMost(form, busy.pool.invokeAll(Jobs{returning(1)}), 1ms), "timeout");
}

TEST_EACH_QUEUE_AND_FORM(Refusing, dropped_tasks_come_back_cancelled) {
  FullPool full(queue, RejectionPolicy::discard());
  BOOST_CHECK_EQUAL(outcomesOf(waitOn(form, full.pool.invokeAll(Jobs(2, returning(1))))),
                    "cancelled cancelled");
}

TEST_EACH_QUEUE_AND_FORM(Storing, tasks_dropped_by_shutdown_now_come_back_cancelled) {
  BusyPool busy(queue);
  std::string outcomes;
  Background caller([&] { outcomes = outcomesOf(waitOn(form, busy.pool.invokeAll(Jobs(2, returning(1))))); });
  settle();
  busy.pool.shutdownNow();
  BOOST_CHECK_EQUAL(caller.outcome(), "ok");
  BOOST_CHECK_EQUAL(outcomes, "cancelled cancelled");
}

}  // namespace
}  // namespace coexec::test
