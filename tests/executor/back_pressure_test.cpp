#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_QUEUE_AND_FORM(Refusing, try_submit_leaves_the_work_intact_when_full) {
  FullPool full(queue);
  auto callable = [owned = std::make_unique<int>(7)] { return owned ? *owned : 0; };
  auto task = returningTask(8);
  // NOLINTBEGIN(bugprone-use-after-move): a refusal must not move from its argument.
  BOOST_CHECK(!full.pool.trySubmit(std::move(callable)));
  BOOST_CHECK(!full.pool.trySubmit(std::move(task)));
  BOOST_CHECK_EQUAL(full.pool.rejectedCount(), 0U);
  full.blocker.release();
  settle();
  BOOST_CHECK_EQUAL(waitOn(form, full.pool.trySubmit(std::move(callable)).value()), 7);
  settle();
  BOOST_CHECK_EQUAL(waitOn(form, full.pool.trySubmit(std::move(task)).value()), 8);
  // NOLINTEND(bugprone-use-after-move)
}

TEST_EACH_QUEUE_AND_FORM(Refusing, both_calls_grow_the_pool_before_calling_it_full) {
  FullPool full(queue);
  full.pool.setMaximumPoolSize(3);
  BOOST_CHECK(full.pool.trySubmit(full.blocker.job()).has_value());
  waitOn(form, full.pool.submitWhenRoom(full.blocker.job()));
  BOOST_CHECK_EQUAL(full.pool.poolSize(), 3U);
}

TEST_EACH_QUEUE_AND_FORM(All, both_calls_throw_after_shutdown_without_the_policy) {
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  pool.setRejectionPolicy(RejectionPolicy::discard());
  pool.shutdown();
  CHECK_OUTCOME(pool.trySubmit(returning(1)), "rejected");
  CHECK_OUTCOME(waitOn(form, pool.submitWhenRoom(returning(1))), "rejected");
  BOOST_CHECK_EQUAL(pool.rejectedCount(), 0U);
}

TEST_EACH_QUEUE_AND_FORM(Refusing, waiters_for_room_are_served_first_come_first_served) {
  Log log;
  FullPool full(queue);
  std::deque<Background> waiters;
  for (const char* entry : {"a", "b", "c", "d"}) {
    waiters.emplace_back([&, entry] { waitOn(form, full.pool.submitWhenRoom(log.note(entry))).get(); });
    BOOST_CHECK(waiters.back().isBlocked());
  }
  full.blocker.release();
  for (auto& waiter : waiters) BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  BOOST_CHECK_EQUAL(log.text(), "a b c d");
  BOOST_CHECK_EQUAL(full.pool.rejectedCount(), 0U);
}

TEST_EACH_QUEUE_AND_FORM(Refusing, wait_for_room_that_ends_early_submits_nothing_and_holds_up_nobody) {
  Log log;
  FullPool full(queue);
  CHECK_OUTCOME(waitAtMost(form, full.pool.submitWhenRoom(log.note("timed-out")), 1ms), "timeout");
  Background first([&] { waitOn(form, full.pool.submitWhenRoom(log.note("interrupted"))); });
  settle();
  Background second([&] { waitOn(form, full.pool.submitWhenRoom(log.note("patient"))).get(); });
  BOOST_CHECK_EQUAL(first.interruptedOutcome(), "interrupted");
  full.blocker.release();
  BOOST_CHECK_EQUAL(second.outcome(), "ok");
  BOOST_CHECK_EQUAL(log.text(), "patient");
}

// Checks how a wait for room ends when `change` is made to the full pool.
void checkWaiterAfter(Form form, Queue queue, void (*change)(FullPool&), const char* outcome) {
  FullPool full(queue);
  Background waiter([&] { waitOn(form, full.pool.submitWhenRoom(returning(1))); });
  BOOST_CHECK(waiter.isBlocked());
  change(full);
  BOOST_CHECK_EQUAL(waiter.outcome(), outcome);
}

TEST_EACH_QUEUE_AND_FORM(Refusing, either_shutdown_rejects_those_waiting_for_room) {
  checkWaiterAfter(form, queue, [](FullPool& full) { full.pool.shutdown(); }, "rejected");
  checkWaiterAfter(form, queue, [](FullPool& full) { full.pool.shutdownNow(); }, "rejected");
}

TEST_EACH_QUEUE_AND_FORM(Limited, larger_queue_admits_a_waiter) {
  checkWaiterAfter(form, queue, [](FullPool& full) { full.pool.setQueueCapacity(2); }, "ok");
}

TEST_EACH_QUEUE_AND_FORM(Refusing, larger_pool_admits_a_waiter) {
  checkWaiterAfter(form, queue, [](FullPool& full) { full.pool.resize(2, 2); }, "ok");
}

TEST_EACH_FORM(cancelling_a_queued_task_admits_a_waiter) {
  checkWaiterAfter(form, Queue::Bounded, [](FullPool& full) { full.queued.cancel(); }, "ok");
}

TEST_EACH_QUEUE(Refusing, coroutine_can_feed_its_own_single_worker) {
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue, 1)));
  auto total = pool.submit([&]() -> Task<int> {
    std::vector<Future<int>> futures;
    futures.reserve(100);
    for (int task = 0; task < 100; ++task) futures.push_back(co_await pool.submitWhenRoom(returning(1)));
    int sum = 0;
    for (auto& future : futures) sum += co_await future;
    co_return sum;
  });
  BOOST_CHECK_EQUAL(total.get(), 100);
}

TEST_EACH_QUEUE(Refusing, waiter_that_times_out_as_its_task_is_queued_for_it_either_submits_it_or_not) {
  std::atomic<int> ran = 0;
  std::atomic<int> accepted = 0;
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue, 2)));
  {
    std::vector<std::jthread> producers(4);
    for (std::jthread& producer : producers) {
      producer = std::jthread([&] {
        for (int count = 0; count < rounds(5000); ++count) {
          const Duration limit = count % 2 == 0 ? Duration::forever() : std::chrono::microseconds(count % 50);
          accepted += outcomeOf([&] { pool.submitWhenRoom([&] { ++ran; }).get(limit); }) == "ok" ? 1 : 0;
        }
      });
    }
  }
  pool.close();
  BOOST_CHECK_EQUAL(ran, accepted);
  BOOST_CHECK_GE(accepted, 2 * rounds(5000));
}

// Fills `pool`, has an owner wait for each of its `places`, and frees them all before any owner runs again.
void freePlacesTogether(ThreadPoolExecutor& pool, int places, const std::function<Task<>(int)>& owner) {
  ManualExecutor owners;
  std::deque<ScheduledFuture<int>> holders;
  for (int place = 0; place < places; ++place) {
    holders.push_back(pool.schedule(returning(1), kNever));
    owners.execute(owner(place));
  }
  owners.runUntilIdle();
  for (auto& holder : holders) holder.cancel();
  owners.runUntilIdle();
}

TEST_CASE(waiters_let_in_together_each_start_a_core_worker) {
  Blocker blocker;
  ThreadPoolExecutor pool({.corePoolSize = 4, .maxLiveTasks = 3});
  freePlacesTogether(pool, 3, [&](int /*place*/) -> Task<> { co_await pool.submitWhenRoom(blocker.job()); });
  BOOST_CHECK_EQUAL(pool.poolSize(), 4U);
  blocker.release();
}

TEST_CASE(task_that_another_waiter_queues_does_not_get_its_bindings) {
  Log log;
  const TaskLocal<std::string> user;
  const auto noteUser = [&] { log.add(user.get() != nullptr ? *user.get() : "nobody"); };
  ThreadPoolExecutor pool({.corePoolSize = 1, .maxLiveTasks = 2});
  const auto submit = [&]() -> Task<> { co_await pool.submitWhenRoom(noteUser); };
  const auto submitAsAlice = [&]() -> Task<> {
    const auto bound = user.bind("alice");
    co_await submit();
  };
  freePlacesTogether(pool, 2, [&](int place) { return place == 0 ? submitAsAlice() : submit(); });
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "alice nobody");
}

TEST_CASE(waiter_that_resumes_inline_on_a_worker_and_blocks_does_not_keep_other_workers_parked) {
  for (int round = 0; round < 20; ++round) {
    Event hasRun;
    ThreadPoolExecutor pool({.corePoolSize = 2, .workQueue = WorkQueue::bounded(1)});
    pool.prestartAllCoreThreads();
    settle();
    ScriptedExecutor inlineExecutor;
    const auto submitAndBlock = [&]() -> Task<> {
      pool.execute([] {});
      const Future<> queued = co_await pool.submitWhenRoom([&] { hasRun.set(); });
      hasRun.wait().get();
    };
    inlineExecutor.submit(submitAndBlock).get();
    BOOST_CHECK(hasRun.isSet());
  }
}

}  // namespace
}  // namespace coexec::test
