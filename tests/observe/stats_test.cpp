#include <sstream>

#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_CASE(snapshot_has_the_threads_the_queue_and_the_live_tasks) {
  Pending pending;
  Blocker blocker;
  ThreadPoolExecutor pool({.name = "db",
                           .corePoolSize = 1,
                           .maximumPoolSize = 3,
                           .workQueue = WorkQueue::bounded(5),
                           .maxLiveTasks = 9});
  pool.execute(awaiting(pending.future));
  pool.execute(blocker.job());
  blocker.waitStarted();
  pool.execute(returning(1));
  pool.execute(returning(1));
  const PoolStats stats = pool.stats();
  BOOST_CHECK_EQUAL(stats.name, "db");
  BOOST_CHECK(stats.poolSize == 1 && stats.activeCount == 1 && stats.largestPoolSize == 1);
  BOOST_CHECK(stats.corePoolSize == 1 && stats.maximumPoolSize == 3 && stats.maxLiveTasks == 9U);
  BOOST_CHECK(stats.queueSize == 2 && stats.queueCapacity == 5);
  BOOST_CHECK_EQUAL(stats.liveTasks, 4U);
  pending.promise.setValue(1);
  blocker.release();
  pool.close();
  BOOST_CHECK_EQUAL(pool.stats().liveTasks, 0U);
  BOOST_CHECK_EQUAL(pool.stats().completed, 4U);
}

TEST_CASE(suspended_periodic_task_is_live) {
  Event event;
  Gate started;
  ThreadPoolExecutor pool({.corePoolSize = 1});
  pool.scheduleAtFixedRate(
      [&]() -> Task<> {
        started.open();
        co_await event.wait();
      },
      0s, kNever);
  started.wait();
  settle();
  BOOST_CHECK(pool.stats().liveTasks == 1 && pool.stats().completed == 0);
  event.set();
}

TEST_CASE(each_way_of_failing_counts_once) {
  Log reports;
  ThreadPoolExecutor pool(reportingTo(reports));
  pool.execute(failing());
  pool.submit(failing());
  pool.submit(failingAfter(1ms));
  pool.schedule(failing(), 0s).whenExited().get();
  pool.scheduleAtFixedRate(failing(), 0s, 1ms).whenExited().get();
  pool.submit([&] { return outcomeOf([&] { pool.submit(failing()).get(); }); }).get();
  // A child is part of its parent.
  pool.submit([] {
        withScope(OnFailure::Report, [](TaskScope& scope) -> Task<> {
          scope.spawn(failing());
          co_return;
        }).get();
      })
      .get();
  pool.close();
  BOOST_CHECK_EQUAL(pool.stats().failed, 6U);
  BOOST_CHECK_EQUAL(pool.stats().cancelled, 0U);
}

TEST_EACH_QUEUE(Limited, each_way_of_being_cancelled_counts_once) {
  BusyPool busy(queue, 2);
  busy.blocker.waitStarted();
  busy.pool.setRejectionPolicy(RejectionPolicy::discardOldest());
  busy.pool.schedule(returning(1), kNever).cancel();
  BOOST_CHECK_EQUAL(busy.pool.stats().cancelled, 1U);
  for (int count = 0; count < 2; ++count) busy.pool.submit(returning(1));
  busy.pool.submit(returning(1)).cancel();
  BOOST_CHECK_EQUAL(busy.pool.stats().cancelled, 3U);
  busy.running.cancel(false);
  busy.pool.shutdownNow();
  busy.drain();
  const PoolStats stats = busy.pool.stats();
  BOOST_CHECK_EQUAL(stats.cancelled, 5U);
  BOOST_CHECK_EQUAL(stats.rejected, 1U);
  BOOST_CHECK_EQUAL(stats.failed, 0U);
}

TEST_CASE(child_that_another_worker_takes_counts_as_stolen) {
  Gate stolen;
  ThreadPoolExecutor pool({.corePoolSize = 2});
  const auto hold = [&]() -> Task<> { co_return stolen.wait(); };
  const auto release = [&]() -> Task<> { co_return stolen.open(); };
  pool.submit([&]() -> Task<> { co_await whenAll(hold(), release()); }).get();
  BOOST_CHECK_GE(pool.stats().stolen, 1U);
}

TEST_CASE(timing_can_be_switched_on_a_live_pool) {
  ThreadPoolExecutor pool({.corePoolSize = 1});
  const auto run = [&](int tasks) {
    const std::uint64_t target = pool.completedTaskCount() + static_cast<std::uint64_t>(tasks);
    for (int count = 0; count < tasks; ++count) pool.execute(returning(1));
    waitUntil([&] { return pool.completedTaskCount() == target; });
    return pool.stats();
  };
  BOOST_CHECK_EQUAL(run(5).runTime.count(), 0U);
  pool.setTiming(true);
  BOOST_CHECK(pool.timing());
  BOOST_CHECK_EQUAL(run(7).runTime.count(), 7U);
  pool.setTiming(false);
  BOOST_CHECK_EQUAL(run(5).queueWait.count(), 7U);
}

TEST_CASE(histograms_tell_a_long_wait_from_a_long_run) {
  Blocker blocker;
  ThreadPoolExecutor pool({.corePoolSize = 1, .timing = true});
  const auto start = SteadyClock::now();
  pool.execute(blocker.job());
  blocker.waitStarted();
  for (int count = 0; count < 99; ++count) pool.execute(returning(1));
  sleepFor(20ms).get();
  blocker.release();
  pool.close();
  const auto elapsed = SteadyClock::now() - start;
  const PoolStats stats = pool.stats();
  BOOST_CHECK(stats.queueWait.count() == 100 && stats.runTime.count() == 100);
  BOOST_CHECK(stats.queueWait.percentile(2) >= 20ms && stats.queueWait.max() <= elapsed);
  BOOST_CHECK(stats.queueWait.sum() >= 99 * 20ms && stats.runTime.sum() <= elapsed);
  BOOST_CHECK(stats.runTime.percentile(100) == stats.runTime.max() && stats.runTime.max() >= 20ms);
  // Half of them took at least the median, less a bucket's width, one after another.
  BOOST_CHECK(stats.runTime.percentile(50) * 40 <= elapsed);
  BOOST_CHECK_LE(stats.queueWait.countUpTo(10ms), 1U);
  BOOST_CHECK_THROW(static_cast<void>(stats.runTime.percentile(101)), std::invalid_argument);
  BOOST_CHECK(Histogram().percentile(50) == 0ns);
}

TEST_CASE(metrics_list_each_pool_for_as_long_as_it_exists) {
  const std::string line = R"(coexec_pool_completed_tasks_total{pool="a\"b\\c\nd"} 1)";
  {
    ThreadPoolExecutor first({.name = "a\"b\\c\nd"});
    const ThreadPoolExecutor second({.name = first.name(), .workQueue = WorkQueue::unbounded()});
    first.execute(returning(1));
    first.close();
    CHECK_CONTAINS(prometheusText(), line + "\n");
    CHECK_CONTAINS(prometheusText(), R"(coexec_pool_queue_capacity_tasks{pool="a\"b\\c\nd",copy="2"} +Inf)");
  }
  BOOST_CHECK(!contains(prometheusText(), line));
}

TEST_CASE(everything_can_be_read_while_the_pool_is_loaded_resized_and_shut_down) {
  for (int round = 0; round < rounds(100); ++round) {
    Channel<int> channel(1);
    Mutex mutex;
    std::atomic<int> looks = 0;
    ThreadPoolExecutor pool({.corePoolSize = 2,
                             .keepAliveTime = 10us,
                             .workQueue = WorkQueue::bounded(50),
                             .rejectionPolicy = RejectionPolicy::discardOldest(),
                             .onUnhandledException = [](const std::exception_ptr& /*evictedChild*/) {}});
    const auto locked = [&]() -> Task<> {
      const auto guard = co_await mutex.lock();
      co_await shield(sleepFor(10us));
    };
    const auto scoped = [&](TaskScope& scope) -> Task<> {
      scope.spawn(locked);
      co_await whenAny(channel.receive(), sleepFor(50us), locked());
    };
    const auto mixed = [&]() -> Task<> {
      co_await whenAll(withScope(scoped), withTimeout(locked(), kNever));
      co_await pool.submit([] { sleepFor(10us).get(); });
    };
    const Watchdog watchdog(pool,
                            {.longTask = 1us, .fullQueue = 1us, .onAlarm = [](const Alarm& /*alarm*/) {}});
    const std::jthread reader([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++looks) {
        Trace trace(pool, 16);
        pool.setTiming(looks % 2 == 0);
        std::ostringstream text(dumpAll() + prometheusText());
        trace.write(text);
      }
    });
    for (int step = 0; looks < 5 || step < 200; ++step) {
      const Future<> task = pool.submit(mixed);
      if (step % 3 == 0) task.cancel();
      if (step % 20 == 0) pool.resize(1 + step % 3, 3);
    }
    pool.shutdownNow();
    pool.close();
    BOOST_REQUIRE_EQUAL(pool.stats().liveTasks, 0U);
    BOOST_REQUIRE(!contains(dump(pool), "waits for"));
  }
}

}  // namespace
}  // namespace coexec::test
