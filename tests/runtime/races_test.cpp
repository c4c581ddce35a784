// Completion, cancellation, timeouts and destruction racing with each other.
#include "support/jitter.hpp"
#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_QUEUE(Storing, cancellation_that_races_a_tasks_end_never_reaches_the_next_task) {
  Jitter jitter;
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  int leaks = 0;
  for (int round = 0; round < rounds(20'000); ++round) {
    auto target = pool.submit([] { return this_task::stopToken().stop_possible(); });
    auto next =
        pool.submit([] { return this_task::stopRequested() || this_task::stopToken().stop_requested(); });
    jitter.pause();
    target.cancel(true);
    if (next.get()) ++leaks;
  }
  BOOST_CHECK_EQUAL(leaks, 0);
}

TEST_CASE(cancellation_that_races_the_end_of_a_helped_or_caller_run_task_never_reaches_its_host) {
  FullPool full(Queue::Bounded, RejectionPolicy::callerRuns());
  auto canceller = fixedThreadPool(1);
  auto pool = fixedThreadPool(1);
  const auto host = [&] {
    Jitter jitter;
    for (int round = 0; round < rounds(20'000); ++round) {
      FutureTask task([&] { jitter.pause(); });
      auto cancellation = canceller.submit([&] { task.cancel(true); });
      (round % 2 == 0 ? pool : full.pool).execute(task);
      task.whenDone().get();
      cancellation.get();
      this_task::throwIfStopRequested();
    }
  };
  CHECK_OUTCOME(pool.submit(host).get(), "ok");
}

TEST_CASE(exactly_one_contender_settles_a_future) {
  Jitter jitter;
  auto rival = fixedThreadPool(1);
  int consistent = 0;
  for (int round = 0; round < rounds(20'000); ++round) {
    Pending pending;
    std::atomic<int> callbacks = 0;
    auto set = rival.submit([&] { return pending.promise.setValue(1); });
    pending.future.onDone([&] { ++callbacks; });
    jitter.pause();
    const bool cancelled = pending.future.cancel();
    if (set.get() != cancelled && pending.future.isCancelled() == cancelled && callbacks == 1) ++consistent;
  }
  BOOST_CHECK_EQUAL(consistent, rounds(20'000));
}

TEST_EACH_FORM(stop_that_races_completion_resumes_the_waiter_once) {
  Jitter jitter;
  auto pool = fixedThreadPool(1);
  auto rival = fixedThreadPool(1);
  int balanced = 0;
  for (int round = 0; round < rounds(10'000); ++round) {
    Pending pending;
    int begun = 0;
    int ended = 0;
    const auto waitOnce = [&]() -> Task<> {
      ++begun;
      try {
        if (form == Form::Get) pending.future.get();
        if (form != Form::Get) co_await pending.future;
      } catch (const InterruptedException&) {
      }
      ++ended;
    };
    auto waiter = submitWaiter(form, pool, waitOnce);
    auto set = rival.submit([&] { pending.promise.setValue(1); });
    jitter.pause();
    waiter.cancel(true);
    waiter.whenExited().get();
    set.get();
    if (begun == ended) ++balanced;
  }
  BOOST_CHECK_EQUAL(balanced, rounds(10'000));
}

TEST_CASE(stop_that_races_the_first_waits_of_parallel_siblings_ends_both) {
  std::array<Jitter, 3> jitters{Jitter(1), Jitter(2), Jitter(3)};
  std::atomic<int> begun = 0;
  std::atomic<int> interrupted = 0;
  const auto meet = [&](Jitter& jitter) {
    while (begun < 2) std::this_thread::yield();
    jitter.pause(5us);
  };
  const auto sibling = [&](Jitter& jitter) -> Task<> {
    ++begun;
    meet(jitter);
    try {
      co_await sleepFor(kNever);
    } catch (const InterruptedException&) {
      ++interrupted;
    }
  };
  const auto parent = [&]() -> Task<> { co_await whenAll(sibling(jitters[0]), sibling(jitters[1])); };
  auto pool = fixedThreadPool(2);
  for (int round = 0; round < rounds(5'000); ++round) {
    begun = 0;
    auto future = pool.submit(parent());
    meet(jitters[2]);
    future.cancel(true);
    future.whenExited().get();
  }
  BOOST_CHECK_EQUAL(interrupted, 2 * rounds(5'000));
}

TEST_EACH_FORM(timeout_that_races_completion_gives_the_value_or_a_timeout) {
  Jitter jitter;
  auto pool = fixedThreadPool(1);
  int sound = 0;
  for (int round = 0; round < rounds(5'000); ++round) {
    Pending pending;
    auto waiter = submitWaiter(form, pool, [&] { return withTimeout(pending.future, round % 50 * 1us); });
    jitter.pause(400us);
    pending.promise.setValue(round);
    waiter.whenDone().get();
    const bool succeeded = waiter.state() == FutureState::Success;
    if (succeeded ? waiter.resultNow() == round : describe(waiter.exceptionNow()) == "timeout") ++sound;
  }
  BOOST_CHECK_EQUAL(sound, rounds(5'000));
}

// The cases below are for the sanitizers: each frees something as soon as the waiter may.

TEST_EACH_FORM(pool_can_be_destroyed_as_soon_as_its_result_is_in) {
  int sum = 0;
  for (int round = 0; round < rounds(2'000); ++round) {
    const auto pool = std::make_unique<ThreadPoolExecutor>(poolOptions(1, 1));
    sum += waitOn(form, pool->submit(returning(1)));
  }
  BOOST_CHECK_EQUAL(sum, rounds(2'000));
}

TEST_EACH_FORM(failure_can_be_read_and_dropped_while_its_worker_lets_go_of_it) {
  auto pool = fixedThreadPool(1);
  int read = 0;
  for (int round = 0; round < rounds(10'000); ++round) {
    const auto outcome = outcomeOf(
        [&] { waitOn(form, round % 2 == 0 ? pool.submit(failing()) : pool.submit(failingTask())); });
    if (outcome == "failed(boom)") ++read;
  }
  BOOST_CHECK_EQUAL(read, rounds(10'000));
}

TEST_CASE(pool_can_be_destroyed_just_after_another_pool_woke_its_coroutine) {
  Jitter jitter;
  auto waker = fixedThreadPool(1);
  int sum = 0;
  for (int round = 0; round < rounds(4'000); ++round) {
    const auto pool = std::make_unique<ThreadPoolExecutor>(poolOptions(1, 1));
    pool->execute([&]() -> Task<> {
      const int value = co_await waker.submit([&] {
        jitter.pause(100us);
        return 1;
      });
      sum += value;
    });
  }
  BOOST_CHECK_EQUAL(sum, rounds(4'000));
}

TEST_CASE(coroutine_may_be_resumed_and_freed_while_it_is_still_suspending) {
  std::atomic<int> finished = 0;
  auto waker = fixedThreadPool(1);
  auto pool = fixedThreadPool(2);
  const std::function viaWaker = [&](std::coroutine_handle<> handle) {
    waker.execute([handle] { handle.resume(); });
  };
  const auto ours = [&]() -> Task<> {
    co_await ResumeThrough{&viaWaker};
    finished += co_await waker.submit(returning(1));
  };
  const auto foreign = [&]() -> Detached { finished += co_await waker.submit(returning(1)); };
  for (int round = 0; round < rounds(50'000); ++round) {
    foreign();
    pool.submit(ours).get();
  }
  waker.close();
  BOOST_CHECK_EQUAL(finished, 2 * rounds(50'000));
}

TEST_EACH_FORM(batch_leaves_no_body_running_on_borrowed_data) {
  auto pool = fixedThreadPool(2);
  auto callers = fixedThreadPool(1);
  int sum = 0;
  for (int round = 0; round < rounds(5'000); ++round) {
    const auto borrowed = std::make_unique<int>(1);
    const Jobs jobs(4, [&] { return *borrowed; });
    sum += submitWaiter(form, callers, [&] { return pool.invokeAny(jobs); }).get();
    submitWaiter(form, callers, [&] { return pool.invokeAll(jobs, round % 20 * 1us); }).get();
  }
  BOOST_CHECK_EQUAL(sum, rounds(5'000));
}

}  // namespace
}  // namespace coexec::test
