// Awaits use a bounded stack in every build, and the optimiser keeps nothing stale across one.
#include "support/support.hpp"

namespace coexec::test {
namespace {

// Runs `task` on a 256 KiB stack: as the worker's own task, or driven there by get().
int onSmallStack(Form form, Task<int> task) {
  ThreadPoolExecutor pool({.corePoolSize = 1, .threadFactory = ThreadFactory({.stackSize = 256U << 10U})});
  return submitWaiter(form, pool, [&] { return std::move(task); }).get();
}

constexpr std::array kDrivers{Form::Get, Form::AwaitOnPool};

TEST_CASE(ten_million_awaits_that_finish_at_once_fit_a_small_stack) {
  constexpr int kAwaits = 10'000'000;
  const auto loop = []() -> Task<int> {
    Pending ready;
    ready.promise.setValue(1);
    int sum = 0;
    while (sum < kAwaits) {
      sum += co_await returningTask(1);
      sum += co_await ready.future;
    }
    co_return sum;
  };
  BOOST_CHECK_EQUAL(onSmallStack(Form::AwaitOnPool, loop()), kAwaits);
}

constexpr int kDepth = 100'000;

Task<int> descend(int depth, Task<int> (*bottom)()) {
  if (depth == 0) co_return co_await bottom();
  co_return 1 + co_await descend(depth - 1, bottom);
}

Task<int> chainOf(int depth) {
  return descend(depth, [] { return returningTask(0); });
}

TEST_CASE(deep_chain_fits_a_small_stack_whether_it_returns_suspends_or_throws) {
  const auto sleeps = []() -> Task<int> {
    co_await sleepFor(1ms);
    co_return 0;
  };
  for (const Form driver : kDrivers) {
    BOOST_CHECK_EQUAL(onSmallStack(driver, chainOf(kDepth)), kDepth);
    BOOST_CHECK_EQUAL(onSmallStack(driver, descend(kDepth, sleeps)), kDepth);
  }
  CHECK_OUTCOME(onSmallStack(Form::AwaitOnPool, descend(kDepth, [] { return failingTask(); })),
                "failed(boom)");
}

TEST_CASE(other_coroutine_type_that_awaits_deep_chains_in_a_loop_does_not_grow_the_stack) {
  constexpr int kChains = 400;
  constexpr int kLinks = 1000;
  Pending total;
  const auto loop = [](Promise<int> result) -> Detached {
    int sum = 0;
    for (int turn = 0; turn < kDepth; ++turn) sum += co_await chainOf(turn < kChains ? kLinks : 1);
    result.setValue(sum);
  };
  const auto start = [&]() -> Task<int> {
    loop(std::move(total.promise));
    co_return co_await total.future;
  };
  BOOST_CHECK_EQUAL(onSmallStack(Form::AwaitOnPool, start()), kChains * kLinks + kDepth - kChains);
}

TEST_CASE(child_that_yields_after_a_deep_chain_does_not_starve_its_sibling) {
  bool siblingRan = false;
  const auto yielder = [&]() -> Task<int> {
    const int depth = co_await chainOf(kDepth);
    while (!siblingRan) co_await yield();
    co_return depth;
  };
  const auto sibling = [&]() -> Task<> {
    siblingRan = true;
    co_return;
  };
  const auto parent = [&]() -> Task<int> { co_return std::get<0>(co_await whenAll(yielder(), sibling())); };
  BOOST_CHECK_EQUAL(onSmallStack(Form::AwaitOnPool, parent()), kDepth);
}

Task<int> submitAndDescend(int depth, Task<int> (*bottom)()) {
  if (depth == 0) co_return co_await bottom();
  auto child = this_task::executor().submit(submitAndDescend(depth - 1, bottom));
  co_return 1 + co_await std::move(child);
}

TEST_CASE(deep_chain_of_submitted_coroutines_fits_a_small_stack) {
  BOOST_CHECK_EQUAL(
      onSmallStack(Form::AwaitOnPool, submitAndDescend(kDepth, [] { return returningTask(0); })), kDepth);
}

// The chain goes on through the first child or the second, which take different paths when forked.
Task<int> forkAndDescend(int depth, bool throughFirst, Task<int> (*bottom)()) {
  if (depth == 0) co_return co_await bottom();
  Task<int> first = forkAndDescend(depth - 1, throughFirst, bottom);
  Task<int> second = returningTask(1);
  if (!throughFirst) std::swap(first, second);
  const auto [left, right] = co_await whenAll(std::move(first), std::move(second));
  co_return left + right;
}

TEST_CASE(deep_chain_of_when_all_fits_a_small_stack_whether_it_returns_suspends_or_throws) {
  for (const Form driver : kDrivers) {
    for (const bool throughFirst : {true, false}) {
      const auto chain = [&](Task<int> (*bottom)()) {
        return onSmallStack(driver, forkAndDescend(kDepth, throughFirst, bottom));
      };
      BOOST_CHECK_EQUAL(chain([] { return returningTask(0); }), kDepth);
      BOOST_CHECK_EQUAL(chain([] { return returningAfter(1ms, 0); }), kDepth);
      if (throughFirst) CHECK_OUTCOME(chain([] { return failingTask(); }), "failed(boom)");
    }
  }
}

TEST_CASE(timeout_travels_down_a_deep_chain_of_when_all_on_a_small_stack) {
  auto chain = forkAndDescend(kDepth, true, [] { return returningAfter(kNever, 0); });
  CHECK_OUTCOME(onSmallStack(Form::AwaitOnPool, asTask(withTimeout(std::move(chain), 200ms))),
                "failed(timeout)");
}

TEST_CASE(loop_of_submissions_and_yields_fits_a_small_stack) {
  const auto loop = []() -> Task<int> {
    int sum = 0;
    while (sum < kDepth) {
      sum += co_await this_task::executor().submit(returning(1));
      co_await yield();
    }
    co_return sum;
  };
  BOOST_CHECK_EQUAL(onSmallStack(Form::AwaitOnPool, loop()), kDepth);
}

TEST_CASE(stop_request_travels_down_a_deep_chain_of_owners_on_a_small_stack) {
  static Gate reachedBottom;
  const auto sleeps = []() -> Task<int> {
    reachedBottom.open();
    co_await sleepFor(kNever);
    co_return 0;
  };
  const auto cancelChain = [&]() -> Task<int> {
    auto chain = this_task::executor().submit(submitAndDescend(kDepth / 10, sleeps));
    auto watcher = fixedThreadPool(1);
    co_await watcher.submit([] { reachedBottom.wait(); });
    chain.cancel(true);
    co_await chain.whenExited();
    co_return chain.isCancelled();
  };
  BOOST_CHECK_EQUAL(onSmallStack(Form::AwaitOnPool, cancelChain()), 1);
}

TEST_CASE(awaitable_that_resumes_inside_its_own_suspension_does_not_grow_the_stack) {
  const std::function resumeAtOnce = [](std::coroutine_handle<> handle) { handle.resume(); };
  const auto loop = [&]() -> Task<int> {
    int count = 0;
    for (; count < kDepth; ++count) co_await ResumeThrough{&resumeAtOnce};
    co_return count;
  };
  for (const Form driver : kDrivers) BOOST_CHECK_EQUAL(onSmallStack(driver, loop()), kDepth);
}

TEST_CASE(coroutine_that_changes_workers_keeps_its_own_stop_request_and_executor) {
  constexpr int kHops = 20;
  std::array<Pending, kHops> hops;
  Gate cancelled;
  std::array<Blocker, kHops> squatters;
  int intact = 0;
  auto pool = fixedThreadPool(2);
  auto traveller = pool.submit([&]() -> Task<> {
    static_cast<void>(this_task::stopToken());
    cancelled.wait();
    for (auto& hop : hops) {
      co_await shield(hop.future);
      if (this_task::stopRequested() && this_task::stopToken().stop_requested() &&
          &this_task::executor() == &pool)
        ++intact;
    }
  });
  settle();
  traveller.cancel(true);
  // Each squatter takes the worker that the coroutine has just left, and then frees the other one.
  for (int hop = 0; hop < kHops; ++hop) {
    pool.execute(squatters.at(hop).job());
    cancelled.open();
    squatters.at(hop).waitStarted();
    if (hop > 0) squatters.at(hop - 1).release();
    hops.at(hop).promise.setValue(1);
    settle();
  }
  squatters.back().release();
  traveller.whenExited().get();
  BOOST_CHECK_EQUAL(intact, kHops);
}

}  // namespace
}  // namespace coexec::test
