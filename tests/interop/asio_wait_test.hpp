// Asio waits for us.
#pragma once

#include "asio_fixtures.hpp"

namespace coexec::test {
namespace {

TEST_CASE(asio_coroutine_gets_values_and_failures) {
  Log log;
  auto pool = fixedThreadPool(1);
  net::io_context io;
  spawn(io.get_executor(), log, [&]() -> Coroutine {
    log.add(std::to_string(co_await toAsio(pool.submit(returningTask(1)))));
    Future<int> named = pool.submit(returning(2));
    const int& value = co_await toAsio(named);
    BOOST_CHECK(&value == &named.resultNow());
    co_await toAsio(sleepFor(1ms));
    co_await toAsio(pool.submit(failingTask()));
  });
  spawn(io.get_executor(), log, [&]() -> Coroutine {
    co_await toAsio(pool.whenTerminated());
    co_await toAsio(failingTask("unwrapped"));
  });
  while (log.size() < 2) io.run_one();
  pool.shutdown();
  io.run();
  BOOST_CHECK_EQUAL(log.text(), "1 failed(boom) unwrapped");
}

TEST_CASE(asio_coroutine_and_its_task_stay_on_their_strand) {
  Log log;
  auto pool = fixedThreadPool(2);
  RunningContext running(2);
  const auto strand = net::make_strand(running.executor());
  std::atomic<int> strays = 0;
  const auto hop = [&]() -> Task<int> {
    for (int count = 0; count < 3; ++count) {
      strays += strand.running_in_this_thread() ? 0 : 1;
      co_await pool.submit(returningTask(count));
      co_await sleepFor(1us);
    }
    co_return 0;
  };
  spawn(strand, log, [&]() -> Coroutine {
    for (int round = 0; round < rounds(1000); ++round) {
      co_await toAsio(hop());
      co_await toAsio(pool.submit(returningTask(round)));
      strays += strand.running_in_this_thread() ? 0 : 1;
    }
  });
  log.waitForEntries(1);
  BOOST_CHECK_EQUAL(log.text(), "ok");
  BOOST_CHECK_EQUAL(strays, 0);
}

TEST_CASE(callback_runs_later_and_on_its_own_executor) {
  Log log;
  RunningContext other;
  net::io_context io;
  asyncWait(io.get_executor(), returningTask(7),
            net::bind_executor(other.executor(), [&](const std::exception_ptr& failure, int value) {
              log.add(describe(failure) + (other.isCurrent() ? " there " : " here ") + std::to_string(value));
            }));
  log.add("returned");
  io.run();
  log.waitForEntries(2);
  BOOST_CHECK_EQUAL(log.text(), "returned ok there 7");
}

TEST_CASE(task_keeps_the_bindings_of_whoever_began_the_wait) {
  Log log;
  TaskLocal<int> request;
  net::io_context io;
  const auto read = [&]() -> Task<int> {
    co_await yield();
    log.add(request.get() != nullptr ? std::to_string(*request.get()) : "unbound");
    co_return 0;
  };
  {
    const auto bound = request.bind(7);
    asyncWait(io.get_executor(), read(), LogOutcome{&log});
  }
  io.run();
  BOOST_CHECK_EQUAL(log.text(), "7 ok");
}

TEST_CASE(what_a_callback_throws_leaves_run) {
  net::io_context io;
  asyncWait(io.get_executor(), failingTask(),
            [](const std::exception_ptr& failure, int /*value*/) { std::rethrow_exception(failure); });
  CHECK_OUTCOME(io.run(), "boom");
}

TEST_CASE(stop_token_aborts_the_wait_once_its_task_has_exited) {
  Log log;
  Blocker blocker(OnStop::Linger);
  auto pool = fixedThreadPool(1);
  RunningContext running;
  std::stop_source stop;
  spawn(running.executor(), log, [&]() -> Coroutine {
    Future<int> owned = pool.submit(blocker.job());
    co_await toAsio(std::move(owned), stop.get_token());
  });
  blocker.waitStarted();
  stop.request_stop();
  log.waitForEntries(1);
  BOOST_CHECK_EQUAL(log.text(), "aborted");
  BOOST_CHECK_EQUAL(blocker.running(), 0);
}

TEST_CASE(wait_that_never_begins_still_stops_its_task) {
  Blocker blocker(OnStop::Linger);
  auto pool = fixedThreadPool(1);
  Future<int> owned = pool.submit(blocker.job());
  blocker.waitStarted();
  static_cast<void>(toAsio(std::move(owned)));
  BOOST_CHECK_EQUAL(blocker.running(), 0);
}

TEST_CASE(destroying_the_context_unwinds_the_task_before_its_owner) {
  Log log;
  {
    net::io_context io;
    spawn(io.get_executor(), log, [&]() -> Coroutine {
      const Farewell farewell(log, "owner");
      co_await toAsio(lingerWhenStopped(log));
    });
    io.poll();
  }
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped owner");
}

TEST_CASE(destroying_the_context_joins_an_owned_future_and_leaves_a_named_one) {
  Log log;
  Pending watched;
  Blocker blocker(OnStop::Linger);
  auto pool = fixedThreadPool(1);
  {
    net::io_context io;
    asyncWait(io.get_executor(), watched.future, LogOutcome{&log});
    io.poll();
    asyncWait(io.get_executor(), Future<int>(pool.submit(blocker.job())), LogOutcome{&log});
    blocker.waitStarted();
  }
  BOOST_CHECK_EQUAL(blocker.running(), 0);
  BOOST_CHECK(watched.promise.setValue(1));
  BOOST_CHECK_EQUAL(log.text(), "");
}

TEST_CASE(item_that_a_destroyed_context_never_delivered_goes_back) {
  Log log;
  Channel<int> channel(1);
  {
    net::io_context io;
    asyncWait(io.get_executor(), channel.receive(), LogOutcome{&log});
    io.poll();
    BOOST_CHECK(channel.trySend(5));
  }
  BOOST_CHECK(channel.tryReceive() == 5);
}

TEST_CASE(context_may_be_destroyed_while_its_wait_is_being_woken) {
  auto pool = fixedThreadPool(1);
  for (int round = 0; round < rounds(5000); ++round) {
    Log log;
    Pending pending;
    Future<int> waker;
    {
      net::io_context io;
      spawn(net::make_strand(net::any_io_executor(io.get_executor())), log, [&]() -> Coroutine {
        const Farewell farewell(log, "gone");
        co_await toAsio(pending.future);
      });
      io.poll();
      waker = pool.submit([&] { return pending.promise.setValue(1) ? 1 : 0; });
      if (round % 2 == 0) std::this_thread::yield();
    }
    BOOST_REQUIRE_EQUAL(waker.get(), 1);
    BOOST_REQUIRE_EQUAL(log.text(), "gone");
  }
}

// An io_context's executor that throws once `refusing` is set.
struct RefusingExecutor {
  void execute(auto handler) const {
    if (*refusing) throw Boom();
    net::post(*io, std::move(handler));
  }
  net::execution_context& query(net::execution::context_t) const noexcept { return *io; }
  RefusingExecutor require(net::execution::blocking_t::never_t) const noexcept { return *this; }
  bool operator==(const RefusingExecutor&) const noexcept = default;

  net::io_context* io;
  std::atomic<bool>* refusing;
};

TEST_CASE(wait_whose_executor_refuses_it_is_stopped_and_still_completes) {
  Log log;
  Pending pending;
  std::atomic<bool> refusing = false;
  RunningContext other;
  net::io_context io;
  const auto twoWaits = [&]() -> Task<int> {
    co_await pending.future;
    co_return co_await sleepUntilStopped(log);
  };
  asyncWait(RefusingExecutor{&io, &refusing}, twoWaits(),
            net::bind_executor(other.executor(), LogOutcome{&log}));
  io.poll();
  refusing = true;
  pending.promise.setValue(1);
  log.waitForEntries(3);
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped aborted");
}

#ifdef COEXEC_ASIO_HAS_CANCELLATION

TEST_CASE(only_a_terminal_cancellation_stops_the_wait) {
  Log log;
  net::io_context io;
  net::cancellation_signal signal;
  asyncWait(io.get_executor(), sleepUntilStopped(log),
            net::bind_cancellation_slot(signal.slot(), LogOutcome{&log}));
  signal.emit(net::cancellation_type::total | net::cancellation_type::partial);
  io.poll();
  BOOST_CHECK_EQUAL(log.text(), "asleep");
  signal.emit(net::cancellation_type::terminal);
  io.run();
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped aborted");
}

#endif

}  // namespace
}  // namespace coexec::test
