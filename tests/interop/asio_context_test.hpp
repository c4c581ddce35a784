// Asio's handlers on our executors.
#pragma once

#include "asio_fixtures.hpp"

namespace coexec::test {
namespace {

void post(const net::any_io_executor& executor, std::function<void()> handler) {
  net::post(executor, std::move(handler));
}

TEST_CASE(handlers_run_on_the_pool_in_order_and_their_failures_are_reported) {
  Log log;
  ThreadPoolExecutor pool(reportingTo(log));
  AsioContext context(pool);
  post(context.get_executor(), [&] {
    post(context.get_executor(), [] { throw Boom(); });
    post(context.get_executor(), log.note("last"));
    log.add(&this_task::executor() == &pool ? "pool" : "elsewhere");
  });
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "pool boom last");
}

TEST_CASE(full_pool_neither_rejects_nor_drops_a_handler) {
  for (const RejectionPolicy& policy : {RejectionPolicy::abort(), RejectionPolicy::discard()}) {
    Log log;
    FullPool full(Queue::Bounded, policy);
    AsioContext context(full.pool);
    post(net::make_strand(net::any_io_executor(context.get_executor())), log.note("ran"));
    full.drain();
    BOOST_CHECK_EQUAL(log.text(), "ran");
    BOOST_CHECK_EQUAL(full.pool.rejectedCount(), 0U);
  }
}

TEST_CASE(shutdown_lets_an_asio_coroutine_finish_on_the_pool) {
  Log log;
  Pending pending;
  ThreadPoolExecutor pool(reportingTo(log));
  AsioContext context(pool);
  spawn(context.get_executor(), log, [&]() -> Coroutine {
    co_await toAsio(pending.future);
    net::steady_timer timer(context.get_executor(), 1ms);
    co_await timer.async_wait(net::use_awaitable);
    log.add(&this_task::executor() == &pool ? "pool" : "elsewhere");
  });
  pool.shutdown();
  pending.promise.setValue(1);
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "pool ok");
}

TEST_CASE(shutdown_now_stops_what_an_asio_coroutine_waits_for) {
  Log log;
  ThreadPoolExecutor pool(reportingTo(log));
  AsioContext context(pool);
  spawn(context.get_executor(), log, [&]() -> Coroutine { co_await toAsio(sleepUntilStopped(log)); });
  log.waitForEntries(1);
  pool.shutdownNow();
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped aborted");
}

TEST_CASE(work_after_shutdown_is_reported_once_and_runs_with_a_stop_requested) {
  Log log;
  ThreadPoolExecutor pool(reportingTo(log));
  AsioContext context(pool);
  pool.close();
  spawn(context.get_executor(), log, [&]() -> Coroutine {
    this_task::throwIfStopRequested();
    co_return;
  });
  log.waitForEntries(2);
  BOOST_CHECK_EQUAL(log.text(), "rejected interrupted");
}

TEST_CASE(handler_that_an_executor_drops_or_refuses_still_runs) {
  Log log;
  ScriptedExecutor dropping([](Runnable /*task*/) {});
  ScriptedExecutor refusing([](Runnable /*task*/) { throw Boom(); });
  for (Executor* executor : {&dropping, &refusing}) {
    AsioContext context(*executor);
    const std::size_t before = log.size();
    spawn(context.get_executor(), log, []() -> Coroutine { co_await toAsio(returningTask(1)); });
    log.waitForEntries(before + 1);
  }
  BOOST_CHECK_EQUAL(log.text(), "ok ok");
}

TEST_CASE(destroying_the_context_destroys_its_pending_work_and_frees_the_executor) {
  Log log;
  ManualExecutor executor;
  {
    AsioContext context(executor);
    spawn(context.get_executor(), log, [&]() -> Coroutine {
      const Farewell farewell(log, "unwound");
      net::steady_timer timer(context.get_executor(), kNever);
      co_await timer.async_wait(net::use_awaitable);
    });
    executor.runUntilIdle();
    post(context.get_executor(),
         [&log, farewell = std::make_shared<Farewell>(log, "dropped")] { log.add("ran"); });
  }
  executor.close();
  BOOST_CHECK_EQUAL(log.text(), "dropped unwound");
}

TEST_CASE(failure_that_a_destroyed_context_never_delivered_is_reported) {
  Log log;
  ThreadPoolExecutor pool(reportingTo(log));
  {
    AsioContext context(pool);
    asyncWait(context.get_executor(), failingWhenStopped("late"), LogOutcome{&log});
  }
  BOOST_CHECK_EQUAL(log.text(), "late");
}

TEST_CASE(task_under_an_asio_coroutine_follows_the_virtual_clock) {
  Log log;
  ManualExecutor executor;
  AsioContext context(executor);
  spawn(context.get_executor(), log, []() -> Coroutine { co_await toAsio(returningAfter(kNever, 1)); });
  executor.advance(kNever);
  BOOST_CHECK_EQUAL(log.text(), "ok");
}

TEST_CASE(either_of_two_work_guards_made_at_once_keeps_handlers_on_the_pool) {
  for (const std::size_t dropped : {0U, 1U}) {
    Log log;
    Gate mayStart;
    ThreadPoolExecutor pool(reportingTo(log));
    pool.setThreadFactory([&](Runnable body) {
      mayStart.wait();
      return std::thread([body = std::move(body)]() mutable { body.run(); });
    });
    AsioContext context(pool);
    std::array<net::any_io_executor, 2> guards;
    std::deque<Background> makers;
    for (net::any_io_executor& guard : guards) {
      makers.emplace_back([&context, made = &guard] {
        *made = net::prefer(context.get_executor(), net::execution::outstanding_work.tracked);
      });
      BOOST_CHECK(makers.back().isBlocked());
    }
    mayStart.open();
    for (Background& maker : makers) BOOST_CHECK_EQUAL(maker.outcome(), "ok");
    guards.at(dropped) = {};
    pool.shutdown();
    post(context.get_executor(), log.note("ran"));
    guards = {};
    pool.close();
    log.waitForEntries(1);
    BOOST_CHECK_EQUAL(log.text(), "ran");
  }
}

TEST_CASE(wait_that_begins_as_its_context_is_destroyed_stops_what_it_owns) {
  Blocker blocker;
  ThreadPoolExecutor pool(poolOptions(1, 1));
  Future<int> running = pool.submit(blocker.job());
  blocker.waitStarted();
  {
    ManualExecutor neverRun;
    AsioContext context(neverRun);
    std::shared_ptr<void> waitsWhenDropped(nullptr, [&, home = context.get_executor()](void*) {
      asyncWait(home, std::move(running), [](const std::exception_ptr&, int) {});
    });
    post(context.get_executor(), [held = std::move(waitsWhenDropped)] {});
  }
  BOOST_CHECK_EQUAL(blocker.stopped(), 1);
  BOOST_CHECK_EQUAL(blocker.running(), 0);
  blocker.release();
}

TEST_CASE(executor_answers_for_its_properties_and_equals_those_of_its_own_context) {
  namespace execution = net::execution;
  auto pool = fixedThreadPool(1);
  AsioContext context(pool);
  AsioContext other(pool);
  const auto plain = net::require(context.get_executor(), execution::blocking.never);
  const auto tracked = net::require(plain, execution::outstanding_work.tracked);
  const auto untracked = net::require(tracked, execution::outstanding_work.untracked);
  BOOST_CHECK(net::query(plain, execution::blocking) == execution::blocking.never);
  BOOST_CHECK(net::query(tracked, execution::outstanding_work) == execution::outstanding_work.tracked);
  BOOST_CHECK(net::query(untracked, execution::outstanding_work) == execution::outstanding_work.untracked);
  BOOST_CHECK(plain == tracked);
  BOOST_CHECK(plain != other.get_executor());
}

TEST_CASE(task_under_an_asio_coroutine_has_the_executor_of_the_context) {
  Log log;
  ThreadPoolExecutor pool(reportingTo(log));
  AsioContext context(pool);
  const auto look = [&]() -> Task<> {
    log.add(&this_task::executor() == &pool ? "pool" : "elsewhere");
    co_return;
  };
  spawn(context.get_executor(), log, [&]() -> Coroutine { co_await toAsio(look()); });
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "pool ok");
}

}  // namespace
}  // namespace coexec::test
