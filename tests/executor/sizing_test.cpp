// A pool's settings, how its set of workers follows them, and its counts.
#include "support/support.hpp"

namespace coexec::test {
namespace {

using Options = ThreadPoolExecutor::Options;

void construct(const Options& options) { const ThreadPoolExecutor pool(options); }

// The size stays there: it is not just passed on the way down.
void checkShrinksTo(ThreadPoolExecutor& pool, std::size_t size) {
  waitUntil([&] { return pool.poolSize() <= size; });
  std::this_thread::sleep_for(10ms);
  BOOST_CHECK_EQUAL(pool.poolSize(), size);
}

// Holds a worker above core, having first filled the single place in the queue if there is one.
void addExtraWorker(ThreadPoolExecutor& pool, Blocker& blocker) {
  if (pool.queueSize() < pool.queueCapacity()) pool.execute(returning(1));
  pool.execute(blocker.job());
}

TEST_CASE(defaults_are_as_documented) {
  const ThreadPoolExecutor pool(Options{});
  BOOST_CHECK(pool.name().starts_with("pool-"));
  BOOST_CHECK(pool.name() != ThreadPoolExecutor(Options{}).name());
  BOOST_CHECK_EQUAL(pool.corePoolSize(), availableCpus());
  BOOST_CHECK_EQUAL(pool.maximumPoolSize(), availableCpus());
  BOOST_CHECK(pool.keepAliveTime() == 60s);
  BOOST_CHECK(!pool.allowCoreThreadTimeOut());
  BOOST_CHECK_EQUAL(pool.queueCapacity(), 1U << 20U);
}

TEST_CASE(one_size_given_alone_sets_the_other) {
  BOOST_CHECK_EQUAL(ThreadPoolExecutor({.corePoolSize = 37}).maximumPoolSize(), 37U);
  BOOST_CHECK_EQUAL(ThreadPoolExecutor({.corePoolSize = 0}).maximumPoolSize(), 1U);
  BOOST_CHECK_EQUAL(ThreadPoolExecutor({.maximumPoolSize = 37}).corePoolSize(), 37U);
}

TEST_CASE(factories_have_javas_settings) {
  const auto fixed = fixedThreadPool(3);
  BOOST_CHECK(fixed.corePoolSize() == 3 && fixed.maximumPoolSize() == 3);
  BOOST_CHECK_GT(fixed.queueCapacity(), 1U << 30U);
  const auto single = singleThreadExecutor();
  BOOST_CHECK(single.corePoolSize() == 1 && single.maximumPoolSize() == 1);
  BOOST_CHECK_GT(single.queueCapacity(), 1U << 30U);

  Blocker blocker;
  auto cached = cachedThreadPool();
  BOOST_CHECK(cached.corePoolSize() == 0 && cached.queueCapacity() == 0 && cached.keepAliveTime() == 60s);
  for (int task = 0; task < 20; ++task) cached.execute(blocker.job());
  blocker.waitStarted(20);
  blocker.release();
}

TEST_CASE(constructor_refuses_bad_settings) {
  CHECK_OUTCOME(construct({.corePoolSize = -1}), "invalid_argument");
  CHECK_OUTCOME(construct({.corePoolSize = 0, .maximumPoolSize = 0}), "invalid_argument");
  CHECK_OUTCOME(construct({.corePoolSize = 2, .maximumPoolSize = 1}), "invalid_argument");
  CHECK_OUTCOME(construct({.keepAliveTime = -1ns}), "invalid_argument");
  CHECK_OUTCOME(construct({.keepAliveTime = 0s, .allowCoreThreadTimeOut = true}), "invalid_argument");
  CHECK_OUTCOME(construct({.workQueue = WorkQueue::bounded(0)}), "invalid_argument");
  CHECK_OUTCOME(construct({.workQueue = WorkQueue::lockFreeLinked(0)}), "invalid_argument");
  CHECK_OUTCOME(fixedThreadPool(0), "invalid_argument");
  CHECK_OUTCOME(construct({.corePoolSize = 0, .maximumPoolSize = 1, .keepAliveTime = 0s}), "ok");
}

TEST_CASE(constructor_refuses_a_maximum_that_cannot_be_reached_and_names_the_remedies) {
  CHECK_OUTCOME(construct({.corePoolSize = 2, .maximumPoolSize = 10}), "invalid_argument");
  CHECK_OUTCOME(construct(poolOptions(0, 2, WorkQueue::unbounded())), "invalid_argument");
  CHECK_OUTCOME(construct(poolOptions(0, 1, WorkQueue::unbounded())), "ok");
  CHECK_OUTCOME(construct(poolOptions(2, 10, WorkQueue::bounded(1U << 20U))), "ok");
  const auto message = messageOf([] { construct({.corePoolSize = 2, .maximumPoolSize = 10}); });
  CHECK_CONTAINS(message, "maximumPoolSize");
  CHECK_CONTAINS(message, "bounded");
}

TEST_CASE(settings_change_on_a_live_pool_and_a_bad_change_alters_nothing) {
  ThreadPoolExecutor pool(poolOptions(2, 4));
  CHECK_OUTCOME(pool.setCorePoolSize(-1), "invalid_argument");
  CHECK_OUTCOME(pool.setCorePoolSize(5), "invalid_argument");
  CHECK_OUTCOME(pool.setMaximumPoolSize(1), "invalid_argument");
  CHECK_OUTCOME(pool.resize(7, 6), "invalid_argument");
  CHECK_OUTCOME(pool.resize(0, 0), "invalid_argument");
  CHECK_OUTCOME(pool.setKeepAliveTime(-1s), "invalid_argument");
  BOOST_CHECK(pool.corePoolSize() == 2 && pool.maximumPoolSize() == 4 && pool.keepAliveTime() == 60s);

  pool.setMaximumPoolSize(6);
  pool.setCorePoolSize(5);
  pool.setKeepAliveTime(2s);
  BOOST_CHECK(pool.corePoolSize() == 5 && pool.maximumPoolSize() == 6 && pool.keepAliveTime() == 2s);
  pool.resize(10, 20);
  BOOST_CHECK(pool.corePoolSize() == 10 && pool.maximumPoolSize() == 20);
  pool.resize(1, 2);
  BOOST_CHECK(pool.corePoolSize() == 1 && pool.maximumPoolSize() == 2);
}

TEST_CASE(core_timeout_and_a_zero_keep_alive_exclude_each_other) {
  ThreadPoolExecutor pool({.keepAliveTime = 0s});
  CHECK_OUTCOME(pool.setAllowCoreThreadTimeOut(true), "invalid_argument");
  BOOST_CHECK(!pool.allowCoreThreadTimeOut());
  pool.setKeepAliveTime(1s);
  pool.setAllowCoreThreadTimeOut(true);
  CHECK_OUTCOME(pool.setKeepAliveTime(0s), "invalid_argument");
  BOOST_CHECK(pool.allowCoreThreadTimeOut() && pool.keepAliveTime() == 1s);
}

TEST_CASE(prestarting_adds_idle_workers_up_to_core) {
  ThreadPoolExecutor pool(poolOptions(3, 5));
  BOOST_CHECK(pool.prestartCoreThread());
  BOOST_CHECK_EQUAL(pool.poolSize(), 1U);
  BOOST_CHECK_EQUAL(pool.prestartAllCoreThreads(), 2U);
  BOOST_CHECK(!pool.prestartCoreThread());
  BOOST_CHECK_EQUAL(pool.prestartAllCoreThreads(), 0U);
  settle();
  BOOST_CHECK_EQUAL(pool.poolSize(), 3U);
  BOOST_CHECK_EQUAL(pool.activeCount(), 0U);
}

TEST_EACH_QUEUE(Refusing, workers_above_core_leave_after_the_keep_alive_time) {
  for (const auto keepAlive : {0ms, 1ms}) {
    BusyPool busy(queue, 1);
    busy.pool.setMaximumPoolSize(3);
    busy.pool.setKeepAliveTime(keepAlive);
    addExtraWorker(busy.pool, busy.blocker);
    addExtraWorker(busy.pool, busy.blocker);
    BOOST_CHECK_EQUAL(busy.pool.poolSize(), 3U);
    busy.blocker.release();
    checkShrinksTo(busy.pool, 1);
    BOOST_CHECK_EQUAL(busy.pool.largestPoolSize(), 3U);
  }
}

TEST_EACH_QUEUE(Refusing, core_is_a_number_so_the_first_worker_may_be_the_one_to_leave) {
  Blocker extra;
  BusyPool busy(queue, 1);
  busy.pool.setMaximumPoolSize(2);
  busy.pool.setKeepAliveTime(1ms);
  addExtraWorker(busy.pool, extra);
  busy.blocker.release();
  checkShrinksTo(busy.pool, 1);
  extra.release();
  checkShrinksTo(busy.pool, 1);
}

TEST_EACH_QUEUE_AND_FORM(All, core_timeout_lets_the_pool_empty_and_regrow) {
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  pool.setKeepAliveTime(1ms);
  pool.prestartAllCoreThreads();
  checkShrinksTo(pool, 2);
  pool.setAllowCoreThreadTimeOut(true);
  checkShrinksTo(pool, 0);
  BOOST_CHECK_EQUAL(waitOn(form, pool.submit(returning(7))), 7);
}

TEST_EACH_QUEUE(Storing, last_worker_stays_while_anything_is_queued) {
  Log log;
  BusyPool busy(queue);
  busy.pool.setCorePoolSize(0);
  busy.pool.setKeepAliveTime(0s);
  for (int task = 0; task < 100; ++task) busy.pool.execute(log.note("ran"));
  busy.blocker.release();
  checkShrinksTo(busy.pool, 0);
  BOOST_CHECK_EQUAL(log.size(), 100U);
}

TEST_EACH_QUEUE(Storing, raising_core_starts_workers_only_for_queued_tasks) {
  BusyPool busy(queue);
  for (int task = 0; task < 3; ++task) busy.pool.execute(busy.blocker.job());
  busy.pool.resize(2, 2);
  BOOST_CHECK_EQUAL(busy.pool.poolSize(), 2U);
  busy.blocker.waitStarted(2);
  busy.pool.resize(10, 10);
  busy.blocker.waitStarted(4);
  BOOST_CHECK_EQUAL(busy.pool.poolSize(), 4U);
  busy.pool.resize(20, 20);
  BOOST_CHECK_EQUAL(busy.pool.poolSize(), 4U);
}

TEST_CASE(lowering_core_starts_a_fresh_idle_wait) {
  ThreadPoolExecutor pool(poolOptions(3, 3));
  pool.setKeepAliveTime(30ms);
  pool.prestartAllCoreThreads();
  std::this_thread::sleep_for(40ms);
  const auto lowered = SteadyClock::now();
  pool.setCorePoolSize(1);
  waitUntil([&] { return pool.poolSize() < 3; });
  BOOST_CHECK(SteadyClock::now() - lowered >= 30ms);
  checkShrinksTo(pool, 1);
}

TEST_EACH_QUEUE(All, lowering_the_maximum_dismisses_idle_workers_at_once) {
  ThreadPoolExecutor pool(poolOptions(3, 3, makeQueue(queue)));
  pool.setKeepAliveTime(kNever);
  pool.prestartAllCoreThreads();
  settle();
  pool.resize(1, 1);
  checkShrinksTo(pool, 1);
}

TEST_EACH_QUEUE(Limited, busy_worker_above_a_lowered_maximum_leaves_although_work_is_queued) {
  Blocker extra;
  FullPool full(queue);
  full.pool.setMaximumPoolSize(2);
  BOOST_CHECK_EQUAL(full.pool.poolSize(), 1U);
  full.pool.execute(extra.job());
  extra.waitStarted();
  full.pool.setMaximumPoolSize(1);
  BOOST_CHECK_EQUAL(full.pool.poolSize(), 2U);
  extra.release();
  checkShrinksTo(full.pool, 1);
  BOOST_CHECK(!full.queued.isDone());
}

TEST_CASE(shorter_keep_alive_applies_to_waits_in_progress) {
  ThreadPoolExecutor pool({.corePoolSize = 1, .keepAliveTime = kNever, .allowCoreThreadTimeOut = true});
  pool.prestartCoreThread();
  settle();
  BOOST_CHECK_EQUAL(pool.poolSize(), 1U);
  pool.setKeepAliveTime(1ms);
  checkShrinksTo(pool, 0);
}

TEST_CASE(longer_keep_alive_applies_to_waits_in_progress) {
  ThreadPoolExecutor pool({.corePoolSize = 1, .keepAliveTime = 100ms, .allowCoreThreadTimeOut = true});
  pool.prestartCoreThread();
  settle();
  pool.setKeepAliveTime(kNever);
  settle();
  const auto size = pool.poolSize();  // 1, unless this thread was held up for the whole of the old time.
  std::this_thread::sleep_for(150ms);
  BOOST_CHECK_EQUAL(pool.poolSize(), size);
}

TEST_EACH_QUEUE(Storing, counts_follow_tasks_through_the_pool) {
  BusyPool busy(queue);
  auto failure = busy.pool.submit(failing());
  busy.pool.submit(returning(1)).cancel();
  busy.pool.execute(returning(1));
  BOOST_CHECK_EQUAL(busy.pool.activeCount(), 1U);
  BOOST_CHECK_EQUAL(busy.pool.completedTaskCount(), 0U);
  BOOST_CHECK_EQUAL(busy.pool.taskCount(), 1 + busy.pool.queueSize());

  busy.drain();
  CHECK_OUTCOME(failure.get(), "failed(boom)");
  CHECK_OUTCOME(busy.pool.execute(returning(1)), "rejected");
  BOOST_CHECK(busy.pool.poolSize() == 0 && busy.pool.activeCount() == 0 && busy.pool.queueSize() == 0);
  BOOST_CHECK_EQUAL(busy.pool.largestPoolSize(), 1U);
  BOOST_CHECK_EQUAL(busy.pool.completedTaskCount(), 4U);
  BOOST_CHECK_EQUAL(busy.pool.taskCount(), 4U);
  BOOST_CHECK_EQUAL(busy.pool.rejectedCount(), 1U);
}

TEST_EACH_QUEUE(Storing, task_count_drops_when_tasks_leave_the_queue_unrun) {
  BusyPool busy(queue);
  busy.pool.execute(returning(1));
  BOOST_CHECK_EQUAL(busy.pool.taskCount(), 2U);
  busy.pool.shutdownNow();
  busy.pool.close();
  BOOST_CHECK_EQUAL(busy.pool.taskCount(), 1U);
}

TEST_CASE(coroutine_counts_as_one_task_however_often_it_resumes) {
  auto pool = fixedThreadPool(1);
  pool.execute([]() -> Task<> {
    for (int stretch = 0; stretch < 3; ++stretch) co_await sleepFor(1ms);
  });
  pool.close();
  BOOST_CHECK_EQUAL(pool.completedTaskCount(), 1U);
}

TEST_CASE(retiring_worker_passes_on_the_coroutines_that_it_has_woken) {
  Event event;
  Blocker other;
  Gate shrunk;
  ThreadPoolExecutor pool({.corePoolSize = 2});
  pool.execute(other.job());
  const Future<> woken = pool.submit([&]() -> Task<> { co_await event.wait(); });
  pool.execute([&] {
    shrunk.wait();
    event.set();
  });
  settle();
  pool.resize(1, 1);
  shrunk.open();
  waitUntil([&] { return pool.poolSize() == 1; });
  other.release();
  CHECK_OUTCOME(woken.get(), "ok");
}

// --- Growth::ThreadsFirst

ThreadPoolExecutor::Options threadsFirst(int core, int maximum, WorkQueue queue) {
  return {.corePoolSize = core,
          .maximumPoolSize = maximum,
          .workQueue = std::move(queue),
          .growth = Growth::ThreadsFirst};
}

TEST_EACH_QUEUE(Limited, threads_first_reaches_the_maximum_before_it_queues) {
  Blocker blocker;
  ThreadPoolExecutor pool(threadsFirst(1, 4, makeQueue(queue, 2)));
  for (std::size_t count = 1; count <= 4; ++count) {
    pool.execute(blocker.job());
    BOOST_CHECK_EQUAL(pool.poolSize(), count);
    BOOST_CHECK_EQUAL(pool.queueSize(), 0U);
  }
  pool.execute(blocker.job());
  pool.execute(blocker.job());
  CHECK_OUTCOME(pool.execute(blocker.job()), "rejected");
  blocker.release();
}

TEST_CASE(threads_first_uses_an_idle_worker) {
  ThreadPoolExecutor pool(threadsFirst(0, 8, {}));
  for (int round = 0; round < 20; ++round) {
    pool.submit(returning(1)).get();
    waitUntil([&] { return pool.activeCount() == 0; });
  }
  BOOST_CHECK_EQUAL(pool.largestPoolSize(), 1U);
}

TEST_CASE(threads_first_leaves_no_task_waiting_below_the_maximum) {
  // Each round's tasks end only together, and race workers that are waking or retiring.
  ThreadPoolExecutor::Options options = threadsFirst(0, 4, WorkQueue::unbounded());
  options.keepAliveTime = 50us;
  ThreadPoolExecutor pool(options);
  for (int round = 0; round < rounds(2000); ++round) {
    const auto together = std::make_shared<Latch>(4);
    const auto meet = [together] {
      together->countDown();
      together->wait().get();
    };
    std::jthread rival([&] {
      pool.execute(meet);
      pool.execute(meet);
    });
    pool.execute(meet);
    pool.submit(meet).get();
  }
  BOOST_CHECK_EQUAL(pool.largestPoolSize(), 4U);
}

TEST_CASE(threads_first_grows_at_once_when_the_maximum_is_raised) {
  // Repeated, because the caller and each new worker race to start a worker for the same queued task.
  for (int round = 0; round < 300; ++round) {
    Blocker blocker;
    ThreadPoolExecutor pool(threadsFirst(1, 1, {}));
    for (int count = 0; count < 3; ++count) pool.execute(blocker.job());
    pool.setMaximumPoolSize(8);
    blocker.waitStarted(3);
    BOOST_CHECK_EQUAL(pool.poolSize(), 3U);
    blocker.release();
  }
}

TEST_CASE(threads_first_grows_for_a_resumption_and_a_due_task) {
  Mutex mutex;
  Event go;
  Blocker blocker;
  ThreadPoolExecutor pool(threadsFirst(1, 8, {}));
  pool.execute([&]() -> Task<> {
    const auto guard = co_await mutex.lock();
    co_await go.wait();
  });
  settle();
  const Future<> blocked = pool.submit([&] { mutex.lock().get(); });
  settle();
  go.set();
  blocked.get();
  for (std::size_t workers = pool.poolSize(); workers > 0; --workers) pool.execute(blocker.job());
  BOOST_CHECK_EQUAL(pool.schedule(returning(1), 1ms).get(), 1);
  blocker.release();
}

TEST_CASE(unreachable_maximum_names_both_remedies) {
  const std::string message =
      messageOf([] { const ThreadPoolExecutor pool({.corePoolSize = 1, .maximumPoolSize = 2}); });
  CHECK_CONTAINS(message, "WorkQueue::bounded");
  CHECK_CONTAINS(message, "Growth::ThreadsFirst");
}

}  // namespace
}  // namespace coexec::test
