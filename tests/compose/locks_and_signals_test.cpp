// Mutex, Semaphore, Event and Latch.
#include "support/support.hpp"

namespace coexec::test {
namespace {

int freePermits(Semaphore& semaphore) {
  std::vector<Semaphore::Permit> taken;
  while (auto permit = semaphore.tryAcquire()) taken.push_back(std::move(*permit));
  return static_cast<int>(taken.size());
}

// Holds a permit for 10 ms, and gives `id`.
Task<int> visiting(Semaphore& semaphore, int id) {
  const auto permit = co_await semaphore.acquire();
  co_return co_await returningAfter(10ms, id);
}

TEST_CASE(negative_counts_are_refused) {
  CHECK_OUTCOME(Semaphore(-1), "invalid_argument");
  CHECK_OUTCOME(Latch(-1), "invalid_argument");
}

TEST_EACH_FORM(permit_goes_back_once_when_it_is_destroyed_released_or_overwritten) {
  Semaphore semaphore(3);
  {
    auto first = waitOn(form, semaphore.acquire());
    auto second = waitOn(form, semaphore.acquire());
    const auto third = waitOn(form, semaphore.acquire());
    BOOST_CHECK_EQUAL(freePermits(semaphore), 0);
    first = std::move(second);
    BOOST_CHECK(first);
    BOOST_CHECK_EQUAL(freePermits(semaphore), 1);
    first.release();
    first.release();
    BOOST_CHECK(!first);
    BOOST_CHECK_EQUAL(freePermits(semaphore), 2);
  }
  BOOST_CHECK_EQUAL(freePermits(semaphore), 3);
}

TEST_EACH_FORM(empty_semaphore_waits_until_a_permit_is_added) {
  Semaphore semaphore(0);
  Background waiter([&] { waitOn(form, semaphore.acquire()); });
  BOOST_CHECK(waiter.isBlocked());
  semaphore.release();
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  BOOST_CHECK_EQUAL(freePermits(semaphore), 1);
}

TEST_CASE(semaphore_admits_as_many_as_it_has_permits_in_order_of_arrival) {
  Semaphore semaphore(2);
  Timeline timeline;
  for (int id = 1; id <= 4; ++id) timeline.start(visiting(semaphore, id));
  BOOST_CHECK_EQUAL(timeline.play(visiting(semaphore, 5)), "1@10 2@10 3@20 4@20 5@30");
}

TEST_CASE(mutex_goes_to_threads_and_coroutines_in_order_of_arrival) {
  Log log;
  Mutex mutex;
  const auto enter = [&](int id) -> Task<> {
    const auto guard = co_await mutex.lock();
    log.add(std::to_string(id));
  };
  auto pool = fixedThreadPool(3);
  auto held = mutex.lock().get();
  for (int id = 1; id <= 4; ++id) {
    submitWaiter(id % 2 == 0 ? Form::Get : Form::AwaitOnPool, pool, [&, id] { return enter(id); });
    settle();
  }
  held.release();
  enter(5).get();
  BOOST_CHECK_EQUAL(log.text(), "1 2 3 4 5");
}

TEST_CASE(newcomer_does_not_overtake_a_waiter_that_has_yet_to_resume) {
  Mutex mutex;
  Timeline timeline;
  auto held = mutex.tryLock();
  BOOST_REQUIRE(held);
  timeline.start(asTask(mutex.lock()));
  held.reset();
  BOOST_CHECK(!mutex.tryLock());
  BOOST_CHECK_EQUAL(timeline.log.text(), "");
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(timeline.log.text(), "0@0");
  BOOST_CHECK(mutex.tryLock());
}

TEST_EACH_FORM(lock_that_is_interrupted_or_times_out_takes_nothing) {
  Mutex mutex;
  whileStopped([&] { CHECK_OUTCOME(waitOn(form, mutex.lock()), "interrupted"); });
  auto held = waitAtMost(form, mutex.lock(), 0s);
  CHECK_OUTCOME(waitAtMost(form, mutex.lock(), 0s), "timeout");
  CHECK_OUTCOME(waitAtMost(form, mutex.lock(), 1ms), "timeout");
  Background waiter([&] { waitOn(form, mutex.lock()); });
  BOOST_CHECK_EQUAL(waiter.interruptedOutcome(), "interrupted");
  BOOST_CHECK(!mutex.tryLock());
  held.release();
  BOOST_CHECK(mutex.tryLock());
}

TEST_CASE(permit_passes_over_waiters_that_were_stopped_before_or_after_it_was_offered) {
  Semaphore semaphore(0);
  Timeline timeline;
  auto offered = timeline.start(visiting(semaphore, 1));
  auto waiting = timeline.start(visiting(semaphore, 2));
  timeline.start(visiting(semaphore, 3));
  waiting.cancel(true);
  semaphore.release();
  offered.cancel(true);
  timeline.executor.advance(1s);
  BOOST_CHECK_EQUAL(timeline.log.text(), "interrupted@0 interrupted@0 3@10");
  BOOST_CHECK_EQUAL(freePermits(semaphore), 1);
}

TEST_EACH_FORM(race_between_two_free_semaphores_takes_one_permit) {
  std::array semaphores{Semaphore(1), Semaphore(1)};
  const auto winner = waitOn(form, whenAny(semaphores[0].acquire(), semaphores[1].acquire()));
  BOOST_CHECK_EQUAL(freePermits(semaphores.at(winner.index())), 0);
  BOOST_CHECK_EQUAL(freePermits(semaphores.at(1 - winner.index())), 1);
}

TEST_CASE(permit_offered_to_an_acquire_that_then_loses_goes_to_the_next_waiter) {
  Semaphore first(0);
  Semaphore second(0);
  const auto holdEither = [&]() -> Task<int> {
    const auto winner = co_await whenAny(first.acquire(), second.acquire());
    co_return co_await returningAfter(50ms, static_cast<int>(winner.index()));
  };
  Timeline timeline;
  timeline.start(holdEither());
  timeline.start(visiting(second, 7));
  first.release();
  second.release();
  timeline.executor.advance(1s);
  BOOST_CHECK_EQUAL(timeline.log.text(), "7@10 0@50");
  BOOST_CHECK_EQUAL(freePermits(first), 1);
  BOOST_CHECK_EQUAL(freePermits(second), 1);
}

TEST_CASE(threads_and_coroutines_with_timeouts_never_exceed_or_lose_the_permits) {
  for (const int permits : {1, 3}) {
    Semaphore semaphore(permits);
    std::atomic<int> inside = 0;
    const auto countExcess = [&]() -> Task<int> {
      int excess = 0;
      for (int round = 0; round < rounds(5'000); ++round) {
        const Duration limit = round % 2 == 0 ? Duration(kNever) : Duration(round % 7 * 5us);
        try {
          const auto permit = co_await withTimeout(semaphore.acquire(), limit);
          if (++inside > permits) ++excess;
          co_await yield();
          --inside;
        } catch (const TimeoutException&) {
        }
      }
      co_return excess;
    };
    auto pool = fixedThreadPool(5);
    std::vector<Future<int>> contenders;
    for (int pair = 0; pair < 3; ++pair) {
      for (const Form each : {Form::Get, Form::AwaitOnPool})
        contenders.push_back(submitWaiter(each, pool, [&] { return countExcess(); }));
    }
    for (auto& contender : contenders) BOOST_CHECK_EQUAL(contender.get(), 0);
    BOOST_CHECK_EQUAL(freePermits(semaphore), permits);
  }
}

TEST_CASE(long_line_of_coroutines_passes_a_mutex_along_and_sees_each_others_writes) {
  constexpr int kLine = rounds(100'000);
  Mutex mutex;
  int count = 0;
  const auto increment = [&]() -> Task<> {
    const auto guard = co_await mutex.lock();
    ++count;
  };
  auto pool = fixedThreadPool(2);
  auto held = mutex.lock().get();
  for (int index = 0; index < kLine; ++index) pool.execute(increment());
  held.release();
  pool.close();
  BOOST_CHECK_EQUAL(count, kLine);
}

TEST_CASE(event_wakes_every_thread_and_coroutine_in_order_of_arrival) {
  Event event;
  const auto waiter = [&](int id) -> Task<int> {
    co_await event.wait();
    co_return id;
  };
  Timeline timeline;
  timeline.start(waiter(1));
  Background thread([&] { event.wait().get(); });
  BOOST_CHECK(thread.isBlocked());
  timeline.start(waiter(2));
  BOOST_CHECK(!event.isSet());
  event.set();
  BOOST_CHECK(event.isSet());
  BOOST_CHECK_EQUAL(thread.outcome(), "ok");
  BOOST_CHECK_EQUAL(timeline.play(waiter(3)), "1@0 2@0 3@0");
}

TEST_EACH_FORM(wait_for_an_event_ends_on_a_timeout_or_a_stop_request_unless_it_is_set) {
  Event event;
  CHECK_OUTCOME(waitAtMost(form, event.wait(), 1ms), "timeout");
  Background waiter([&] { waitOn(form, event.wait()); });
  BOOST_CHECK_EQUAL(waiter.interruptedOutcome(), "interrupted");
  whileStopped([&] { CHECK_OUTCOME(waitOn(form, event.wait()), "interrupted"); });
  event.set();
  event.set();
  whileStopped([&] { CHECK_OUTCOME(waitOn(form, event.wait()), "ok"); });
  CHECK_OUTCOME(waitAtMost(form, event.wait(), 0s), "ok");
}

TEST_CASE(reset_holds_later_waits_but_not_those_already_woken) {
  Event event;
  Timeline timeline;
  timeline.start(asTask(event.wait()));
  event.set();
  event.reset();
  BOOST_CHECK_EQUAL(timeline.play(asTask(withTimeout(event.wait(), 10ms))), "0@0 timeout@10");
}

TEST_EACH_FORM(latch_opens_for_good_at_zero) {
  Latch latch(2);
  Background waiter([&] { waitOn(form, latch.wait()); });
  latch.countDown();
  BOOST_CHECK_EQUAL(latch.count(), 1U);
  BOOST_CHECK(waiter.isBlocked());
  CHECK_OUTCOME(waitAtMost(form, latch.wait(), 1ms), "timeout");
  whileStopped([&] { CHECK_OUTCOME(waitOn(form, latch.wait()), "interrupted"); });
  latch.countDown();
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  latch.countDown();
  BOOST_CHECK_EQUAL(latch.count(), 0U);
  whileStopped([&] { CHECK_OUTCOME(waitOn(form, latch.wait()), "ok"); });
}

TEST_CASE(latch_of_zero_starts_open) { CHECK_OUTCOME(Latch(0).wait().get(0s), "ok"); }

// The sanitizers see a waker that touches the object after the waiter has freed it.
TEST_CASE(waiter_sees_earlier_writes_and_may_destroy_the_object_at_once) {
  auto pool = fixedThreadPool(2);
  int sum = 0;
  for (int round = 0; round < rounds(20'000); ++round) {
    std::array<int, 3> written{};
    auto latch = std::make_unique<Latch>(2);
    auto semaphore = std::make_unique<Semaphore>(0);
    const auto write = [&, latch = latch.get(), semaphore = semaphore.get()](std::size_t index) {
      written.at(index) = 1;
      index < 2 ? latch->countDown() : semaphore->release();
    };
    for (std::size_t index = 0; index < written.size(); ++index) pool.submit(write, index);
    latch->wait().get();
    latch.reset();
    semaphore->acquire().get().release();
    semaphore.reset();
    sum += written[0] + written[1] + written[2];
  }
  BOOST_CHECK_EQUAL(sum, 3 * rounds(20'000));
}

}  // namespace
}  // namespace coexec::test
