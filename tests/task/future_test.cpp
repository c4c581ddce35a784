#include "support/support.hpp"

namespace coexec::test {
namespace {

static_assert(std::movable<Future<int>> && !std::copyable<Future<int>>);
static_assert(std::copyable<SharedFuture<int>>);
static_assert(std::same_as<ResultOf<Future<int>&>, int&>);
static_assert(std::same_as<ResultOf<Future<int>>, int>);
static_assert(std::same_as<ResultOf<SharedFuture<int>&>, const int&>);
static_assert(std::same_as<ResultOf<SharedFuture<int>>, int>);

TEST_CASE(pending_future_has_no_outcome_yet) {
  BusyPool busy;
  auto queued = busy.pool.submit(returning(1));
  for (auto* future : {&busy.running, &queued}) {
    BOOST_CHECK(future->valid() && !future->isDone() && !future->isCancelled());
    BOOST_CHECK(future->state() == FutureState::Running);
    CHECK_OUTCOME(future->resultNow(), "logic_error");
    CHECK_OUTCOME(future->exceptionNow(), "logic_error");
  }
}

TEST_EACH_FORM(value_is_final_and_can_be_read_again) {
  auto pool = fixedThreadPool(1);
  auto future = pool.submit(returning(7));
  const int& value = waitOn(form, future);
  BOOST_CHECK(!future.cancel(true));
  BOOST_CHECK_EQUAL(value, 7);
  BOOST_CHECK_EQUAL(&waitOn(form, future), &value);
  BOOST_CHECK(future.isDone() && !future.isCancelled() && future.state() == FutureState::Success);
  BOOST_CHECK_EQUAL(future.resultNow(), 7);
  CHECK_OUTCOME(future.exceptionNow(), "logic_error");
}

TEST_EACH_FORM(failure_is_final_and_spares_the_worker) {
  auto pool = fixedThreadPool(1);
  const auto worker = pool.submit(currentThread).get();
  auto future = pool.submit(failing());
  CHECK_OUTCOME(waitOn(form, future), "failed(boom)");
  BOOST_CHECK(!future.cancel(true));
  CHECK_OUTCOME(waitOn(form, future), "failed(boom)");
  BOOST_CHECK(future.isDone() && !future.isCancelled() && future.state() == FutureState::Failed);
  BOOST_CHECK_EQUAL(describe(future.exceptionNow()), "boom");
  CHECK_OUTCOME(future.resultNow(), "logic_error");
  BOOST_CHECK(pool.submit(currentThread).get() == worker);
}

TEST_EACH_FORM(library_exception_thrown_by_the_body_is_a_failure_like_any_other) {
  Pending cancelled;
  cancelled.future.cancel();
  auto pool = fixedThreadPool(1);
  auto future = pool.submit([&] { return cancelled.future.get(); });
  CHECK_OUTCOME(waitOn(form, future), "failed(cancelled)");
  BOOST_CHECK(!future.isCancelled());
  const auto interrupted = [] {
    whileStopped(this_task::throwIfStopRequested);
    return 0;
  };
  CHECK_OUTCOME(waitOn(form, pool.submit(interrupted)), "failed(interrupted)");
}

TEST_EACH_QUEUE_AND_FORM(Storing, task_cancelled_before_it_starts_never_runs) {
  for (const bool interrupt : {false, true}) {
    Log log;
    BusyPool busy(queue);
    auto future = busy.pool.submit(log.note("ran"));
    BOOST_CHECK(future.cancel(interrupt));
    BOOST_CHECK(!future.cancel(interrupt));
    CHECK_OUTCOME(waitOn(form, future), "cancelled");
    CHECK_OUTCOME(waitOn(form, future.whenExited()), "ok");
    BOOST_CHECK(future.isDone() && future.isCancelled() && future.state() == FutureState::Cancelled);
    CHECK_OUTCOME(future.resultNow(), "logic_error");
    CHECK_OUTCOME(future.exceptionNow(), "logic_error");
    busy.drain();
    BOOST_CHECK_EQUAL(log.text(), "");
  }
}

TEST_EACH_FORM(cancel_without_interrupt_settles_at_once_and_leaves_the_body_alone) {
  BusyPool busy;
  BOOST_CHECK(busy.running.cancel(false));
  CHECK_OUTCOME(waitOn(form, busy.running), "cancelled");
  busy.drain();
  BOOST_CHECK_EQUAL(busy.blocker.stopped(), 0);
  CHECK_OUTCOME(waitOn(form, busy.running), "cancelled");
}

TEST_EACH_FORM(cancel_asks_the_body_to_stop_and_only_when_exited_waits_for_it) {
  BusyPool busy(Queue::Bounded, 1, OnStop::Stay);
  BOOST_CHECK(busy.running.cancel());
  busy.blocker.waitStopped();
  CHECK_OUTCOME(waitOn(form, busy.running), "cancelled");
  CHECK_OUTCOME(waitOn(form, busy.running.whenDone()), "ok");
  Background waiter([&] { waitOn(form, busy.running.whenExited()); });
  BOOST_CHECK(waiter.isBlocked());
  busy.blocker.release();
  BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
  BOOST_CHECK_EQUAL(busy.blocker.running(), 0);
}

TEST_CASE(second_cancel_returns_false_but_can_still_raise_the_stop_request) {
  BusyPool busy;
  BOOST_CHECK(busy.running.cancel(false));
  BOOST_CHECK(!busy.running.cancel(true));
  busy.running.whenExited().get();
  BOOST_CHECK_EQUAL(busy.blocker.stopped(), 1);
}

TEST_EACH_FORM(timed_wait_lasts_its_limit_and_leaves_the_task_alone) {
  BusyPool busy;
  const auto start = SteadyClock::now();
  CHECK_OUTCOME(waitAtMost(form, busy.running, 10ms), "timeout");
  BOOST_CHECK(SteadyClock::now() - start >= 10ms);
  CHECK_OUTCOME(waitAtMost(form, busy.running.whenDone(), 1ms), "timeout");
  CHECK_OUTCOME(waitAtMost(form, busy.running.whenExited(), 1ms), "timeout");
  busy.blocker.release();
  BOOST_CHECK_EQUAL(waitAtMost(form, busy.running, kNever), Blocker::kResult);
}

using Route = void (*)(Pending&);

void forEachWayToSettle(const std::function<void(Route, const char* outcome)>& check) {
  check([](Pending& pending) { pending.promise.setValue(1); }, "ok");
  check([](Pending& pending) { pending.promise.setException(std::make_exception_ptr(Boom())); },
        "failed(boom)");
  check([](Pending& pending) { pending.future.cancel(); }, "cancelled");
}

TEST_CASE(settling_wakes_every_waiter_of_every_form) {
  forEachWayToSettle([](Route route, const char* outcome) {
    Pending pending;
    std::deque<Background> waiters;
    for (const Form each : {Form::Get, Form::Await, Form::AwaitOnPool}) {
      waiters.emplace_back([&, each] { waitOn(each, pending.future); });
      waiters.emplace_back([&, each] { waitAtMost(each, pending.future, kNever); });
    }
    settle();
    route(pending);
    for (auto& waiter : waiters) BOOST_CHECK_EQUAL(waiter.outcome(), outcome);
  });
}

TEST_EACH_FORM(when_done_waits_but_does_not_throw_the_outcome) {
  forEachWayToSettle([form](Route route, const char* outcome) {
    Pending pending;
    Background waiter([&] { waitOn(form, pending.future.whenDone()); });
    BOOST_CHECK(waiter.isBlocked());
    route(pending);
    BOOST_CHECK_EQUAL(waiter.outcome(), "ok");
    CHECK_OUTCOME(waitOn(form, pending.future), outcome);
  });
}

TEST_CASE(on_done_runs_once_on_the_settling_thread_or_at_once) {
  forEachWayToSettle([](Route route, const char* outcome) {
    Pending pending;
    std::vector<std::thread::id> callers;
    const auto callback = [&] {
      callers.push_back(pending.future.isDone() ? currentThread() : std::thread::id());
    };
    pending.future.onDone(callback);
    pending.future.onDone(callback);
    std::thread settler(route, std::ref(pending));
    const std::vector expected{settler.get_id(), settler.get_id(), currentThread()};
    settler.join();
    pending.future.cancel();
    pending.future.onDone(callback);
    BOOST_CHECK(callers == expected);
    CHECK_OUTCOME(pending.future.get(), outcome);
  });
}

TEST_CASE(dropping_a_future_neither_blocks_nor_cancels) {
  Log log;
  BusyPool busy;
  busy.pool.submit(log.note("ran"));
  busy.running = {};
  busy.drain();
  BOOST_CHECK_EQUAL(log.text(), "ran");
  BOOST_CHECK_EQUAL(busy.blocker.stopped(), 0);
}

TEST_EACH_FORM(future_outlives_its_executor) {
  auto value = fixedThreadPool(1).submit(returning(7));
  auto failure = fixedThreadPool(1).submit(failing());
  BOOST_CHECK_EQUAL(waitOn(form, value), 7);
  CHECK_OUTCOME(waitOn(form, failure), "failed(boom)");
}

TEST_EACH_FORM(empty_handle_is_a_logic_error) {
  Future<int> empty;
  BOOST_CHECK(!empty.valid());
  CHECK_OUTCOME(waitOn(form, empty), "logic_error");
  CHECK_OUTCOME(waitAtMost(form, empty, 1ms), "logic_error");
  CHECK_OUTCOME(waitOn(form, empty.whenDone()), "logic_error");
  CHECK_OUTCOME(empty.cancel(), "logic_error");
  CHECK_OUTCOME(empty.state(), "logic_error");
}

TEST_EACH_FORM(copies_of_a_shared_future_see_one_value_and_a_temporary_gives_a_copy) {
  const std::string text(100, 'x');
  Promise<std::string> promise;
  const auto shared = promise.future().share();
  auto copy = shared;
  promise.setValue(text);
  BOOST_CHECK_EQUAL(&waitOn(form, shared), &waitOn(form, copy));
  BOOST_CHECK_EQUAL(waitOn(form, SharedFuture<std::string>(copy)), text);
  BOOST_CHECK_EQUAL(shared.resultNow(), text);
}

TEST_EACH_FORM(cancelling_one_copy_of_a_shared_future_cancels_all) {
  Pending pending;
  auto shared = std::move(pending.future).share();
  auto copy = shared;
  BOOST_CHECK(copy.cancel());
  CHECK_OUTCOME(waitOn(form, shared), "cancelled");
}

TEST_EACH_FORM(named_wait_for_a_milestone_can_be_repeated) {
  Pending pending;
  auto done = pending.future.whenDone();
  CHECK_OUTCOME(done.get(0ms), "timeout");
  pending.promise.setValue(1);
  CHECK_OUTCOME(waitOn(form, done), "ok");
  CHECK_OUTCOME(waitOn(form, done), "ok");
}

}  // namespace
}  // namespace coexec::test
