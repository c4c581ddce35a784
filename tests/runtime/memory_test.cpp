// Memory stays flat, and recycling hides nothing from AddressSanitizer.
#include "faults/footprint.hpp"
#include "support/support.hpp"

namespace coexec::test {
namespace {

constexpr std::size_t kMegabyte = 1U << 20U;

// `work(count)` must hold on to less than a pointer's worth of memory for each repetition.
void checkFlat(int count, const std::function<void(int)>& work) {
  work(count / 10);
  settleAndAwaitTrim();
  const auto before = heapBytesInUse();
  work(count);
  settleAndAwaitTrim();
  BOOST_CHECK_LT(heapBytesInUse(), before + kMegabyte / 4 + count * sizeof(void*) / 2);
}

TEST_CASE(timed_out_waits_on_a_future_that_never_ends_leave_nothing_behind) {
  Pending never;
  const auto loop = [&](Form form, int count) -> Task<> {
    for (int round = 0; round < count; ++round) {
      try {
        if (form == Form::Get) never.future.get(1us);
        if (form != Form::Get) co_await withTimeout(never.future, 1us);
      } catch (const TimeoutException&) {
      }
    }
  };
  auto pool = fixedThreadPool(8);
  for (const Form each : {Form::Get, Form::AwaitOnPool}) {
    checkFlat(rounds(500'000), [&](int count) {
      std::vector<Task<>> loops;
      while (loops.size() < 100) loops.push_back(loop(each, count / 100));
      static_cast<void>(pool.invokeAll(std::move(loops)).get());
    });
  }
}

TEST_CASE(waits_that_lose_a_race_leave_nothing_behind) {
  Pending never;
  auto pool = fixedThreadPool(1);
  const auto loop = [&](int count) -> Task<> {
    for (int round = 0; round < count; ++round) {
      auto race = pool.invokeAny(awaiting(never.future), returningTask(1));
      co_await std::move(race);
    }
  };
  checkFlat(rounds(1'000'000), [&](int count) { pool.submit(loop(count)).get(); });
}

TEST_CASE(receives_and_sleeps_that_lose_when_any_leave_nothing_behind) {
  Channel<int> silent(1);
  const auto loop = [&](int count) -> Task<> {
    for (int round = 0; round < count; ++round) co_await whenAny(silent.receive(), sleepFor(kNever), yield());
  };
  checkFlat(rounds(400'000), [&](int count) { loop(count).get(); });
}

TEST_CASE(cancelled_scheduled_tasks_leave_nothing_behind) {
  auto pool = fixedThreadPool(1);
  checkFlat(rounds(400'000), [&](int count) {
    for (int round = 0; round < count; ++round) pool.schedule(returning(1), kNever).cancel();
  });
}

TEST_CASE(long_timeouts_that_are_armed_and_cancelled_leave_nothing_behind) {
  const auto loop = [](int count) -> Task<> {
    for (int round = 0; round < count; ++round)
      co_await withTimeout(this_task::executor().submit(returning(1)), kNever);
  };
  auto pool = fixedThreadPool(1);
  checkFlat(rounds(1'000'000), [&](int count) { pool.submit(loop(count)).get(); });
}

TEST_CASE(cancelled_tasks_behind_a_busy_worker_leave_nothing_behind) {
  BusyPool busy(Queue::Bounded, 4);
  checkFlat(rounds(400'000), [&](int count) {
    for (int round = 0; round < count; ++round) busy.pool.submit(returning(1)).cancel();
  });
}

TEST_EACH_QUEUE(Storing, futures_made_on_one_thread_and_freed_on_another_use_bounded_memory) {
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  checkFlat(rounds(1'000'000), [&](int count) {
    for (int round = 0; round < count; round += 100) {
      for (int task = 1; task < 100; ++task) pool.submit(returning(1));
      pool.submit(returningTask(1)).get();
    }
  });
}

TEST_CASE(threads_that_come_and_go_take_their_caches_with_them) {
  checkFlat(rounds(400'000), [](int count) {
    for (int round = 0; round < count; round += 200) {
      std::jthread([] { static_cast<void>(fixedThreadPool(1).invokeAll(Jobs(200, returning(1))).get()); });
    }
  });
}

TEST_CASE(memory_follows_use_and_goes_back_after_a_burst) {
  const auto before = heapBytesInUse();
  BusyPool busy(Queue::Bounded, 1U << 20U);
  BOOST_CHECK_LT(heapBytesInUse(), before + kMegabyte);
  for (int task = 0; task < 200'000; ++task) busy.pool.submit(returning(1));
  const auto peak = heapBytesInUse();
  busy.blocker.release();
  settleAndAwaitTrim();
  BOOST_CHECK_LT(heapBytesInUse(), before + (peak - before) / 4);
}

TEST_CASE(memory_of_futures_that_outlive_their_pool_goes_back_too) {
  const auto before = heapBytesInUse();
  auto futures = fixedThreadPool(1).invokeAll(Jobs(200'000, returning(1))).get();
  const auto peak = heapBytesInUse();
  futures = decltype(futures)();
  settleAndAwaitTrim();
  BOOST_CHECK_LT(heapBytesInUse(), before + (peak - before) / 4);
}

TEST_CASE(blocks_that_are_kept_after_a_burst_have_a_limit) {
  settleAndAwaitTrim();
  const auto before = heapBytesInUse();
  const auto large = [](std::array<char, 3500> bytes) -> Task<char> { co_return bytes.back(); };
  {
    std::vector<Task<char>> unstarted;
    while (unstarted.size() < 60'000) unstarted.push_back(large({}));
    BOOST_CHECK_GT(heapBytesInUse(), before + 190 * kMegabyte);
  }
  BOOST_CHECK_LT(heapBytesInUse(), before + 140 * kMegabyte);
}

// A queue maps its own pages, and sanitizers keep shadows of those.
#ifndef COEXEC_TEST_SANITIZED
TEST_CASE(pages_of_a_drained_queue_go_back_whether_its_worker_sleeps_or_retires) {
  for (const bool retires : {false, true}) {
    settleAndAwaitTrim();
    const long before = residentBytes();
    BusyPool busy(Queue::Bounded, 1U << 20U);
    busy.pool.setKeepAliveTime(1ms);
    busy.pool.setAllowCoreThreadTimeOut(retires);
    for (int task = 0; task < 1'000'000; ++task) busy.pool.execute([] {});
    const long grown = residentBytes() - before;
    BOOST_CHECK_GT(grown, 32L << 20);
    busy.blocker.release();
    waitUntil([&] { return residentBytes() - before < grown / 4; });
  }
}
#endif

#ifdef COEXEC_TEST_ASAN
void checkAsanReports(const std::function<const int*()>& dangling) {
  const auto child = runInChildProcess([&] { BOOST_CHECK_EQUAL(*dangling(), 7); });
  BOOST_CHECK(!child.succeeded);
  CHECK_CONTAINS(child.output, "AddressSanitizer");
}

TEST_CASE(address_sanitizer_sees_a_result_used_after_its_future_is_gone) {
  checkAsanReports([] {
    auto future = fixedThreadPool(1).submit(returning(7));
    return &future.get();
  });
}

TEST_CASE(address_sanitizer_sees_a_local_used_after_its_coroutine_is_gone) {
  checkAsanReports([] {
    const int* address = nullptr;
    const auto task = [&]() -> Task<> {
      int local = 7;
      address = &local;
      co_await yield();
    };
    task().get();
    return address;
  });
}
#endif

}  // namespace
}  // namespace coexec::test
