#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_FORM(first_outcome_wins) {
  Pending valued;
  BOOST_CHECK(valued.promise.setValue(1));
  BOOST_CHECK(!valued.promise.setValue(2));
  BOOST_CHECK(!valued.promise.setException(std::make_exception_ptr(Boom())));
  BOOST_CHECK_EQUAL(waitOn(form, valued.future), 1);

  Pending failed;
  BOOST_CHECK(failed.promise.setException(std::make_exception_ptr(Boom())));
  BOOST_CHECK(!failed.promise.setValue(2));
  CHECK_OUTCOME(waitOn(form, failed.future), "failed(boom)");
}

TEST_EACH_FORM(promise_of_void_can_be_set_before_its_future_is_taken) {
  Promise<void> promise;
  BOOST_CHECK(promise.setValue());
  CHECK_OUTCOME(waitOn(form, promise.future()), "ok");
}

TEST_EACH_FORM(dropping_it_unset_fails_its_waiters) {
  std::optional<Promise<int>> promise(std::in_place);
  auto future = promise->future();
  Background waiter([&] { waitOn(form, future); });
  BOOST_CHECK(waiter.isBlocked());
  promise.reset();
  BOOST_CHECK_EQUAL(waiter.outcome(), "failed(broken_promise)");
}

TEST_EACH_FORM(assigning_over_it_breaks_the_old_promise_and_carries_the_new) {
  Pending replaced;
  Pending moved;
  replaced.promise = std::move(moved.promise);
  CHECK_OUTCOME(waitOn(form, replaced.future), "failed(broken_promise)");
  replaced.promise.setValue(7);
  BOOST_CHECK_EQUAL(waitOn(form, moved.future), 7);
}

TEST_CASE(future_can_be_taken_only_once) {
  Pending pending;
  CHECK_OUTCOME(pending.promise.future(), "future_error");
}

TEST_EACH_FORM(cancelling_the_future_raises_the_stop_token_and_counts_as_exit) {
  Pending pending;
  const auto token = pending.promise.stopToken();
  BOOST_CHECK(!token.stop_requested());
  BOOST_CHECK(pending.future.cancel(true));
  BOOST_CHECK(token.stop_requested());
  BOOST_CHECK(!pending.promise.setValue(1));
  CHECK_OUTCOME(waitOn(form, pending.future.whenExited()), "ok");
}

TEST_EACH_FORM(interrupted_owner_does_not_wait_for_the_promise) {
  Promise<int> promise;
  Background waiter([&] { waitOn(form, promise.future()); });
  BOOST_CHECK_EQUAL(waiter.interruptedOutcome(), "interrupted");
  BOOST_CHECK(promise.stopToken().stop_requested());
}

TEST_CASE(setting_it_never_runs_a_task_inline_even_on_that_tasks_own_worker) {
  Log log;
  Pending pending;
  auto pool = fixedThreadPool(1);
  pool.execute([&]() -> Task<> {
    co_await pending.future;
    log.add("resumed");
  });
  pool.execute([&] {
    pending.promise.setValue(1);
    log.add("set");
  });
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "set resumed");
}

}  // namespace
}  // namespace coexec::test
