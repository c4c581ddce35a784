// The two limits that tasks carry tickets for: maxLiveTasks and maxQueueTime.
#include "support/support.hpp"

namespace coexec::test {
namespace {

// --- maxLiveTasks

ThreadPoolExecutor::Options mostLive(int limit, RejectionPolicy policy = RejectionPolicy::abort()) {
  return {.corePoolSize = 1, .rejectionPolicy = policy, .maxLiveTasks = limit};
}

TEST_CASE(live_limit_counts_suspended_scheduled_running_and_queued_tasks) {
  Pending pending;
  Blocker blocker;
  ThreadPoolExecutor pool(mostLive(4));
  const Future<int> suspended = pool.submit(awaiting(pending.future));
  const auto scheduled = pool.schedule(returning(1), kNever);
  pool.execute(blocker.job());
  blocker.waitStarted();
  const Future<int> queued = pool.submit(returning(1));
  BOOST_CHECK_EQUAL(pool.stats().liveTasks, 4U);
  CHECK_CONTAINS(messageOf([&] { pool.execute(returning(1)); }), "maxLiveTasks=4");
  CHECK_OUTCOME(pool.schedule(returning(1), kNever), "rejected");
  BOOST_CHECK(!pool.trySubmit(returning(1)));

  for (const auto& cancel : std::array<std::function<bool()>, 2>{[&] { return queued.cancel(); },
                                                                 [&] { return scheduled.cancel(); }}) {
    BOOST_CHECK(cancel());
    BOOST_CHECK(pool.trySubmit(returning(1)));
    BOOST_CHECK(!pool.trySubmit(returning(1)));
  }
  pending.promise.setValue(1);
  blocker.release();
}

TEST_EACH_FORM(place_is_free_by_the_time_the_future_is_done) {
  ThreadPoolExecutor pool(mostLive(1));
  for (int round = 0; round < rounds(5000); ++round) {
    BOOST_REQUIRE_EQUAL(waitOn(form, pool.submit(returning(1))), 1);
    BOOST_REQUIRE_EQUAL(waitOn(form, pool.submit(returningTask(2))), 2);
    const FutureTask task(returning(3));
    pool.execute(task);
    BOOST_REQUIRE_EQUAL(task.get(), 3);
    pool.execute(task);  // it has run, and so takes no place
  }
}

TEST_CASE(children_and_resumptions_take_no_place) {
  ThreadPoolExecutor pool(mostLive(1));
  const auto parent = []() -> Task<int> {
    const auto [left, right] = co_await whenAll(returningAfter(1ms, 1), returningAfter(1ms, 2));
    co_return left + right;
  };
  BOOST_CHECK_EQUAL(pool.submit(parent).get(), 3);
}

TEST_EACH_QUEUE_AND_FORM(All, waiter_for_room_is_let_in_when_a_coroutine_ends) {
  Pending pending;
  ThreadPoolExecutor::Options options = mostLive(1);
  options.workQueue = makeQueue(queue);
  ThreadPoolExecutor pool(options);
  pool.execute(awaiting(pending.future));
  int result = 0;
  Background waiter([&] { result = waitOn(form, pool.submitWhenRoom(returning(7))).get(); });
  BOOST_CHECK(waiter.isBlocked());
  pending.promise.setValue(1);
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  BOOST_CHECK_EQUAL(result, 7);
}

TEST_CASE(waiter_for_a_full_queue_sleeps_and_keeps_no_place) {
  Blocker blocker;
  ThreadPoolExecutor pool({.corePoolSize = 1, .workQueue = WorkQueue::bounded(1), .maxLiveTasks = 3});
  pool.execute(blocker.job());
  pool.execute(returning(1));
  Background waiter([&] { pool.submitWhenRoom(returning(7)).get(); });
  BOOST_CHECK(waiter.isBlocked());
  CHECK_OUTCOME(pool.schedule(returning(1), kNever), "ok");
  blocker.release();
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
}

TEST_CASE(discard_oldest_at_the_live_limit_evicts_one_task) {
  Blocker blocker;
  ThreadPoolExecutor pool(mostLive(3, RejectionPolicy::discardOldest()));
  pool.execute(blocker.job());
  const Future<int> oldest = pool.submit(returning(1));
  const Future<int> kept = pool.submit(returning(2));
  const Future<int> newest = pool.submit(returning(3));
  blocker.release();
  CHECK_OUTCOME(oldest.get(), "cancelled");
  BOOST_CHECK_EQUAL(kept.get() + newest.get(), 5);
}

TEST_CASE(live_limit_holds_under_many_blocked_producers) {
  constexpr int kLimit = 3;
  std::atomic<int> live = 0;
  std::atomic<int> excesses = 0;
  std::atomic<int> ended = 0;
  ThreadPoolExecutor pool(
      {.corePoolSize = 2, .rejectionPolicy = RejectionPolicy::block(), .maxLiveTasks = kLimit});
  const auto work = [&]() -> Task<> {
    if (++live > kLimit) ++excesses;
    co_await yield();
    --live;
    ++ended;
  };
  {
    std::vector<std::jthread> producers(4);
    for (std::jthread& producer : producers) {
      producer = std::jthread([&] {
        for (int count = 0; count < rounds(5000); ++count) pool.execute(work);
      });
    }
  }
  pool.close();
  BOOST_CHECK_EQUAL(excesses, 0);
  BOOST_CHECK_EQUAL(ended, 4 * rounds(5000));
}

TEST_CASE(handoff_pool_sleeps_while_its_own_coroutine_waits_for_a_live_task_to_end) {
  Pending pending;
  ThreadPoolExecutor pool({.corePoolSize = 1, .workQueue = WorkQueue::handoff(), .maxLiveTasks = 2});
  auto holder = pool.submitWhenRoom(awaiting(pending.future)).get();
  const auto submitter = [&]() -> Task<Future<int>> { co_return co_await pool.submitWhenRoom(returning(7)); };
  auto waiting = pool.submitWhenRoom(submitter()).get();
  settle();
  BOOST_CHECK(!waiting.isDone());
  pending.promise.setValue(1);
  BOOST_CHECK_EQUAL(waiting.get().get(), 7);
}

// Refuses pushes, and calls `start` during the third: the first that is made from the line for room.
class StartingQueue final : public LockedQueue {
 public:
  explicit StartingQueue(std::function<void()> start) : LockedQueue(1), start_(std::move(start)) {}

  bool tryPush(Runnable& task) override {
    if (++pushes_ == 3) start_();
    return pushes_ > 3 && LockedQueue::tryPush(task);
  }

 private:
  std::function<void()> start_;
  std::atomic<int> pushes_ = 0;
};

TEST_CASE(task_that_starts_elsewhere_while_it_waits_for_room_frees_its_place_for_the_line) {
  Blocker blocker;
  const FutureTask task(blocker.job());
  std::jthread elsewhere;
  const auto start = [&] {
    elsewhere = std::jthread([&] { task.run(); });
    blocker.waitStarted();
  };
  ThreadPoolExecutor pool(
      {.corePoolSize = 1,
       .workQueue = WorkQueue::custom([&] { return std::make_unique<StartingQueue>(start); }),
       .rejectionPolicy = RejectionPolicy::block(),
       .maxLiveTasks = 1});
  pool.prestartCoreThread();
  Background submitter([&] { pool.execute(task); });
  BOOST_CHECK(submitter.isBlocked());
  blocker.release();
  BOOST_CHECK_EQUAL(submitter.outcome(), "ok");
}

// --- maxQueueTime

TEST_EACH_QUEUE_AND_FORM(Storing, overdue_task_fails_unrun_while_the_worker_is_still_busy) {
  Log log;
  Blocker blocker;
  ThreadPoolExecutor pool({.name = "db",
                           .corePoolSize = 1,
                           .workQueue = makeQueue(queue),
                           .onUnhandledException = log.failures(),
                           .maxQueueTime = 2ms});
  pool.schedule(blocker.job(), 0s);  // not queued, so it cannot expire
  blocker.waitStarted();
  pool.execute(log.note("ran"));
  Future<int> overdue = pool.submit(log.note("ran"));
  CHECK_CONTAINS(messageOf([&] { waitOn(form, overdue); }),
                 "db did not run a task: it was queued for longer than maxQueueTime, 2 ms");
  BOOST_CHECK_THROW(std::rethrow_exception(overdue.exceptionNow()), QueueTimeoutException);
  blocker.release();
  pool.close();
  BOOST_CHECK_EQUAL(log.size(), 1U);
  BOOST_CHECK_EQUAL(log.count("ran"), 0U);
}

TEST_CASE(overdue_task_frees_its_place) {
  Blocker blocker;
  Log reports;
  ThreadPoolExecutor pool({.corePoolSize = 1,
                           .workQueue = WorkQueue::bounded(1),
                           .maxLiveTasks = 2,
                           .onUnhandledException = reports.failures(),
                           .maxQueueTime = 1ms});
  pool.schedule(blocker.job(), 0s);
  blocker.waitStarted();
  for (std::size_t count = 1; count <= 3; ++count) {
    const Future<int> overdue = pool.submit(returning(1));
    BOOST_CHECK_THROW(overdue.get(), ExecutionException);
    BOOST_CHECK_EQUAL(pool.stats().expired, count);
  }
  blocker.release();
}

TEST_CASE(overdue_task_may_hold_the_last_reference_to_its_pool) {
  Blocker blocker;
  auto pool = std::make_shared<ThreadPoolExecutor>(
      ThreadPoolExecutor::Options{.corePoolSize = 1, .maxQueueTime = 20ms});
  const Future<int> running = pool->schedule(blocker.job(), 0s);
  blocker.waitStarted();
  const Future<> overdue = pool->submit([pool] {});
  std::jthread dropper([last = std::move(pool)] {});
  BOOST_CHECK_THROW(overdue.get(), ExecutionException);
  blocker.release();
  BOOST_CHECK_EQUAL(running.get(), Blocker::kResult);
}

TEST_CASE(running_task_that_is_submitted_again_keeps_its_place) {
  Blocker blocker;
  ThreadPoolExecutor pool(mostLive(2));
  const FutureTask task(blocker.job());
  pool.execute(task);
  blocker.waitStarted();
  pool.execute(task);
  BOOST_CHECK(pool.trySubmit(returning(1)));
  BOOST_CHECK(!pool.trySubmit(returning(1)));
  blocker.release();
}

TEST_CASE(limit_on_queue_time_spares_a_task_that_has_started_or_is_scheduled) {
  ThreadPoolExecutor pool({.corePoolSize = 1, .maxQueueTime = 1ms});
  BOOST_CHECK_EQUAL(pool.schedule(returningAfter(5ms, 1), 5ms).get(), 1);
}

TEST_CASE(each_task_either_runs_or_expires_when_the_two_race) {
  std::atomic<std::uint64_t> ran = 0;
  std::atomic<std::uint64_t> reported = 0;
  ThreadPoolExecutor pool({.corePoolSize = 2,
                           .onUnhandledException = [&](const std::exception_ptr& /*failure*/) { ++reported; },
                           .maxQueueTime = 30us});
  const auto total = static_cast<std::uint64_t>(rounds(20000));
  for (std::uint64_t count = 0; count < total; ++count) pool.execute([&] { ++ran; });
  pool.close();
  BOOST_CHECK_EQUAL(ran + reported, total);
  BOOST_CHECK_EQUAL(pool.stats().expired, reported);
  BOOST_CHECK_EQUAL(pool.completedTaskCount(), total);
}

}  // namespace
}  // namespace coexec::test
