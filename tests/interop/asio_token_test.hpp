// We wait for Asio.
#pragma once

#include "asio_fixtures.hpp"

namespace coexec::test {
namespace {

// An operation that does not name its executor, and does as `start` says with its handler.
template <typename Signature>
auto custom(const net::any_io_executor& executor, auto start) {
  const auto token = useTask(executor);
  return net::async_initiate<decltype(token), Signature>(start, token);
}

TEST_EACH_FORM(task_gets_the_values_and_errors_of_an_operation) {
  RunningContext running;
  SocketPair sockets(running.executor());
  std::string text(5, ' ');
  net::write(sockets.far, net::buffer("hello", 5));
  sockets.far.close();
  BOOST_CHECK_EQUAL(waitOn(form, net::async_read(sockets.near, net::buffer(text), useTask)), 5U);
  BOOST_CHECK_EQUAL(text, "hello");
  try {
    waitOn(form, net::async_read(sockets.near, net::buffer(text), useTask));
    BOOST_ERROR("the read succeeded");
  } catch (...) {
    BOOST_CHECK_EQUAL(describeInAsio(std::current_exception()), "eof");
  }
}

TEST_CASE(several_values_come_as_a_tuple_and_a_failed_start_is_thrown) {
  RunningContext running;
  const auto givePair = [](auto handler) { handler(1, std::make_unique<int>(2)); };
  const auto [first, second] = custom<void(int, std::unique_ptr<int>)>(running.executor(), givePair).get();
  BOOST_CHECK_EQUAL(first + *second, 3);
  CHECK_OUTCOME(custom<void()>(running.executor(), [](auto /*handler*/) { throw Boom(); }).get(), "boom");
  CHECK_OUTCOME(custom<void()>(running.executor(), [](auto /*handler*/) {}).get(), "cancelled");
}

TEST_CASE(task_comes_back_to_its_own_executor) {
  RunningContext running;
  auto pool = fixedThreadPool(1);
  const auto stays = [&]() -> Task<bool> {
    const std::thread::id worker = currentThread();
    net::steady_timer timer(running.executor(), 1ms);
    co_await timer.async_wait(useTask);
    co_return currentThread() == worker;
  };
  BOOST_CHECK(pool.submit(stays).get());
}

TEST_CASE(stopped_task_starts_no_operation) {
  RunningContext running;
  bool started = false;
  whileStopped([&] {
    CHECK_OUTCOME(custom<void()>(running.executor(), [&](auto /*handler*/) { started = true; }).get(),
                  "interrupted");
  });
  BOOST_CHECK(!started);
}

TEST_EACH_FORM(time_limit_cancels_through_the_named_object) {
  RunningContext running;
  net::steady_timer timer(running.executor(), kNever);
  CHECK_OUTCOME(waitAtMost(form, timer.async_wait(useTask(timer)), 1ms), "timeout");
  BOOST_CHECK_EQUAL(timer.cancel(), 0U);
}

TEST_CASE(stop_reaches_a_composed_read_between_its_steps) {
  RunningContext running(2);
  for (int round = 0; round < rounds(500); ++round) {
    SocketPair sockets(running.executor());
    std::string text(100, ' ');
    std::atomic<bool> reading = false;
    // Each step reads one byte of those that are there, so most of the time no step is pending.
    const auto byteByByte = [&](const AsioErrorCode& error, std::size_t /*count*/) {
      reading = true;
      return std::size_t{error ? 0U : 1U};
    };
    net::write(sockets.far, net::buffer(text, 99));
    Background reader(
        [&] { net::async_read(sockets.near, net::buffer(text), byteByByte, useTask(sockets.near)).get(); });
    while (!reading) std::this_thread::yield();
    reader.interrupt();
    BOOST_REQUIRE_EQUAL(reader.outcome(), "interrupted");
  }
}

TEST_CASE(stopped_task_waits_for_an_operation_that_cannot_be_cancelled) {
  RunningContext running;
  Gate started;
  std::function<void(int)> complete;
  const auto keepHandler = [&](auto handler) {
    complete = handler;
    started.open();
  };
  int result = 0;
  Background waiter([&] { result = custom<void(int)>(running.executor(), keepHandler).get(); });
  started.wait();
  waiter.interrupt();
  BOOST_CHECK(waiter.isBlocked());
  net::post(running.executor(), [&] { std::exchange(complete, nullptr)(7); });
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  BOOST_CHECK_EQUAL(result, 7);
}

TEST_CASE(destroying_the_context_unwinds_an_asio_coroutine_before_the_task_that_awaits_it) {
  Log log;
  auto pool = fixedThreadPool(1);
  Future<> task;
  {
    RunningContext running;
    const Body body = [&]() -> Coroutine {
      const Farewell farewell(log, "inner");
      net::steady_timer timer(co_await net::this_coro::executor, kNever);
      log.add("waiting");
      co_await timer.async_wait(net::use_awaitable);
    };
    task = pool.submit(net::co_spawn(running.executor(), body, useTask));
    task.onDone([&] { log.add("outer"); });
    log.waitForEntries(1);
  }
  CHECK_OUTCOME(task.get(), "failed(cancelled)");
  log.waitForEntries(3);
  BOOST_CHECK_EQUAL(log.text(), "waiting inner outer");
}

TEST_CASE(destroying_the_context_ends_a_task_only_after_what_its_asio_coroutine_owns_has_exited) {
  Blocker blocker(OnStop::Stay);
  auto pool = fixedThreadPool(2);
  auto running = std::make_unique<RunningContext>();
  const Body body = [&]() -> Coroutine { co_await toAsio(pool.submit(blocker.job())); };
  Future<> task = pool.submit(net::co_spawn(running->executor(), body, useTask));
  blocker.waitStarted();
  settle();
  Background destroyer([&] { running.reset(); });
  blocker.waitStopped();
  BOOST_CHECK(destroyer.isBlocked());
  BOOST_CHECK(!task.isDone());
  blocker.release();
  CHECK_OUTCOME(task.get(), "failed(cancelled)");
}

TEST_CASE(destroying_the_context_ends_a_task_that_it_owns_and_that_awaits_it) {
  for (const bool timersFirst : {false, true}) {
    Log log;
    {
      net::io_context io;
      // Asio ends its services newest first, so this decides whether the timer's handler is dropped before
      // ours.
      if (timersFirst) net::steady_timer(io).cancel();
      const auto nested = [&]() -> Task<int> {
        const Farewell farewell(log, "task");
        net::steady_timer timer(io, kNever);
        co_await timer.async_wait(useTask);
        co_return 0;
      };
      spawn(io.get_executor(), log, [&log, nested]() -> Coroutine {
        const Farewell farewell(log, "owner");
        co_await toAsio(nested());
      });
      io.poll();
    }
    BOOST_CHECK_EQUAL(log.text(), "task owner");
  }
}

#ifdef COEXEC_ASIO_HAS_CANCELLATION

TEST_CASE(time_limit_cancels_one_operation_and_not_its_neighbour) {
  Log log;
  net::io_context io;
  net::steady_timer timer(io, kNever);
  timer.async_wait([&](const AsioErrorCode& /*error*/) { log.add("neighbour"); });
  asyncWait(io.get_executor(), withTimeout(timer.async_wait(useTask(timer)), 1ms), LogOutcome{&log});
  while (log.size() == 0) io.run_one();
  io.poll();
  BOOST_CHECK_EQUAL(log.text(), "timeout");
}

TEST_CASE(stop_crosses_to_asio_and_back) {
  Log log;
  auto pool = fixedThreadPool(1);
  RunningContext running;
  const Body body = [&]() -> Coroutine {
    const Farewell farewell(log, "asio");
    co_await toAsio(pool.submit(lingerWhenStopped(log)));
  };
  Background waiter([&] { net::co_spawn(running.executor(), body, useTask).get(); });
  log.waitForEntries(1);
  waiter.interrupt();
  BOOST_CHECK_EQUAL(waiter.outcome(), "interrupted");
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped asio");
}

#endif

}  // namespace
}  // namespace coexec::test
