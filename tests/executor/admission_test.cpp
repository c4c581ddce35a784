// Which of a worker, the queue or the rejection policy gets a new task.
#include "support/jitter.hpp"
#include "support/support.hpp"

namespace coexec::test {
namespace {

std::string workersAndQueued(ThreadPoolExecutor& pool) {
  return std::to_string(pool.poolSize()) + ":" + std::to_string(pool.queueSize());
}

TEST_EACH_QUEUE(All, below_core_a_submission_starts_a_worker_although_one_is_idle) {
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  BOOST_CHECK_EQUAL(pool.poolSize(), 0U);
  const auto first = pool.submit(currentThread).get();
  settle();
  BOOST_CHECK(pool.submit(currentThread).get() != first);
  BOOST_CHECK_EQUAL(pool.poolSize(), 2U);
}

TEST_EACH_QUEUE(Limited, pool_fills_core_then_the_queue_then_the_maximum_and_then_rejects) {
  Log log;
  Blocker blocker;
  ThreadPoolExecutor pool(poolOptions(2, 4, makeQueue(queue, 2)));
  for (int task = 0; task < 6; ++task) {
    pool.execute(blocker.job());
    log.add(workersAndQueued(pool));
  }
  CHECK_OUTCOME(pool.execute(blocker.job()), "rejected");
  BOOST_CHECK_EQUAL(log.text(), "1:0 2:0 2:1 2:2 3:2 4:2");
  blocker.release();
  pool.close();
  BOOST_CHECK_EQUAL(blocker.started(), 6);
}

TEST_EACH_QUEUE_AND_FORM(Limited, extra_worker_starts_on_the_new_task_and_overtakes_the_queue) {
  Log log;
  BusyPool busy(queue, 1);
  busy.pool.setMaximumPoolSize(2);
  auto queued = busy.pool.submit(log.note("queued"));
  busy.pool.execute(log.note("newcomer"));
  waitOn(form, queued);
  BOOST_CHECK_EQUAL(log.text(), "newcomer queued");
}

TEST_CASE(handoff_accepts_only_when_a_worker_is_waiting) {
  Blocker blocker;
  ThreadPoolExecutor pool(poolOptions(0, 2, WorkQueue::handoff()));
  pool.submit(returning(1)).get();
  settle();
  pool.execute(blocker.job());
  blocker.waitStarted();
  BOOST_CHECK_EQUAL(workersAndQueued(pool), "1:0");
  pool.execute(blocker.job());
  BOOST_CHECK_EQUAL(workersAndQueued(pool), "2:0");
  CHECK_OUTCOME(pool.execute(blocker.job()), "rejected");
  blocker.release();
}

TEST_CASE(handoff_gives_one_waiting_worker_only_one_task) {
  Blocker blocker;
  ThreadPoolExecutor pool(poolOptions(1, 1, WorkQueue::handoff()));
  pool.prestartCoreThread();
  settle();
  pool.execute(blocker.job());
  CHECK_OUTCOME(pool.execute(blocker.job()), "rejected");
  blocker.release();
}

TEST_CASE(unbounded_queue_takes_more_than_the_default_capacity_and_never_grows_the_pool) {
  constexpr std::size_t kTasks = (1U << 20U) + 1;
  std::size_t ran = 0;
  BusyPool busy(Queue::Unbounded);
  for (std::size_t task = 0; task < kTasks; ++task) busy.pool.execute([&] { ++ran; });
  BOOST_CHECK_EQUAL(busy.pool.poolSize(), 1U);
  BOOST_CHECK_EQUAL(busy.pool.queueSize(), kTasks);
  busy.drain();
  BOOST_CHECK_EQUAL(ran, kTasks);
}

TEST_EACH_QUEUE(Storing, core_of_zero_runs_the_queue_on_one_worker) {
  Blocker blocker;
  ThreadPoolExecutor pool(poolOptions(0, queue == Queue::Unbounded ? 1 : 4, makeQueue(queue)));
  for (int task = 0; task < 5; ++task) pool.execute(blocker.job());
  blocker.waitStarted();
  BOOST_CHECK_EQUAL(workersAndQueued(pool), "1:4");
  blocker.release();
  pool.close();
  BOOST_CHECK_EQUAL(blocker.started(), 5);
}

TEST_EACH_QUEUE(Storing, queued_tasks_run_in_order_and_a_task_given_twice_runs_twice) {
  std::vector<int> expected;
  std::vector<int> order;
  BusyPool busy(queue, 5000);
  for (int number = 0; number < 2500; ++number) {
    const auto task = [&order, number] { order.push_back(number); };
    busy.pool.execute(task);
    busy.pool.submit(task);
    expected.insert(expected.end(), 2, number);
  }
  busy.drain();
  BOOST_CHECK(order == expected);
}

std::size_t fill(ThreadPoolExecutor& pool) {
  std::size_t accepted = 0;
  while (pool.trySubmit(returning(1))) ++accepted;
  return accepted;
}

TEST_EACH_QUEUE(Limited, queue_holds_exactly_its_capacity_time_after_time) {
  for (const std::size_t capacity : {1, 3, 4, 1000}) {
    std::array<Blocker, 3> blockers;
    ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue, capacity)));
    BOOST_CHECK_EQUAL(pool.queueCapacity(), capacity);
    for (auto& blocker : blockers) {
      pool.execute(blocker.job());
      blocker.waitStarted();
      BOOST_CHECK_EQUAL(fill(pool), capacity);
      blocker.release();
      settle();
    }
  }
}

TEST_EACH_QUEUE(Limited, capacity_can_grow_and_shrink_without_losing_a_task) {
  BusyPool busy(queue, 2);
  BOOST_CHECK_EQUAL(fill(busy.pool), 2U);
  busy.pool.setQueueCapacity(3000);
  BOOST_CHECK_EQUAL(busy.pool.queueCapacity(), 3000U);
  BOOST_CHECK_EQUAL(fill(busy.pool), 2998U);
  busy.pool.setQueueCapacity(1);
  BOOST_CHECK_EQUAL(fill(busy.pool), 0U);
  BOOST_CHECK_EQUAL(busy.pool.queueSize(), 3000U);
  busy.drain();
  BOOST_CHECK_EQUAL(busy.pool.completedTaskCount(), 3001U);
}

TEST_EACH_QUEUE(Storing, cancelling_a_queued_task_frees_its_callable_at_once) {
  auto capture = std::make_shared<int>();
  BusyPool busy(queue);
  auto future = busy.pool.submit([capture] { return *capture; });
  BOOST_CHECK_EQUAL(capture.use_count(), 2);
  future.cancel(false);
  BOOST_CHECK_EQUAL(capture.use_count(), 1);
}

TEST_CASE(bounded_queue_reclaims_the_places_of_cancelled_tasks_wherever_they_are) {
  Log log;
  BusyPool busy(Queue::Bounded, 3);
  busy.pool.execute(log.note("first"));
  auto middle = busy.pool.submit(log.note("cancelled"));
  busy.pool.execute(log.note("second"));
  for (int round = 0; round < 3000; ++round) {
    middle.cancel();
    middle = busy.pool.submit(log.note("third"));
  }
  CHECK_OUTCOME(busy.pool.execute(log.note("surplus")), "rejected");
  busy.drain();
  BOOST_CHECK_EQUAL(log.text(), "first second third");
}

TEST_CASE(bounded_queue_keeps_its_capacity_while_another_thread_clears_cancelled_tasks_out) {
  constexpr std::size_t kCapacity = 4;
  BusyPool busy(Queue::Bounded, kCapacity);
  std::atomic<int> excesses = 0;
  std::atomic<int> admitted = 0;
  const auto fillAndCancel = [&](unsigned seed) {
    Jitter jitter(seed);
    for (std::vector<Future<int>> held; admitted < rounds(500'000); held.clear()) {
      while (auto future = busy.pool.trySubmit(returning(1))) held.push_back(std::move(*future));
      if (held.size() > kCapacity) ++excesses;
      admitted += static_cast<int>(held.size());
      for (auto& future : held) future.cancel();
      jitter.pause(2us);
    }
  };
  std::jthread rival(fillAndCancel, 1);
  fillAndCancel(2);
  rival.join();
  BOOST_CHECK_EQUAL(excesses, 0);
}

TEST_EACH_FORM(leftovers_of_a_batch_hold_no_places) {
  BusyPool busy(Queue::Bounded, 2);
  CHECK_OUTCOME(waitOn(form, busy.pool.invokeAny(Jobs(2, returning(1)), 1ms)), "timeout");
  BOOST_CHECK_EQUAL(fill(busy.pool), 2U);
}

TEST_CASE(users_queue_decides_the_order) {
  class Stack : public LockedQueue {
   public:
    Stack() : LockedQueue(10) {}
    // With one worker, which is the only caller, cycling the queue brings the newest task to the front.
    std::optional<Runnable> tryPop() override {
      for (auto older = size(); older > 1; --older) {
        auto task = LockedQueue::tryPop();
        tryPush(*task);
      }
      return LockedQueue::tryPop();
    }
  };
  Log log;
  Blocker blocker;
  ThreadPoolExecutor pool(poolOptions(1, 1, WorkQueue::custom([] { return std::make_unique<Stack>(); })));
  pool.execute(blocker.job());
  for (const char* entry : {"a", "b", "c"}) pool.execute(log.note(entry));
  blocker.release();
  log.waitForEntries(3);
  BOOST_CHECK_EQUAL(log.text(), "c b a");
}

TEST_EACH_QUEUE(Storing, pools_made_from_the_same_options_do_not_share_a_queue) {
  Blocker blocker;
  const auto options = poolOptions(1, 1, makeQueue(queue));
  ThreadPoolExecutor first(options);
  const ThreadPoolExecutor second(options);
  first.execute(blocker.job());
  first.execute(returning(1));
  BOOST_CHECK_EQUAL(first.queueSize(), 1U);
  BOOST_CHECK_EQUAL(second.queueSize(), 0U);
  blocker.release();
}

TEST_CASE(queue_of_a_users_may_run_or_drop_what_it_is_given_and_need_not_be_resizable) {
  class Unusual : public TaskQueue {
    bool tryPush(Runnable& task) override {
      Runnable taken = std::move(task);
      if (std::exchange(isFirst_, false)) taken.run();
      return true;
    }
    std::optional<Runnable> tryPop() override { return std::nullopt; }
    std::size_t size() const override { return 0; }
    std::size_t capacity() const override { return 1; }

    bool isFirst_ = true;
  };
  ThreadPoolExecutor pool(poolOptions(1, 1, WorkQueue::custom([] { return std::make_unique<Unusual>(); })));
  pool.prestartCoreThread();
  BOOST_CHECK_EQUAL(pool.submit(returning(1)).resultNow(), 1);
  BOOST_CHECK(pool.submit(returning(2)).isCancelled());
  CHECK_CONTAINS(messageOf([&] { pool.setQueueCapacity(2); }), "does not override setCapacity");
  CHECK_CONTAINS(messageOf([] { cachedThreadPool().setQueueCapacity(2); }), "handoff");
}

}  // namespace
}  // namespace coexec::test
