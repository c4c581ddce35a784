// The kinds of work item and result that an executor takes.
#include <numeric>

#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_FORM(callable_may_be_move_only_or_large_or_return_nothing) {
  auto pool = fixedThreadPool(1);
  Future<int> moveOnly = pool.submit([owned = std::make_unique<int>(7)] { return *owned; });
  BOOST_CHECK_EQUAL(waitOn(form, moveOnly), 7);

  std::array<int, 5000> ones{};
  ones.fill(1);
  BOOST_CHECK_EQUAL(waitOn(form, pool.submit([ones] { return std::reduce(ones.begin(), ones.end()); })),
                    5000);

  bool ran = false;
  waitOn(form, pool.submit([&] { ran = true; }));
  BOOST_CHECK(ran);
}

TEST_EACH_FORM(callable_may_take_the_stop_token_before_its_arguments) {
  Blocker blocker;
  auto pool = fixedThreadPool(1);
  int seen = 0;
  auto future = pool.submit(
      [&](const std::stop_token& token, int argument) {
        const std::stop_callback onStop(token, [&] { seen = argument; });
        return blocker.hold();
      },
      7);
  blocker.waitStarted();
  future.cancel(true);
  waitOn(form, future.whenExited());
  BOOST_CHECK_EQUAL(seen, 7);
}

TEST_EACH_FORM(work_may_be_a_task_or_a_callable_that_returns_one) {
  auto pool = fixedThreadPool(1);
  Future<int> task = pool.submit(returningTask(1));
  Future<int> function = pool.submit(returningTask, 2);
  Future<int> withToken =
      pool.submit([](std::stop_token token) -> Task<int> { co_return token.stop_possible() ? 3 : 0; });
  Future<int> failure = pool.submit(failingTask());
  BOOST_CHECK_EQUAL(waitOn(form, task), 1);
  BOOST_CHECK_EQUAL(waitOn(form, function), 2);
  BOOST_CHECK_EQUAL(waitOn(form, withToken), 3);
  CHECK_OUTCOME(waitOn(form, failure), "failed(boom)");
}

TEST_EACH_QUEUE(Storing, execute_takes_every_kind_of_work) {
  Log log;
  const auto coroutine = [&](const char* entry) -> Task<> {
    log.add(entry);
    co_return;
  };
  BusyPool busy(queue);
  busy.pool.execute([&log, owned = std::make_unique<std::string>("move-only")] { log.add(*owned); });
  busy.pool.execute(
      [&](const std::stop_token& token) { log.add(token.stop_possible() ? "token" : "inert"); });
  busy.pool.execute(coroutine("task"));
  busy.pool.execute([&] { return coroutine("callable"); });
  busy.drain();
  BOOST_CHECK_EQUAL(log.text(), "move-only token task callable");
}

TEST_EACH_FORM(arguments_are_stored_by_value) {
  BusyPool busy;
  std::string text = "before";
  int target = 0;
  Future<std::string> future = busy.pool.submit(
      [](const std::string& copied, std::unique_ptr<int> moved, int& referenced) {
        referenced = *moved;
        return copied;
      },
      text, std::make_unique<int>(7), std::ref(target));
  text = "after";
  busy.blocker.release();
  BOOST_CHECK_EQUAL(waitOn(form, future), "before");
  BOOST_CHECK_EQUAL(target, 7);
}

TEST_EACH_FORM(coroutine_keeps_its_captures_and_arguments_while_suspended) {
  Pending pending;
  auto pool = fixedThreadPool(1);
  Future<std::string> future = pool.submit(
      [&pending, capture = std::string(50, 'a')](const std::string& argument) -> Task<std::string> {
        co_await pending.future;
        co_return capture + argument;
      },
      std::string(50, 'b'));
  settle();
  pending.promise.setValue(1);
  BOOST_CHECK_EQUAL(waitOn(form, future), std::string(50, 'a') + std::string(50, 'b'));
}

TEST_CASE(captures_are_destroyed_before_the_outcome_is_published) {
  Log log;
  BusyPool busy;
  const auto capture = [&] { return std::shared_ptr<void>(nullptr, [&](void*) { log.add("freed"); }); };
  std::vector<Future<int>> futures;
  futures.push_back(busy.pool.submit([held = capture()] { return 1; }));
  futures.push_back(busy.pool.submit([held = capture()]() -> int { throw Boom(); }));
  futures.push_back(busy.pool.submit([held = capture()]() -> Task<int> { co_return 1; }));
  futures.push_back(
      busy.pool.submit([](std::shared_ptr<void> /*held*/) -> Task<int> { co_return 1; }(capture())));
  for (auto& future : futures) future.onDone([&] { log.add("done"); });
  busy.drain();
  BOOST_CHECK_EQUAL(log.text(), "freed done freed done freed done freed done");
  CHECK_OUTCOME(futures[1].get(), "failed(boom)");
}

TEST_EACH_FORM(result_may_be_move_only_over_aligned_and_without_a_default_constructor) {
  auto pool = fixedThreadPool(1);
  std::vector<Future<OverAligned>> futures;
  futures.reserve(8);
  for (int index = 0; index < 8; ++index) futures.push_back(pool.submit([] { return OverAligned(7); }));
  for (auto& future : futures) {
    const OverAligned& result = waitOn(form, future);
    BOOST_CHECK(result.alwaysAligned);
    BOOST_CHECK_EQUAL(*result.value, 7);
  }
}

TEST_EACH_FORM(coroutine_result_may_be_over_aligned) {
  auto pool = fixedThreadPool(1);
  auto future = pool.submit([]() -> Task<OverAligned> { co_return OverAligned(7); });
  const OverAligned& result = waitOn(form, future);
  BOOST_CHECK(result.isAligned());
  BOOST_CHECK_EQUAL(*result.value, 7);
}

TEST_EACH_FORM(temporary_future_moves_its_value_out) {
  auto pool = fixedThreadPool(1);
  BOOST_CHECK_EQUAL(*waitOn(form, pool.submit([] { return std::make_unique<int>(7); })), 7);
}

TEST_EACH_QUEUE(Storing, over_aligned_capture_stays_aligned_in_the_queue) {
  int aligned = 0;
  BusyPool busy(queue);
  for (int index = 0; index < 8; ++index) {
    busy.pool.execute([&aligned, held = OverAligned(1)] { aligned += held.alwaysAligned ? 1 : 0; });
  }
  busy.drain();
  BOOST_CHECK_EQUAL(aligned, 8);
}

TEST_EACH_FORM(sum_of_futures_is_the_same_whenever_they_are_read) {
  auto pool = fixedThreadPool(5);
  std::vector<Future<int>> futures;
  int readAtOnce = 0;
  for (int number = 0; number < 5; ++number) {
    futures.push_back(pool.submit(returning(number)));
    readAtOnce += waitOn(form, pool.submit(returning(number)));
  }
  int readAfterwards = 0;
  for (auto& future : futures) readAfterwards += waitOn(form, future);
  BOOST_CHECK_EQUAL(readAtOnce, 10);
  BOOST_CHECK_EQUAL(readAfterwards, 10);
}

TEST_EACH_QUEUE_AND_FORM(Storing, plain_writes_travel_to_the_task_and_back) {
  ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  int shared = 0;
  for (int round = 0; round < 20; ++round) {
    ++shared;
    waitOn(form, pool.submit([&] { ++shared; }));
  }
  BOOST_CHECK_EQUAL(shared, 40);
}

}  // namespace
}  // namespace coexec::test
