// What holds on every executor, a user's own included.
#include "support/support.hpp"

namespace coexec::test {
namespace {

// `log` and `reports` come first, so that they outlive the tasks.
struct Subject {
  explicit Subject(ExecutorKind kind) : executor(kind, reports) {}

  // The executor's own clock.
  Clock::time_point now() { return executor->submit(this_task::now).get(); }

  Log log;
  Log reports;
  AnyExecutor executor;
};

using Action = std::function<void()>;

TEST_EACH_EXECUTOR_AND_FORM(future_gives_the_value_or_the_wrapped_failure) {
  Subject subject(kind);
  auto& executor = *subject.executor;
  BOOST_CHECK_EQUAL(waitOn(form, executor.submit(returning(1))), 1);
  BOOST_CHECK_EQUAL(waitOn(form, executor.submit(returningAfter(1ms, 2))), 2);
  BOOST_CHECK_EQUAL(waitOn(form, executor.submit(returningTask, 3)), 3);
  CHECK_OUTCOME(waitOn(form, executor.submit(failing())), "failed(boom)");
  CHECK_OUTCOME(waitOn(form, executor.submit(failingAfter(1ms))), "failed(boom)");
  subject.executor.close();
  BOOST_CHECK_EQUAL(subject.reports.text(), "");
}

TEST_EACH_EXECUTOR(each_task_from_many_threads_runs_once) {
  std::vector<int> runs(1000);
  Subject subject(kind);
  const auto submitHalf = [&](std::size_t first) {
    for (auto index = first; index < runs.size(); index += 2)
      subject.executor->execute([&, index] { ++runs[index]; });
  };
  std::jthread other(submitHalf, 0);
  submitHalf(1);
  other.join();
  subject.executor.close();
  BOOST_CHECK_EQUAL(std::ranges::count(runs, 1), 1000);
}

TEST_EACH_EXECUTOR(unread_failures_reach_the_handler_and_later_tasks_still_run) {
  Subject subject(kind);
  subject.executor->execute(failing("plain"));
  subject.executor->execute(failingAfter(1ms, "coroutine"));
  subject.executor->submit(failing("dropped"));
  subject.executor->schedule(failing("scheduled"), 0ms);
  subject.reports.waitForEntries(4);
  for (const char* failure : {"plain", "coroutine", "dropped", "scheduled"})
    BOOST_CHECK_EQUAL(subject.reports.count(failure), 1U);
  BOOST_CHECK_EQUAL(subject.executor->submit(returning(7)).get(), 7);
}

TEST_EACH_EXECUTOR(task_knows_its_executor_and_comes_back_to_it_after_every_wait) {
  auto other = fixedThreadPool(1);
  const auto stranger = other.submit(currentThread).get();
  Subject subject(kind);
  const auto isHome = [&, outsider = currentThread()] {
    return &this_task::executor() == &*subject.executor && currentThread() != stranger &&
           currentThread() != outsider;
  };
  const auto traveller = [&]() -> Task<int> {
    int atHome = isHome();
    co_await other.submit(returningAfter(1ms, 0));
    atHome += isHome();
    co_await sleepFor(1ms);
    atHome += isHome();
    co_await yield();
    co_return atHome + isHome();
  };
  BOOST_CHECK_EQUAL(subject.executor->submit(traveller()).get(), 4);
  subject.executor->execute(Action([&] { subject.log.add(isHome() ? "home" : "away"); }));
  subject.log.waitForEntries(1);
  BOOST_CHECK_EQUAL(subject.log.text(), "home");
}

TEST_EACH_EXECUTOR(cancel_reaches_a_running_task_and_not_the_next) {
  Blocker blocker;
  Subject subject(kind);
  auto running = subject.executor->submit(blocker.job());
  blocker.waitStarted();
  BOOST_CHECK(running.cancel(true));
  running.whenExited().get();
  BOOST_CHECK_EQUAL(blocker.stopped(), 1);
  BOOST_CHECK(!subject.executor->submit(this_task::stopRequested).get());
}

TEST_EACH_EXECUTOR(task_cancelled_before_it_starts_never_runs) {
  Blocker blocker;
  Subject subject(kind);
  const bool oneAtATime = kind != ExecutorKind::Pool && kind != ExecutorKind::Forwarding;
  const int threads = oneAtATime ? 1 : 2;
  for (int thread = 0; thread < threads; ++thread) subject.executor->submit(blocker.job());
  blocker.waitStarted(threads);
  auto queued = subject.executor->submit(subject.log.note("ran"));
  BOOST_CHECK(queued.cancel(false));
  CHECK_OUTCOME(queued.get(), "cancelled");
  blocker.release();
  subject.executor.close();
  BOOST_CHECK_EQUAL(subject.log.text(), "");
}

TEST_EACH_EXECUTOR_AND_FORM(interrupted_owner_unwinds_a_suspended_coroutine_and_waits_for_it) {
  Subject subject(kind);
  Background owner([&] { waitOn(form, subject.executor->submit(lingerWhenStopped(subject.log))); });
  subject.log.waitForEntries(1);
  owner.interrupt();
  BOOST_CHECK_EQUAL(owner.outcome(), "interrupted");
  BOOST_CHECK_EQUAL(subject.log.text(), "asleep stopped");
}

TEST_EACH_EXECUTOR_AND_FORM(batches_give_every_outcome_or_the_first_success) {
  Blocker blocker;
  Subject subject(kind);
  auto& executor = *subject.executor;
  auto futures = waitOn(form, executor.invokeAll(Jobs{returning(1), failing(), returning(3)}));
  BOOST_CHECK_EQUAL(futures.at(0).resultNow(), 1);
  CHECK_OUTCOME(futures.at(1).get(), "failed(boom)");
  BOOST_CHECK_EQUAL(futures.at(2).resultNow(), 3);
  BOOST_CHECK_EQUAL(waitOn(form, executor.invokeAny(Jobs{failing(), returning(2), blocker.job()})), 2);
  BOOST_CHECK(waitOn(form, executor.invokeAll(Jobs{blocker.job()}, 1ms)).at(0).isCancelled());
  BOOST_CHECK_EQUAL(blocker.running(), 0);
}

TEST_EACH_EXECUTOR(completion_service_delivers_in_finishing_order) {
  Pending slow;
  Subject subject(kind);
  CompletionService<int> service(*subject.executor);
  service.submit(awaiting(slow.future));
  service.submit(returningTask(2));
  BOOST_CHECK_EQUAL(service.take().get(), 2);
  slow.promise.setValue(1);
  BOOST_CHECK_EQUAL(service.take().get(), 1);
}

TEST_EACH_EXECUTOR_AND_FORM(loops_run_on_it) {
  static constexpr std::array kItems{3, 2, 1};
  std::atomic<int> sum = 0;
  Subject subject(kind);
  waitOn(form, parallelFor(*subject.executor, 0, 100, [&](int index) { sum += index; }));
  BOOST_CHECK_EQUAL(sum, 4950);
  const auto work = [](int item) { return returningAfter(item * 200us, item); };
  waitOn(form, mapOrdered(*subject.executor, kItems, 3, work,
                          [&](int item) { subject.log.add(std::to_string(item)); }));
  BOOST_CHECK_EQUAL(subject.log.text(), "3 2 1");
}

TEST_EACH_EXECUTOR(sleeps_and_timeouts_last_their_time_on_its_clock) {
  Subject subject(kind);
  const auto start = subject.now();
  subject.executor->submit(returningAfter(2ms, 0)).get();
  BOOST_CHECK(subject.now() - start >= 2ms);
  CHECK_OUTCOME(subject.executor->submit(asTask(withTimeout(sleepFor(kNever), 2ms))).get(),
                "failed(timeout)");
  BOOST_CHECK(subject.now() - start >= 4ms);
}

TEST_EACH_EXECUTOR(close_waits_for_suspended_work_then_refuses_more_and_futures_outlive_it) {
  Future<int> future;
  {
    Subject subject(kind);
    future = subject.executor->submit(returningAfter(2ms, 7));
    subject.executor.close();
    BOOST_CHECK(future.isDone());
    CHECK_OUTCOME(subject.executor->execute(returning(1)), "rejected");
    CHECK_OUTCOME(subject.executor->submit(returning(1)), "rejected");
    CHECK_OUTCOME(subject.executor->invokeAll(Jobs{returning(1)}).get(), "rejected");
    CHECK_OUTCOME(subject.executor->schedule(returning(1), 0s), "rejected");
    CHECK_OUTCOME(subject.executor->scheduleAtFixedRate(Action([] {}), 0s, 1s), "rejected");
    subject.executor.close();
  }
  BOOST_CHECK_EQUAL(future.get(), 7);
}

TEST_EACH_EXECUTOR(close_from_its_own_task_does_not_wait) {
  Subject subject(kind);
  CHECK_OUTCOME(subject.executor->submit(Action([] { this_task::executor().close(); })).get(), "ok");
  CHECK_OUTCOME(subject.executor->submit(returning(1)), "rejected");
}

TEST_EACH_EXECUTOR(task_that_waits_for_itself_is_told_so) {
  Event published;
  Future<int> self;
  const auto waitForSelf = [&]() -> Task<int> {
    co_await published.wait();
    co_return co_await self;
  };
  Subject subject(kind);
  self = subject.executor->submit(waitForSelf());
  published.set();
  CHECK_OUTCOME(self.get(), "failed(deadlock)");
}

TEST_EACH_EXECUTOR_AND_FORM(scheduled_task_runs_no_sooner_than_its_delay) {
  Subject subject(kind);
  auto& executor = *subject.executor;
  const auto start = subject.now();
  BOOST_CHECK(waitOn(form, executor.schedule(this_task::now, 2ms)) - start >= 2ms);
  BOOST_CHECK_EQUAL(waitOn(form, executor.schedule(returningAfter(1ms, 7), -1h)), 7);
  CHECK_OUTCOME(waitOn(form, executor.schedule(failing(), 1ms)), "failed(boom)");
}

TEST_EACH_EXECUTOR_AND_FORM(ended_wait_cancels_a_temporary_scheduled_task_and_leaves_a_named_one) {
  const auto captured = std::make_shared<int>();
  Subject subject(kind);
  const auto scheduleForLater = [&] {
    Action work = [captured] {};
    return subject.executor->schedule(std::move(work), kNever);
  };
  CHECK_OUTCOME(waitAtMost(form, scheduleForLater(), 1ms), "timeout");
  whileStopped([&] { CHECK_OUTCOME(waitOn(form, scheduleForLater()), "interrupted"); });
  BOOST_CHECK_EQUAL(captured.use_count(), 1);
  auto named = scheduleForLater();
  CHECK_OUTCOME(waitAtMost(form, named, 1ms), "timeout");
  BOOST_CHECK(!named.isDone());
  BOOST_CHECK(named.getDelay() > 30min);
}

TEST_EACH_EXECUTOR(period_that_is_not_positive_is_refused) {
  Subject subject(kind);
  const Action work = subject.log.note("ran");
  for (const auto period : {0ms, -1ms}) {
    CHECK_OUTCOME(subject.executor->scheduleAtFixedRate(Action(work), 0s, period), "invalid_argument");
    CHECK_OUTCOME(subject.executor->scheduleWithFixedDelay(Action(work), 0s, period), "invalid_argument");
  }
  subject.executor.close();
  BOOST_CHECK_EQUAL(subject.log.text(), "");
}

TEST_EACH_EXECUTOR(periodic_runs_are_never_early_and_a_failure_ends_them_and_is_reported_at_once) {
  for (const bool fixedRate : {true, false}) {
    std::vector<Clock::time_point> starts;
    Subject subject(kind);
    Action work = [&] {
      starts.push_back(this_task::now());
      if (starts.size() == 4) throw Boom();
    };
    const auto origin = subject.now();
    auto periodic = fixedRate ? subject.executor->scheduleAtFixedRate(std::move(work), 1ms, 1ms)
                              : subject.executor->scheduleWithFixedDelay(std::move(work), 1ms, 1ms);
    subject.reports.waitForEntries(1);
    CHECK_OUTCOME(periodic.get(), "failed(boom)");
    subject.executor->schedule(returning(0), 3ms).get();
    BOOST_REQUIRE_EQUAL(starts.size(), 4U);
    for (std::size_t run = 0; run < starts.size(); ++run) {
      BOOST_CHECK(starts[run] >= origin + (run + 1) * 1ms);
      if (!fixedRate && run > 0) BOOST_CHECK(starts[run] >= starts[run - 1] + 1ms);
    }
    BOOST_CHECK_EQUAL(subject.reports.text(), "boom");
  }
}

TEST_EACH_EXECUTOR(runs_of_a_periodic_coroutine_never_overlap) {
  Subject subject(kind);
  const auto slowRun = [&]() -> Task<> {
    subject.log.add("in");
    co_await shield(sleepFor(1ms));
    subject.log.add("out");
  };
  auto periodic = subject.executor->scheduleAtFixedRate(slowRun, 0s, 1us);
  subject.log.waitForEntries(6);
  BOOST_CHECK(periodic.cancel(false));
  periodic.whenExited().get();
  BOOST_CHECK(subject.log.text().ends_with("out"));
  BOOST_CHECK(!contains(subject.log.text(), "in in"));
}

TEST_EACH_EXECUTOR(cancel_stops_the_periodic_run_in_progress_and_there_is_no_other) {
  Blocker blocker;
  Subject subject(kind);
  auto periodic = subject.executor->scheduleAtFixedRate(Action(blocker.job()), 0s, 1us);
  blocker.waitStarted();
  BOOST_CHECK(periodic.cancel(true));
  CHECK_OUTCOME(periodic.get(), "cancelled");
  subject.executor.close();
  BOOST_CHECK_EQUAL(blocker.started(), 1);
  BOOST_CHECK_EQUAL(subject.reports.text(), "");
}

TEST_EACH_EXECUTOR(close_cancels_scheduled_tasks_that_are_not_yet_due) {
  Subject subject(kind);
  auto once = subject.executor->schedule(returning(1), kNever);
  auto periodic = subject.executor->scheduleWithFixedDelay(Action(subject.log.note("ran")), 0s, kNever);
  subject.log.waitForEntries(1);
  subject.executor.close();
  BOOST_CHECK(once.isCancelled());
  BOOST_CHECK(periodic.isCancelled());
  BOOST_CHECK_EQUAL(subject.log.text(), "ran");
}

}  // namespace
}  // namespace coexec::test
