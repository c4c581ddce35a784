#include "support/support.hpp"

namespace coexec::test {
namespace {

static_assert(std::same_as<Task<>, Task<void>>);
static_assert(std::movable<Task<int>> && !std::copyable<Task<int>>);

Task<long> countOwners(std::shared_ptr<int> pointer, Log& log) {
  log.add("ran");
  co_return pointer.use_count();
}

TEST_EACH_FORM(starts_only_when_it_is_waited_on) {
  Log log;
  auto task = countOwners(std::make_shared<int>(), log);
  BOOST_CHECK_EQUAL(log.text(), "");
  const long owners = waitOn(form, std::move(task));
  BOOST_CHECK_EQUAL(owners, 1);
  BOOST_CHECK_EQUAL(log.text(), "ran");
}

TEST_CASE(dropped_unstarted_it_frees_its_arguments) {
  Log log;
  const auto argument = std::make_shared<int>();
  static_cast<void>(countOwners(argument, log));
  BOOST_CHECK_EQUAL(argument.use_count(), 1);
  BOOST_CHECK_EQUAL(log.text(), "");
}

TEST_EACH_FORM(exception_passes_unwrapped) { CHECK_OUTCOME(waitOn(form, failingTask()), "boom"); }

TEST_EACH_FORM(named_task_can_be_waited_on_but_only_once) {
  auto task = returningTask(7);
  BOOST_CHECK_EQUAL(waitOn(form, task), 7);
  CHECK_OUTCOME(waitOn(form, task), "logic_error");
}

TEST_CASE(get_drives_the_task_and_its_children_on_the_calling_thread) {
  auto pool = fixedThreadPool(1);
  std::vector<std::thread::id> threads;
  const auto child = [&]() -> Task<> {
    co_await sleepFor(1ms);
    threads.push_back(currentThread());
    co_await pool.submit(returning(1));
    threads.push_back(currentThread());
  };
  const auto parent = [&]() -> Task<> {
    co_await child();
    co_await yield();
    threads.push_back(currentThread());
  };
  parent().get();
  BOOST_CHECK(threads == std::vector(3, currentThread()));
}

TEST_EACH_FORM(inherits_the_stop_request_of_whoever_waits) {
  Log log;
  Background waiter([&] { waitOn(form, sleepUntilStopped(log)); });
  BOOST_CHECK_EQUAL(waiter.interruptedOutcome(), "interrupted");
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped");
}

TEST_CASE(child_inherits_the_executor) {
  auto pool = fixedThreadPool(1);
  const auto child = []() -> Task<Executor*> { co_return &this_task::executor(); };
  BOOST_CHECK(pool.submit([&]() -> Task<Executor*> { co_return co_await child(); }).get() == &pool);
}

TEST_CASE(there_is_no_executor_on_a_plain_thread) {
  const auto task = []() -> Task<Executor*> { co_return &this_task::executor(); };
  CHECK_OUTCOME(this_task::executor(), "logic_error");
  CHECK_OUTCOME(task().get(), "logic_error");
}

TEST_EACH_FORM(awaits_standard_awaitables_of_every_shape) {
  struct Declines : std::suspend_always {
    bool await_suspend(std::coroutine_handle<> /*handle*/) const { return false; }
    int await_resume() const { return 1; }
  };
  struct Transfers : std::suspend_always {
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> handle) const { return handle; }
    int await_resume() const { return 20; }
  };
  struct HasOperator {
    Transfers operator co_await() const { return {}; }
  };
  const auto task = []() -> Task<int> {
    co_await std::suspend_never();
    int sum = co_await Declines();
    sum += co_await Transfers();
    sum += co_await HasOperator();
    co_return sum;
  };
  BOOST_CHECK_EQUAL(waitOn(form, task()), 41);
}

TEST_EACH_FORM(awaitable_that_throws_while_suspending_fails_the_await) {
  const std::function refuse = [](std::coroutine_handle<> /*handle*/) { throw Boom(); };
  const auto task = [&]() -> Task<> { co_await ResumeThrough{&refuse}; };
  CHECK_OUTCOME(waitOn(form, task()), "boom");
}

}  // namespace
}  // namespace coexec::test
