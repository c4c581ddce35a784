#include "support/support.hpp"

namespace coexec::test {
namespace {

struct BusyPriorityPool {
  explicit BusyPriorityPool(int capacity, RejectionPolicy policy = RejectionPolicy::abort())
      : pool({.corePoolSize = 1, .workQueue = WorkQueue::priority(3, capacity), .rejectionPolicy = policy}) {
    pool.execute(blocker.job());
  }
  ~BusyPriorityPool() { blocker.release(); }

  std::string drain() {
    blocker.release();
    pool.close();
    return log.text();
  }

  Log log;
  Blocker blocker;
  ThreadPoolExecutor pool;
};

TEST_CASE(higher_level_runs_first_and_each_level_in_order) {
  BusyPriorityPool busy(6);
  const FutureTask task(busy.log.note("2b"));
  busy.pool.submit(busy.log.note("0a"));
  busy.pool.submit(Priority{1}, busy.log.note("1a"));
  busy.pool.execute(Priority{2}, busy.log.note("2a"));
  BOOST_CHECK(busy.pool.trySubmit(Priority{1}, busy.log.note("1b")));
  busy.pool.execute(Priority{2}, task);
  busy.pool.submitWhenRoom(Priority{1}, busy.log.note("1c")).get();
  CHECK_OUTCOME(busy.pool.submit(Priority{2}, returning(1)), "rejected");
  BOOST_CHECK_EQUAL(busy.drain(), "2a 2b 1a 1b 1c 0a");
}

TEST_CASE(discard_oldest_evicts_from_the_lowest_level_and_keeps_the_newcomers) {
  BusyPriorityPool busy(3, RejectionPolicy::discardOldest());
  busy.pool.execute(Priority{2}, busy.log.note("2a"));
  busy.pool.execute(Priority{1}, busy.log.note("1a"));
  busy.pool.execute(Priority{1}, busy.log.note("1b"));
  busy.pool.execute(Priority{2}, busy.log.note("2b"));
  BOOST_CHECK_EQUAL(busy.drain(), "2a 2b 1b");
}

TEST_CASE(waiter_does_not_take_its_task_past_one_of_a_higher_level) {
  Log log;
  ThreadPoolExecutor pool({.corePoolSize = 1, .workQueue = WorkQueue::priority(2, 10)});
  const auto parent = [&]() -> Task<> {
    pool.execute(Priority{1}, log.note("urgent"));
    co_await pool.submit(log.note("awaited"));
    pool.execute(log.note("routine"));
    co_await pool.submit(Priority{1}, log.note("next"));
  };
  pool.submit(parent).get();
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "urgent awaited next routine");
}

TEST_CASE(shutdown_now_gives_tasks_back_in_the_order_in_which_they_would_run) {
  BusyPriorityPool busy(3);
  busy.pool.execute(busy.log.note("0"));
  busy.pool.execute(Priority{2}, busy.log.note("2"));
  for (Runnable& task : busy.pool.shutdownNow()) task.run();
  BOOST_CHECK_EQUAL(busy.log.text(), "2 0");
}

TEST_CASE(cancelled_tasks_give_up_their_places_and_their_memory) {
  BusyPriorityPool busy(2);
  busy.pool.execute(Priority{1}, busy.log.note("kept"));
  const auto churn = [&] {
    for (int count = 0; count < 30000; ++count) busy.pool.submit(Priority{count % 3}, returning(1)).cancel();
  };
  churn();
  const std::size_t before = heapBytesInUse();
  churn();
  settleAndAwaitTrim();
  BOOST_CHECK_LT(heapBytesInUse(), before + 500000);
  BOOST_CHECK_EQUAL(busy.drain(), "kept");
}

TEST_CASE(priority_queue_loses_no_task_to_a_racing_shutdown) {
  for (int round = 0; round < rounds(300); ++round) {
    std::atomic<int> ran = 0;
    std::atomic<int> accepted = 0;
    ThreadPoolExecutor pool({.corePoolSize = 2, .workQueue = WorkQueue::priority(2, 4)});
    const auto produce = [&](int level) {
      while (!pool.isShutdown())
        accepted += outcomeOf([&] { pool.execute(Priority{level}, [&] { ++ran; }); }) == "ok" ? 1 : 0;
    };
    std::jthread low(produce, 0);
    std::jthread high(produce, 1);
    waitUntil([&] { return ran > 10; });
    const auto unstarted = static_cast<int>(pool.shutdownNow().size());
    low.join();
    high.join();
    pool.close();
    BOOST_REQUIRE_EQUAL(ran + unstarted, accepted);
  }
}

TEST_CASE(bad_levels_and_limits_are_refused_by_name) {
  BusyPriorityPool busy(1);
  ThreadPoolExecutor plain;
  CHECK_CONTAINS(messageOf([&] { busy.pool.submit(Priority{3}, returning(1)); }), "levels are 0 to 2");
  CHECK_CONTAINS(messageOf([&] { plain.execute(Priority{1}, returning(1)); }), "WorkQueue::priority");
  CHECK_CONTAINS(messageOf([] { Priority{-1}; }), "Priority");
  CHECK_CONTAINS(messageOf([] { WorkQueue::priority(65, 1); }), "at most 64 levels");
  CHECK_CONTAINS(messageOf([] { WorkQueue::priority(0, 1); }), "levels");
  CHECK_CONTAINS(messageOf([] { const ThreadPoolExecutor pool({.maxLiveTasks = 0}); }), "maxLiveTasks");
  CHECK_CONTAINS(messageOf([] { const ThreadPoolExecutor pool({.maxQueueTime = 0s}); }), "maxQueueTime");
}

}  // namespace
}  // namespace coexec::test
