// A pool's task waits for something of the same pool.
#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_QUEUE_AND_FORM(Storing, only_worker_can_wait_for_a_task_that_it_submits) {
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  const auto coroutine = []() -> Task<int> {
    co_await sleepFor(1ms);
    co_return 8;
  };
  BOOST_CHECK_EQUAL(submitWaiter(form, pool, [&] { return pool.submit(returning(7)); }).get(), 7);
  BOOST_CHECK_EQUAL(submitWaiter(form, pool, [&] { return pool.submit(coroutine); }).get(), 8);
  CHECK_OUTCOME(submitWaiter(form, pool, [&] { return pool.submit(failing()); }).get(), "failed(boom)");
}

TEST_EACH_QUEUE_AND_FORM(Storing, only_worker_can_wait_for_a_named_task_deep_in_the_queue_which_runs_once) {
  Log log;
  Future<int> awaited;
  BusyPool busy(queue);
  auto waiter = submitWaiter(form, busy.pool, [&]() -> Future<int>& { return awaited; });
  busy.pool.execute(returning(1));
  awaited = busy.pool.submit(log.note("ran"));
  busy.drain();
  CHECK_OUTCOME(waiter.get(), "ok");
  BOOST_CHECK_EQUAL(log.text(), "ran");
  BOOST_CHECK_EQUAL(busy.pool.completedTaskCount(), 4U);
}

TEST_EACH_QUEUE_AND_FORM(Storing, only_worker_can_wait_for_a_batch) {
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  const Jobs values{returning(1), returning(2)};
  const Jobs race{failing(), returning(7), returning(8)};
  BOOST_CHECK_EQUAL(submitWaiter(form, pool, [&] { return pool.invokeAll(values); }).get().at(1).resultNow(),
                    2);
  BOOST_CHECK_EQUAL(submitWaiter(form, pool, [&] { return pool.invokeAny(race); }).get(), 7);
}

int fibonacci(Executor& pool, int n) {
  if (n < 2) return n;
  auto left = pool.submit(fibonacci, std::ref(pool), n - 1);
  return fibonacci(pool, n - 2) + left.get();
}

TEST_EACH_QUEUE(Storing, recursive_blocking_waits_finish_on_a_small_pool) {
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue, 5000)));
  BOOST_CHECK_EQUAL(pool.submit(fibonacci, std::ref(pool), 15).get(), 610);
}

TEST_EACH_QUEUE(Storing, blocked_worker_never_runs_an_unrelated_task) {
  Log log;
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  const auto slowChild = [&]() -> Task<> {
    co_await sleepFor(1ms);
    log.add("child");
  };
  const auto parent = [&] {
    pool.execute(log.note("unrelated"));
    pool.submit(log.note("child")).get();
    pool.submit(slowChild).get();
    static_cast<void>(pool.invokeAll(Jobs{log.note("child")}).get());
    static_cast<void>(pool.invokeAny(Jobs{log.note("child")}).get());
    log.add("parent");
  };
  pool.submit(parent).get();
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "child child child child parent unrelated");
}

TEST_EACH_QUEUE(Storing, await_does_not_jump_the_queue) {
  Log log;
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  const auto submitTwo = [&] {
    pool.execute(log.note("earlier"));
    return pool.submit(log.note("awaited"));
  };
  submitWaiter(Form::AwaitOnPool, pool, submitTwo).get();
  BOOST_CHECK_EQUAL(log.text(), "earlier awaited");
}

TEST_CASE(timed_wait_does_not_run_the_task) {
  auto pool = fixedThreadPool(1);
  CHECK_OUTCOME(pool.submit([&] { return pool.submit(returning(1)).get(1ms); }).get(), "failed(timeout)");
}

TEST_EACH_FORM(worker_does_not_run_another_pools_task) {
  BusyPool other;
  auto pool = fixedThreadPool(1);
  auto waiter = submitWaiter(form, pool, [&] { return other.pool.submit(returning(7)); });
  settle();
  BOOST_CHECK(!waiter.isDone());
  other.blocker.release();
  BOOST_CHECK_EQUAL(waiter.get(), 7);
}

TEST_EACH_FORM(cancelling_the_awaited_task_does_not_stop_the_task_that_runs_it) {
  Blocker blocker;
  Future<int> child;
  auto pool = fixedThreadPool(1);
  auto parent = pool.submit([&]() -> Task<bool> {
    child = pool.submit(blocker.job());
    if (form == Form::AwaitOnPool) {
      co_await child.whenDone();
    } else {
      waitOn(form, child.whenDone());
    }
    co_return this_task::stopRequested();
  });
  blocker.waitStarted();
  child.cancel(true);
  BOOST_CHECK(!parent.get());
}

TEST_CASE(worker_finishes_a_watched_task_before_it_notices_its_own_stop_request) {
  Blocker blocker;
  Future<int> child;
  bool noticed = false;
  auto pool = fixedThreadPool(1);
  auto parent = pool.submit([&] {
    child = pool.submit(blocker.job());
    outcomeOf([&] { child.get(); });
    noticed = this_task::stopRequested();
  });
  blocker.waitStarted();
  parent.cancel(true);
  settle();
  BOOST_CHECK_EQUAL(blocker.stopped(), 0);
  blocker.release();
  parent.whenExited().get();
  BOOST_CHECK_EQUAL(child.get(), Blocker::kResult);
  BOOST_CHECK(noticed);
}

TEST_EACH_FORM(shutdown_now_reaches_a_task_that_its_waiter_is_running) {
  Blocker blocker;
  auto pool = fixedThreadPool(1);
  auto parent = submitWaiter(form, pool, [&] { return pool.submit(blocker.job()); });
  blocker.waitStarted();
  pool.shutdownNow();
  parent.whenExited().get();
  BOOST_CHECK_EQUAL(blocker.stopped(), 1);
  BOOST_CHECK(parent.exceptionNow() != nullptr);
}

TEST_EACH_FORM(task_that_waits_for_itself_is_told_so) {
  Future<int> self;
  BusyPool busy;
  self = submitWaiter(form, busy.pool, [&]() -> Future<int>& { return self; });
  auto exit = std::make_unique<Future<void>>();
  *exit = submitWaiter(form, busy.pool, [&] { return exit->whenExited(); });
  busy.blocker.release();
  CHECK_OUTCOME(self.get(), "failed(deadlock)");
  CHECK_OUTCOME(exit->get(), "failed(deadlock)");
}

TEST_EACH_FORM(task_that_waits_for_one_beneath_it_on_the_stack_is_told_so) {
  Future<int> outer;
  BusyPool busy;
  outer = busy.pool.submit(
      [&] { return submitWaiter(form, busy.pool, [&]() -> Future<int>& { return outer; }).get(); });
  busy.blocker.release();
  CHECK_OUTCOME(outer.get(), "failed(deadlock)");
}

TEST_EACH_FORM(task_that_waits_for_its_own_pool_to_terminate_is_told_so) {
  auto pool = fixedThreadPool(1);
  CHECK_OUTCOME(submitWaiter(form, pool, [&] { return pool.whenTerminated(); }).get(), "failed(deadlock)");
}

TEST_CASE(task_that_calls_await_termination_on_its_own_pool_is_told_so) {
  auto pool = fixedThreadPool(1);
  CHECK_OUTCOME(pool.submit([&] { return pool.awaitTermination(kNever); }).get(), "failed(deadlock)");
}

TEST_CASE(task_that_closes_its_own_pool_shuts_it_down_without_waiting) {
  auto pool = fixedThreadPool(1);
  CHECK_OUTCOME(pool.submit([&] { pool.close(); }).get(), "ok");
  BOOST_CHECK(pool.isShutdown());
}

}  // namespace
}  // namespace coexec::test
