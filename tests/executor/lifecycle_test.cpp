#include "support/support.hpp"

namespace coexec::test {
namespace {

std::string phaseOf(const ThreadPoolExecutor& pool) {
  return std::string(pool.isShutdown() ? "shut down" : "running") +
         (pool.isTerminating() ? ", terminating" : "") + (pool.isTerminated() ? ", terminated" : "");
}

TEST_EACH_QUEUE_AND_FORM(All, pool_moves_only_forward) {
  BusyPool busy(queue);
  BOOST_CHECK_EQUAL(phaseOf(busy.pool), "running");
  busy.pool.shutdown();
  BOOST_CHECK_EQUAL(phaseOf(busy.pool), "shut down, terminating");
  Background waiter([&] { waitOn(form, busy.pool.whenTerminated()); });
  BOOST_CHECK(waiter.isBlocked());
  busy.blocker.release();
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  BOOST_CHECK_EQUAL(phaseOf(busy.pool), "shut down, terminated");

  busy.pool.shutdown();
  BOOST_CHECK(busy.pool.shutdownNow().empty());
  busy.pool.resize(2, 2);
  BOOST_CHECK(!busy.pool.prestartCoreThread());
  CHECK_OUTCOME(busy.pool.execute(returning(1)), "rejected");
  BOOST_CHECK_EQUAL(phaseOf(busy.pool), "shut down, terminated");
  BOOST_CHECK_EQUAL(busy.pool.poolSize(), 0U);
}

TEST_EACH_QUEUE_AND_FORM(Storing, shutdown_finishes_accepted_work_and_rejects_even_its_own_tasks) {
  BusyPool busy(queue);
  auto queued = busy.pool.submit(returning(7));
  auto resubmits = busy.pool.submit([&] { busy.pool.execute(returning(1)); });
  busy.pool.shutdown();
  CHECK_OUTCOME(busy.pool.submit(returning(1)), "rejected");
  busy.blocker.release();
  BOOST_CHECK_EQUAL(waitOn(form, busy.running), Blocker::kResult);
  BOOST_CHECK_EQUAL(waitOn(form, queued), 7);
  CHECK_OUTCOME(waitOn(form, resubmits), "failed(rejected)");
}

TEST_EACH_QUEUE_AND_FORM(All, shutdown_dismisses_idle_workers_at_once) {
  ThreadPoolExecutor pool(poolOptions(3, 3, makeQueue(queue)));
  pool.setKeepAliveTime(kNever);
  pool.prestartAllCoreThreads();
  settle();
  pool.shutdown();
  waitOn(form, pool.whenTerminated());
  BOOST_CHECK_EQUAL(pool.poolSize(), 0U);
}

TEST_EACH_QUEUE_AND_FORM(Storing, shutdown_now_hands_back_the_queue_in_order_to_be_run_by_hand) {
  Log log;
  BusyPool busy(queue);
  busy.pool.execute(log.note("a"));
  auto second = busy.pool.submit(log.note("b"));
  busy.pool.execute(log.note("c"));
  auto tasks = busy.pool.shutdownNow();
  CHECK_OUTCOME(busy.pool.execute(log.note("late")), "rejected");
  waitOn(form, busy.pool.whenTerminated());
  BOOST_CHECK_EQUAL(tasks.size(), 3U);
  BOOST_CHECK(!second.isDone() && log.size() == 0);
  for (auto& task : tasks) task.run();
  BOOST_CHECK_EQUAL(log.text(), "a b c");
  CHECK_OUTCOME(waitOn(form, second), "ok");
}

TEST_EACH_QUEUE_AND_FORM(Storing, tasks_handed_back_are_cancelled_when_dropped) {
  BusyPool busy(queue);
  auto callable = busy.pool.submit(returning(1));
  auto coroutine = busy.pool.submit(returningTask(1));
  Background waiter([&] { waitOn(form, callable); });
  auto tasks = busy.pool.shutdownNow();
  BOOST_CHECK(waiter.isBlocked());
  tasks.clear();
  BOOST_CHECK_EQUAL(waiter.outcome(), "cancelled");
  CHECK_OUTCOME(waitOn(form, coroutine), "cancelled");
}

TEST_EACH_FORM(tasks_handed_back_can_move_to_another_executor_after_the_first_is_gone) {
  std::optional<BusyPool> busy(std::in_place);
  auto cancelled = busy->pool.submit(returning(1));
  auto coroutine = busy->pool.submit([]() -> Task<Executor*> {
    co_await sleepFor(1ms);
    co_return &this_task::executor();
  });
  cancelled.cancel();
  auto tasks = busy->pool.shutdownNow();
  busy.reset();
  auto successor = fixedThreadPool(1);
  for (auto& task : tasks) successor.execute(std::move(task));
  BOOST_CHECK(waitOn(form, coroutine) == &successor);
  CHECK_OUTCOME(waitOn(form, cancelled), "cancelled");
}

TEST_EACH_FORM(shutdown_now_stops_a_running_task_whose_future_says_how_it_ended) {
  BusyPool obeys;
  obeys.pool.shutdownNow();
  CHECK_OUTCOME(waitOn(form, obeys.running), "failed(interrupted)");

  BusyPool ignores(Queue::Bounded, 1, OnStop::Stay);
  ignores.pool.shutdownNow();
  ignores.blocker.waitStopped();
  CHECK_OUTCOME(waitAtMost(form, ignores.pool.whenTerminated(), 5ms), "timeout");
  BOOST_CHECK_EQUAL(phaseOf(ignores.pool), "shut down, terminating");
  ignores.blocker.release();
  BOOST_CHECK_EQUAL(waitOn(form, ignores.running), Blocker::kResult);
}

TEST_EACH_QUEUE(Storing, shutdown_now_escalates_a_draining_pool) {
  BusyPool busy(queue);
  busy.pool.execute(returning(1));
  busy.pool.shutdown();
  busy.pool.shutdown();
  BOOST_CHECK_EQUAL(busy.pool.shutdownNow().size(), 1U);
  BOOST_CHECK_EQUAL(busy.pool.shutdownNow().size(), 0U);
  CHECK_OUTCOME(busy.running.get(), "failed(interrupted)");
}

TEST_EACH_QUEUE(All, task_already_given_to_a_worker_runs_stopped_and_shutdown_does_not_soften_that) {
  Gate stopping;
  auto options = poolOptions(1, 1, makeQueue(queue));
  options.threadFactory = ThreadFactory({.onStart = [&] { stopping.wait(); }});
  ThreadPoolExecutor pool(options);
  auto future =
      pool.submit([] { return this_task::stopRequested() && this_task::stopToken().stop_requested(); });
  BOOST_CHECK(pool.shutdownNow().empty());
  pool.shutdown();
  stopping.open();
  BOOST_CHECK(future.get());
}

TEST_CASE(await_termination_reports_by_its_result_and_begins_no_shutdown) {
  BusyPool busy;
  const auto start = SteadyClock::now();
  BOOST_CHECK(!busy.pool.awaitTermination(10ms));
  BOOST_CHECK(SteadyClock::now() - start >= 10ms);
  BOOST_CHECK_EQUAL(phaseOf(busy.pool), "running");
  busy.pool.shutdown();
  busy.blocker.release();
  BOOST_CHECK(busy.pool.awaitTermination(kNever));
  BOOST_CHECK(busy.pool.awaitTermination(0s));
}

TEST_EACH_QUEUE(Storing, draining_pool_starts_a_worker_only_for_queued_work) {
  BusyPool busy(queue);
  auto queued = busy.pool.submit(returning(7));
  busy.pool.shutdown();
  busy.pool.resize(3, 3);
  BOOST_CHECK_EQUAL(queued.get(), 7);
  BOOST_CHECK(!busy.pool.prestartCoreThread());
  BOOST_CHECK_EQUAL(busy.pool.largestPoolSize(), 2U);
}

TEST_CASE(stopping_pool_starts_no_worker) {
  BusyPool busy(Queue::Bounded, 1, OnStop::Stay);
  busy.pool.shutdownNow();
  busy.pool.resize(3, 3);
  BOOST_CHECK_EQUAL(busy.pool.prestartAllCoreThreads(), 0U);
  BOOST_CHECK_EQUAL(busy.pool.largestPoolSize(), 1U);
}

TEST_EACH_QUEUE_AND_FORM(All, shutdown_lets_a_suspended_coroutine_and_its_children_finish) {
  Pending pending;
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  std::string ownSubmission;
  auto future = pool.submit([&]() -> Task<int> {
    const int value = co_await awaiting(pending.future);
    co_await sleepFor(1ms);
    ownSubmission = outcomeOf([&] { pool.execute(returning(1)); });
    co_return value;
  });
  settle();
  pool.shutdown();
  Background waiter([&] { waitOn(form, pool.whenTerminated()); });
  BOOST_CHECK(waiter.isBlocked());
  pending.promise.setValue(7);
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  BOOST_CHECK_EQUAL(future.resultNow(), 7);
  BOOST_CHECK_EQUAL(ownSubmission, "rejected");
}

TEST_EACH_QUEUE_AND_FORM(All, shutdown_now_lets_a_suspended_coroutine_unwind) {
  Log log;
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  auto future = pool.submit(sleepUntilStopped(log));
  settle();
  BOOST_CHECK(pool.shutdownNow().empty());
  waitOn(form, pool.whenTerminated());
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped");
  CHECK_OUTCOME(waitOn(form, future), "failed(interrupted)");
}

TEST_CASE(shutdown_now_waits_for_shielded_clean_up) {
  Pending cleanUp;
  auto pool = fixedThreadPool(1);
  auto future = pool.submit([&]() -> Task<int> { co_return co_await shield(awaiting(cleanUp.future)); });
  pool.shutdownNow();
  settle();
  BOOST_CHECK(!pool.isTerminated());
  cleanUp.promise.setValue(7);
  BOOST_CHECK_EQUAL(future.get(), 7);
}

TEST_EACH_QUEUE(Storing, destructor_finishes_queued_and_suspended_work) {
  Log log;
  {
    ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
    pool.execute([&]() -> Task<> {
      co_await sleepFor(10ms);
      log.add("ran");
    });
    for (int task = 0; task < 50; ++task) pool.execute(log.note("ran"));
  }
  BOOST_CHECK_EQUAL(log.size(), 51U);
}

// Destroys a busy pool, after calling `beforeDestruction`.
void checkDestructorStopsWork(ThreadFactory factory, void (*beforeDestruction)()) {
  Blocker blocker(OnStop::Linger);
  Future<int> queued;
  outcomeOf([&] {
    ThreadPoolExecutor pool({.corePoolSize = 1, .threadFactory = std::move(factory)});
    pool.execute(blocker.job());
    queued = pool.submit(returning(1));
    beforeDestruction();
  });
  BOOST_CHECK(blocker.stopped() == 1 && blocker.running() == 0);
  BOOST_CHECK(queued.isCancelled());
}

TEST_CASE(destructor_stops_the_work_of_daemon_threads) {
  checkDestructorStopsWork(ThreadFactory({.daemon = true}), [] {});
}

TEST_CASE(destructor_stops_work_while_an_exception_unwinds) {
  checkDestructorStopsWork(ThreadFactory({.daemon = false}), [] { throw Boom(); });
}

TEST_EACH_FORM(task_may_drop_the_last_owner_of_its_pool) {
  Log log;
  Gate onlyOwner;
  auto pool = std::make_shared<ThreadPoolExecutor>(
      ThreadPoolExecutor::Options{.corePoolSize = 1, .terminated = log.note("terminated")});
  Future<void> owner = pool->submit([pool, &onlyOwner] { onlyOwner.wait(); });
  auto queued = pool->submit(log.note("queued"));
  pool.reset();
  onlyOwner.open();
  CHECK_OUTCOME(waitOn(form, owner), "ok");
  CHECK_OUTCOME(waitOn(form, queued), "ok");
  log.waitForEntries(2);
  BOOST_CHECK_EQUAL(log.text(), "queued terminated");
}

// The stop callback keeps its thread inside shutdownNow until the executor is destroyed.
void destroyDuringShutdownNow(std::unique_ptr<ExecutorService> executor) {
  Gate stopRequested;
  Gate destroyed;
  Promise<std::stop_token> token;
  Future<std::stop_token> futureToken = token.future();
  executor->execute([&] {
    token.setValue(this_task::stopToken());
    stopRequested.wait();
  });
  const std::stop_callback callback(futureToken.get(), [&] {
    stopRequested.open();
    destroyed.wait();
  });
  std::size_t withdrawnCount = 1;
  std::thread thread([&, running = executor.get()] { withdrawnCount = running->shutdownNow().size(); });
  executor->whenTerminated().get();
  executor.reset();
  destroyed.open();
  thread.join();
  BOOST_CHECK_EQUAL(withdrawnCount, 0U);
}

TEST_CASE(terminated_executor_may_be_destroyed_before_shutdown_now_returns) {
  destroyDuringShutdownNow(std::make_unique<ThreadPoolExecutor>());
  destroyDuringShutdownNow(std::make_unique<IoExecutor>(1));
}

}  // namespace
}  // namespace coexec::test
