// Where and when a suspended coroutine continues.
#include "support/support.hpp"

namespace coexec::test {
namespace {

Task<std::thread::id> threadAfter(Future<int>& future) {
  co_await future;
  co_return currentThread();
}

TEST_CASE(coroutine_resumes_on_its_own_executor_whoever_wakes_it) {
  Pending pending;
  auto home = fixedThreadPool(1);
  auto other = fixedThreadPool(1);
  const auto worker = home.submit(currentThread).get();
  const auto afterWorker = [&]() -> Task<std::thread::id> {
    co_await other.submit(settle);
    co_return currentThread();
  };
  const auto afterTimer = []() -> Task<std::thread::id> {
    co_await sleepFor(1ms);
    co_return currentThread();
  };
  BOOST_CHECK(home.submit(afterWorker).get() == worker);
  BOOST_CHECK(home.submit(afterTimer).get() == worker);

  auto afterPlainThread = home.submit(threadAfter(pending.future));
  settle();
  pending.promise.setValue(1);
  BOOST_CHECK(afterPlainThread.get() == worker);
}

TEST_EACH_FORM(task_comes_home_from_another_librarys_awaitable) {
  std::jthread elsewhere;
  const std::function resumeElsewhere = [&](std::coroutine_handle<> handle) {
    elsewhere = std::jthread([handle] { handle.resume(); });
  };
  const auto task = [&]() -> Task<bool> {
    const auto home = currentThread();
    co_await ResumeThrough{&resumeElsewhere};
    co_return currentThread() == home;
  };
  BOOST_CHECK(waitOn(form, task()));
}

TEST_CASE(other_coroutine_type_resumes_on_the_thread_that_woke_it) {
  Pending pending;
  std::thread::id resumedOn;
  int value = 0;
  const auto foreign = [&]() -> Detached {
    value = co_await pending.future;
    resumedOn = currentThread();
  };
  foreign();
  std::thread waker([&] { pending.promise.setValue(7); });
  const auto wakerId = waker.get_id();
  waker.join();
  BOOST_CHECK_EQUAL(value, 7);
  BOOST_CHECK(resumedOn == wakerId);
}

TEST_CASE(other_coroutine_type_can_await_tasks_batches_and_timeouts) {
  Log log;
  Pending pending;
  auto pool = fixedThreadPool(1);
  const Jobs jobs{returning(2)};
  const auto foreign = [&](Log& results) -> Detached {
    const int fromTask = co_await returningTask(1);
    const int fromBatch = co_await pool.invokeAny(jobs);
    results.add(std::to_string(fromTask + fromBatch));
    try {
      co_await withTimeout(awaiting(pending.future), 1ms);
    } catch (...) {
      results.add(describe(std::current_exception()));
    }
  };
  foreign(log);
  log.waitForEntries(2);
  BOOST_CHECK_EQUAL(log.text(), "3 timeout");
}

TEST_CASE(other_coroutine_type_that_blocks_after_a_sleep_does_not_hold_up_timers) {
  Blocker blocker;
  Gate ended;
  const auto foreign = [&]() -> Detached {
    // A sleep that is already over does not suspend, and this must not block the test's thread.
    const auto starter = currentThread();
    while (currentThread() == starter) co_await sleepFor(1ms);
    blocker.hold();
    ended.open();
  };
  foreign();
  blocker.waitStarted();
  CHECK_OUTCOME(waitOn(Form::AwaitOnPool, sleepFor(1ms)), "ok");
  blocker.release();
  ended.wait();
}

TEST_EACH_QUEUE(Refusing, resumption_is_not_rejected_by_a_full_pool_and_takes_no_place) {
  Blocker blocker;
  Pending pending;
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue, 1)));
  std::vector<Future<int>> suspended;
  for (int index = 0; index < 5; ++index) {
    suspended.push_back(pool.submit(awaiting(pending.future)));
    settle();
  }
  pool.execute(blocker.job());
  blocker.waitStarted();
  const bool hasOnePlace = queue != Queue::Handoff;
  if (hasOnePlace) pool.execute(returning(1));
  pending.promise.setValue(7);
  BOOST_CHECK_EQUAL(pool.queueSize(), hasOnePlace ? 1U : 0U);
  blocker.release();
  for (auto& future : suspended) BOOST_CHECK_EQUAL(future.get(), 7);
  BOOST_CHECK_EQUAL(pool.rejectedCount(), 0U);
}

TEST_EACH_QUEUE(All, coroutine_resumes_after_every_worker_has_timed_out) {
  Pending pending;
  auto options = poolOptions(0, 1, makeQueue(queue));
  options.keepAliveTime = 1ms;
  ThreadPoolExecutor pool(options);
  auto future = pool.submit(awaiting(pending.future));
  // Long enough for the worker to leave, unless the pool keeps one for its suspended coroutines.
  std::this_thread::sleep_for(20ms);
  pending.promise.setValue(7);
  BOOST_CHECK_EQUAL(future.get(), 7);
}

TEST_CASE(another_worker_takes_a_coroutine_whose_waker_then_blocks) {
  Pending pending;
  Gate resumed;
  auto pool = fixedThreadPool(2);
  pool.prestartAllCoreThreads();
  auto woken = pool.submit([&]() -> Task<> {
    co_await pending.future;
    resumed.open();
  });
  settle();
  pool.execute([&] {
    pending.promise.setValue(1);
    resumed.wait();
  });
  CHECK_OUTCOME(woken.get(), "ok");
}

TEST_EACH_QUEUE(All, another_worker_takes_a_child_whose_parent_then_blocks) {
  Gate childRan;
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  pool.prestartAllCoreThreads();
  settle();
  auto parent = pool.submit([&] {
    pool.execute([&] { childRan.open(); });
    childRan.wait();
  });
  CHECK_OUTCOME(parent.get(), "ok");
}

// Two players wake each other in turn until one of them is asked to stop.
class Rally {
 public:
  Task<> play(std::size_t side) {
    for (;;) {
      turns_.at(side) = {};
      auto turn = turns_.at(side).future();
      turns_.at(1 - side).setValue();
      co_await turn;
    }
  }

 private:
  std::array<Promise<void>, 2> turns_;
};

TEST_CASE(coroutines_that_wake_each_other_for_ever_starve_neither_tasks_nor_timers) {
  Rally rally;
  Pending pending;
  auto pool = fixedThreadPool(1);
  auto first = pool.submit(rally.play(0));
  auto second = pool.submit(rally.play(1));
  BOOST_CHECK_EQUAL(pool.submit(returning(7)).get(), 7);
  auto timed = submitWaiter(Form::AwaitOnPool, pool, [&] { return withTimeout(pending.future, 10ms); });
  CHECK_OUTCOME(timed.get(), "failed(timeout)");
  BOOST_CHECK(first.cancel() && second.cancel());
}

TEST_CASE(coroutine_that_awaits_its_own_submissions_for_ever_does_not_starve_a_timer) {
  auto pool = fixedThreadPool(1);
  auto sleeper = submitWaiter(Form::AwaitOnPool, pool, [] { return sleepFor(10ms); });
  auto spinner = pool.submit([&]() -> Task<> {
    while (!sleeper.isDone()) co_await pool.submit(returning(1));
  });
  CHECK_OUTCOME(spinner.get(), "ok");
}

TEST_CASE(timeout_fires_while_the_only_worker_is_busy) {
  Blocker blocker;
  auto pool = fixedThreadPool(1);
  const auto hog = [&]() -> Task<int> { co_return blocker.hold(); };
  CHECK_OUTCOME(submitWaiter(Form::AwaitOnPool, pool, [&] { return withTimeout(hog(), 10ms); }).get(),
                "failed(timeout)");
}

TEST_CASE(foreign_coroutine_awaits_a_const_future_and_a_task_that_has_no_executor) {
  Log log;
  Pending pending;
  const auto inner = [&]() -> Task<> {
    log.add(outcomeOf([] { static_cast<void>(this_task::executor()); }));
    co_return;
  };
  const auto foreign = [&](const Future<int>& future) -> Detached {
    const int value = co_await future;
    log.add(std::to_string(value));
    co_await inner();
  };
  foreign(pending.future);
  pending.promise.setValue(7);
  log.waitForEntries(2);
  BOOST_CHECK_EQUAL(log.text(), "7 logic_error");
}

TEST_CASE(long_chain_of_wake_ups_on_an_inline_executor_takes_little_stack) {
  constexpr std::size_t kLinks = 20'000;
  std::vector<Event> events(kLinks + 1);
  ScriptedExecutor executor;
  const auto relay = [&](std::size_t index) -> Task<> {
    co_await events[index].wait();
    events[index + 1].set();
  };
  for (std::size_t index = 0; index < kLinks; ++index) executor.execute(relay(index));
  events.front().set();
  BOOST_CHECK(events.back().isSet());
}

}  // namespace
}  // namespace coexec::test
