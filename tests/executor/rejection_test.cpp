#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_QUEUE(Refusing, policy_gets_the_task_and_the_pool_on_the_submitters_thread) {
  Log log;
  FullPool full(queue);
  full.pool.setRejectionPolicy([&, submitter = currentThread()](Runnable task, ThreadPoolExecutor& pool) {
    BOOST_REQUIRE(currentThread() == submitter);
    BOOST_CHECK(&pool == &full.pool);
    // These would hang if a lock of the pool's were held.
    pool.setKeepAliveTime(1s);
    pool.shutdown();
    task.run();
  });
  full.pool.execute(log.note("full"));
  full.pool.execute(log.note("shut-down"));
  BOOST_CHECK_EQUAL(log.text(), "full shut-down");
  BOOST_CHECK_EQUAL(full.pool.rejectedCount(), 2U);
}

TEST_CASE(policys_exception_reaches_the_submitter_and_it_may_replace_itself) {
  FullPool full(Queue::Bounded);
  full.pool.setRejectionPolicy([message = std::string(50, 'x')](Runnable /*task*/, ThreadPoolExecutor& pool) {
    pool.setRejectionPolicy(RejectionPolicy::abort());
    throw Boom(message.c_str());
  });
  CHECK_OUTCOME(full.pool.submit(returning(1)), std::string(50, 'x'));
  CHECK_OUTCOME(full.pool.submit(returning(1)), "rejected");
}

TEST_EACH_FORM(policy_may_pass_the_task_to_another_executor) {
  auto overflow = fixedThreadPool(1);
  FullPool full(Queue::Bounded,
                [&](Runnable task, ThreadPoolExecutor& /*pool*/) { overflow.execute(std::move(task)); });
  BOOST_CHECK(waitOn(form, full.pool.submit([] { return &this_task::executor(); })) == &overflow);
}

TEST_EACH_QUEUE(Refusing, abort_is_the_default_and_the_task_never_runs) {
  Log log;
  BusyPool busy(queue, 1);
  if (queue != Queue::Handoff) busy.pool.execute(returning(1));
  CHECK_OUTCOME(busy.pool.execute(log.note("ran")), "rejected");
  CHECK_OUTCOME(busy.pool.submit(log.note("ran")), "rejected");
  busy.drain();
  BOOST_CHECK_EQUAL(log.text(), "");
}

TEST_EACH_QUEUE_AND_FORM(Refusing, caller_runs_finishes_the_task_inside_the_submission) {
  FullPool full(queue, RejectionPolicy::callerRuns());
  auto callable = full.pool.submit(currentThread);
  auto coroutine = full.pool.submit([]() -> Task<std::thread::id> {
    co_await sleepFor(1ms);
    co_return currentThread();
  });
  BOOST_CHECK(callable.isDone() && coroutine.isDone());
  BOOST_CHECK(waitOn(form, callable) == currentThread());
  BOOST_CHECK(waitOn(form, coroutine) == currentThread());
}

TEST_EACH_FORM(caller_runs_throws_a_plain_tasks_failure_and_keeps_a_futures) {
  FullPool full(Queue::Bounded, RejectionPolicy::callerRuns());
  CHECK_OUTCOME(full.pool.execute(failing()), "boom");
  CHECK_OUTCOME(full.pool.execute(failingTask()), "boom");
  CHECK_OUTCOME(waitOn(form, full.pool.submit(failing())), "failed(boom)");
}

TEST_EACH_QUEUE_AND_FORM(Refusing, discarded_task_cancels_its_future) {
  Log log;
  FullPool full(queue, RejectionPolicy::discard());
  full.pool.execute(log.note("ran"));
  CHECK_OUTCOME(waitOn(form, full.pool.submit(log.note("ran"))), "cancelled");
  full.drain();
  BOOST_CHECK_EQUAL(log.text(), "");
}

TEST_EACH_QUEUE_AND_FORM(Limited, discard_oldest_cancels_the_front_of_the_queue) {
  Log log;
  BusyPool busy(queue, 2);
  busy.pool.setRejectionPolicy(RejectionPolicy::discardOldest());
  auto oldest = busy.pool.submit(log.note("a"));
  Background waiter([&] { waitOn(form, oldest); });
  busy.pool.execute(log.note("b"));
  busy.pool.execute(log.note("c"));
  BOOST_CHECK_EQUAL(waiter.outcome(), "cancelled");
  busy.drain();
  BOOST_CHECK_EQUAL(log.text(), "b c");
}

TEST_EACH_QUEUE(Limited, discard_oldest_evicts_as_many_as_it_takes) {
  Log log;
  BusyPool busy(queue, 4);
  busy.pool.setRejectionPolicy(RejectionPolicy::discardOldest());
  for (const char* entry : {"a", "b", "c", "d"}) busy.pool.execute(log.note(entry));
  busy.pool.setQueueCapacity(2);
  busy.pool.execute(log.note("e"));
  busy.drain();
  BOOST_CHECK_EQUAL(log.text(), "d e");
}

TEST_EACH_FORM(discard_oldest_with_nothing_to_evict_drops_the_new_task) {
  FullPool full(Queue::Handoff, RejectionPolicy::discardOldest());
  CHECK_OUTCOME(waitOn(form, full.pool.submit(returning(1))), "cancelled");
}

TEST_EACH_QUEUE_AND_FORM(Storing, after_shutdown_each_policy_throws_or_cancels_and_leaves_the_queue_alone) {
  Log log;
  BusyPool busy(queue, 1);
  busy.pool.execute(log.note("queued"));
  busy.pool.shutdown();
  for (const auto& policy : {RejectionPolicy::abort(), RejectionPolicy::callerRuns(),
                             RejectionPolicy::block(), RejectionPolicy::block(kNever)}) {
    busy.pool.setRejectionPolicy(policy);
    CHECK_OUTCOME(busy.pool.submit(log.note("late")), "rejected");
  }
  for (const auto& policy : {RejectionPolicy::discard(), RejectionPolicy::discardOldest()}) {
    busy.pool.setRejectionPolicy(policy);
    CHECK_OUTCOME(waitOn(form, busy.pool.submit(log.note("late"))), "cancelled");
  }
  busy.drain();
  BOOST_CHECK_EQUAL(log.text(), "queued");
  BOOST_CHECK_EQUAL(busy.pool.rejectedCount(), 6U);
}

TEST_EACH_QUEUE(Refusing, block_waits_for_room) {
  for (const auto& policy : {RejectionPolicy::block(), RejectionPolicy::block(kNever)}) {
    Log log;
    FullPool full(queue, policy);
    Background submitter([&] { full.pool.execute(log.note("ran")); });
    BOOST_CHECK(submitter.isBlocked());
    BOOST_CHECK_EQUAL(log.text(), "");
    full.blocker.release();
    BOOST_CHECK_EQUAL(submitter.outcome(), "ok");
    full.drain();
    BOOST_CHECK_EQUAL(log.text(), "ran");
  }
}

TEST_EACH_QUEUE(Refusing, block_ends_on_its_limit_a_stop_request_or_shutdown_and_the_task_never_runs) {
  Log log;
  FullPool full(queue, RejectionPolicy::block(10ms));
  const auto submit = [&] { full.pool.execute(log.note("ran")); };
  const auto start = SteadyClock::now();
  CHECK_OUTCOME(submit(), "rejected");
  BOOST_CHECK(SteadyClock::now() - start >= 10ms);

  full.pool.setRejectionPolicy(RejectionPolicy::block());
  BOOST_CHECK_EQUAL(Background(submit).interruptedOutcome(), "interrupted");

  Background submitter(submit);
  BOOST_CHECK(submitter.isBlocked());
  full.pool.shutdown();
  BOOST_CHECK_EQUAL(submitter.outcome(), "rejected");
  full.drain();
  BOOST_CHECK_EQUAL(log.text(), "");
}

TEST_EACH_QUEUE(Refusing, under_block_the_pools_own_worker_runs_the_task_itself) {
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue, 1)));
  pool.setRejectionPolicy(RejectionPolicy::block());
  auto ranAtOnce = pool.submit([&] {
    pool.execute(returning(1));
    return pool.submit(returning(2)).state() == FutureState::Success;
  });
  BOOST_CHECK(ranAtOnce.get());
}

TEST_CASE(policy_can_wrap_a_stock_policy) {
  Log log;
  FullPool full(Queue::Bounded,
                [&, inner = RejectionPolicy::callerRuns()](Runnable task, ThreadPoolExecutor& pool) {
                  log.add("wrapper");
                  inner(std::move(task), pool);
                });
  full.pool.execute(log.note("task"));
  BOOST_CHECK_EQUAL(log.text(), "wrapper task");
  BOOST_CHECK_EQUAL(full.pool.rejectedCount(), 1U);
}

TEST_CASE(logged_policy_applies_every_time_and_writes_seldom) {
  constexpr int kRejections = 1000;
  const auto output = checkInChildProcess([] {
    int ran = 0;
    FullPool full(Queue::Bounded, RejectionPolicy::logged(RejectionPolicy::callerRuns()));
    for (int task = 0; task < kRejections; ++task) full.pool.execute([&] { ++ran; });
    BOOST_CHECK_EQUAL(ran, +kRejections);
  });
  CHECK_CONTAINS(output, "pool-1");
  BOOST_CHECK_LT(std::ranges::count(output, '\n'), kRejections / 10);
}

}  // namespace
}  // namespace coexec::test
