#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_FORM(futures_arrive_settled_in_finishing_order_whatever_their_outcome) {
  HoldingExecutor executor;
  CompletionService<int> service(executor);
  auto value = service.submit(returning(7));
  auto failure = service.submit(failing());
  auto cancelled = service.submit(returning(8));
  executor.take(1).run();
  BOOST_CHECK(cancelled.cancel());
  BOOST_CHECK(!value.isDone());
  executor.take(0).run();

  auto first = waitOn(form, service.next()).value();
  auto second = service.take();
  auto third = service.poll().value();
  BOOST_CHECK(failure == first && cancelled == second && value == third && value != first);
  BOOST_CHECK_EQUAL(describe(first.exceptionNow()), "boom");
  BOOST_CHECK(second.isCancelled());
  BOOST_CHECK_EQUAL(third.resultNow(), 7);
  executor.take(2).run();
  BOOST_CHECK(!waitOn(form, service.next()));
}

TEST_EACH_FORM(next_waits_only_while_something_is_outstanding) {
  HoldingExecutor executor;
  CompletionService<int> service(executor);
  BOOST_CHECK(!waitOn(form, service.next()));
  service.submit(returning(7));
  std::atomic<int> sum = 0;
  const auto consume = [&] {
    if (auto future = waitOn(form, service.next())) sum += future->resultNow();
  };
  Background first(consume);
  Background second(consume);
  BOOST_CHECK(first.isBlocked());
  executor.take(0).run();
  BOOST_CHECK_EQUAL(first.outcome(), "ok");
  BOOST_CHECK_EQUAL(second.outcome(), "ok");
  BOOST_CHECK_EQUAL(sum, 7);
}

TEST_CASE(take_blocks_even_with_nothing_outstanding) {
  ScriptedExecutor executor;
  CompletionService<int> service(executor);
  int value = 0;
  Background consumer([&] { value = service.take().resultNow(); });
  BOOST_CHECK(consumer.isBlocked());
  service.submit(returning(7));
  BOOST_CHECK_EQUAL(consumer.outcome(), "ok");
  BOOST_CHECK_EQUAL(value, 7);
}

TEST_CASE(poll_answers_none_at_once_or_at_its_limit) {
  BusyPool busy;
  CompletionService<int> service(busy.pool);
  service.submit(returning(7));
  BOOST_CHECK(!service.poll());
  const auto start = SteadyClock::now();
  BOOST_CHECK(!service.poll(10ms));
  BOOST_CHECK(SteadyClock::now() - start >= 10ms);
  busy.blocker.release();
  BOOST_CHECK_EQUAL(service.poll(kNever).value().resultNow(), 7);
}

TEST_EACH_FORM(wait_that_ends_early_loses_no_delivery) {
  HoldingExecutor executor;
  CompletionService<int> service(executor);
  service.submit(returning(7));
  CHECK_OUTCOME(waitAtMost(form, service.next(), 1ms), "timeout");
  BOOST_CHECK_EQUAL(Background([&] { waitOn(form, service.next()); }).interruptedOutcome(), "interrupted");
  executor.take(0).run();
  whileStopped([&] {
    CHECK_OUTCOME(service.take(), "interrupted");
    CHECK_OUTCOME(service.poll(kNever), "interrupted");
    CHECK_OUTCOME(waitOn(form, service.next()), "interrupted");
  });
  BOOST_CHECK_EQUAL(waitAtMost(form, service.next(), 0s).value().resultNow(), 7);
}

TEST_EACH_FORM(cancelled_task_is_delivered_while_its_body_still_runs) {
  Blocker blocker(OnStop::Stay);
  auto pool = fixedThreadPool(1);
  CompletionService<int> service(pool);
  auto handle = service.submit(blocker.job());
  blocker.waitStarted();
  handle.cancel(true);
  BOOST_CHECK(waitOn(form, service.next()).value().isCancelled());
  CHECK_OUTCOME(waitOn(form, handle.whenDone()), "ok");
  CHECK_OUTCOME(waitAtMost(form, handle.whenExited(), 0s), "timeout");
  blocker.release();
  CHECK_OUTCOME(waitOn(form, handle.whenExited()), "ok");
}

TEST_EACH_QUEUE_AND_FORM(Refusing, rejected_task_is_not_delivered_but_a_discarded_one_is) {
  FullPool full(queue);
  CompletionService<int> service(full.pool);
  CHECK_OUTCOME(service.submit(returning(1)), "rejected");
  BOOST_CHECK(!waitOn(form, service.next()));
  full.pool.setRejectionPolicy(RejectionPolicy::discard());
  service.submit(returning(1));
  BOOST_CHECK(waitOn(form, service.next()).value().isCancelled());
}

TEST_EACH_QUEUE(Storing, task_dropped_by_shutdown_now_is_delivered_cancelled) {
  BusyPool busy(queue);
  CompletionService<int> service(busy.pool);
  service.submit(returning(1));
  busy.pool.shutdownNow();
  BOOST_CHECK(service.take().isCancelled());
}

TEST_EACH_FORM(every_future_is_kept_past_shutdown_and_goes_to_one_consumer) {
  constexpr int kTasks = 2000;
  auto pool = fixedThreadPool(2);
  CompletionService<int> service(pool);
  for (int number = 0; number < kTasks; ++number) service.submit(returningTask(number));
  pool.close();
  std::vector<std::atomic<int>> deliveries(kTasks);
  const auto consume = [&]() -> Task<> {
    for (std::optional<Future<int>> future;; ++deliveries.at(future->resultNow())) {
      if (form == Form::Get) {
        future = service.next().get();
      } else {
        future = co_await service.next();
      }
      if (!future) break;
    }
  };
  Background rival([&] { waitOn(form, consume()); });
  waitOn(form, consume());
  BOOST_CHECK_EQUAL(rival.outcome(), "ok");
  BOOST_CHECK_EQUAL(std::count(deliveries.begin(), deliveries.end(), 1), kTasks);
}

TEST_CASE(tasks_outlive_the_service) {
  Log log;
  BusyPool busy;
  CompletionService<int>(busy.pool).submit(log.note("ran"));
  busy.drain();
  BOOST_CHECK_EQUAL(log.text(), "ran");
}

TEST_EACH_FORM(next_that_loses_a_race_loses_no_future) {
  ScriptedExecutor executor;
  CompletionService<int> left(executor);
  CompletionService<int> right(executor);
  left.submit(returning(1));
  right.submit(returning(2));
  auto winner = waitOn(form, whenAny(left.next(), right.next()));
  BOOST_CHECK_EQUAL(std::get<0>(winner).value().get(), 1);
  BOOST_CHECK_EQUAL(right.poll().value().get(), 2);
  BOOST_CHECK(!left.poll() && !right.poll());
}

TEST_EACH_FORM(future_that_a_losing_next_had_taken_is_delivered_first_afterwards) {
  ScriptedExecutor executor;
  std::array services{CompletionService<int>(executor), CompletionService<int>(executor)};
  for (auto& service : services) {
    service.submit(returning(1));
    service.submit(returning(2));
  }
  const std::size_t winner = waitOn(form, whenAny(services[0].next(), shield(services[1].next()))).index();
  BOOST_CHECK_EQUAL(services.at(winner).take().get(), 2);
  BOOST_CHECK_EQUAL(services.at(1 - winner).take().get(), 1);
  BOOST_CHECK_EQUAL(services.at(1 - winner).take().get(), 2);
}

}  // namespace
}  // namespace coexec::test
