// What every combinator promises about its children, checked on each of them with the same two.
#include "support/support.hpp"

namespace coexec::test {
namespace {

enum class Combinator {
  All,
  AllOfRange,
  Any,
  AnyOfRange,
  First,
  FirstOfRange,
  Scope,
  ParallelFor,
  MapOrdered
};

constexpr std::array kCombinators{"when_all",       "when_all_range", "when_any",
                                  "when_any_range", "first_success",  "first_success_range",
                                  "with_scope",     "parallel_for",   "map_ordered"};

#define TEST_EACH_COMBINATOR(name) TEST_VARIANTS(name, false, Combinator, kCombinators)
#define TEST_EACH_COMBINATOR_AND_FORM(name) TEST_VARIANTS(name, true, Combinator, kCombinators)

bool passesOverFailures(Combinator kind) {
  return kind == Combinator::First || kind == Combinator::FirstOfRange;
}

struct Plan {
  Combinator kind;
  Form form;
  Executor* executor;  // For the loops, which name one.
  std::optional<Duration> limit{};
};

// Form::Get blocks here, and leaves the Task nothing to do.
template <class Waitable>
Task<int> waitAsPlanned(const Plan& plan, Waitable waitable) {
  if (plan.form != Form::Get) {
    return plan.limit ? asTask(withTimeout(std::move(waitable), *plan.limit)) : asTask(std::move(waitable));
  }
  static_cast<void>(plan.limit ? std::move(waitable).get(*plan.limit) : std::move(waitable).get());
  return returningTask(0);
}

Task<int> combine(const Plan& plan, Task<int> first, Task<int> second) {
  const auto children = std::make_shared<std::vector<Task<int>>>();
  children->push_back(std::move(first));
  children->push_back(std::move(second));
  const auto child = [children](int index) { return std::move(children->at(index)); };
  switch (plan.kind) {
    case Combinator::All:
      return waitAsPlanned(plan, whenAll(child(0), child(1)));
    case Combinator::AllOfRange:
      return waitAsPlanned(plan, whenAll(std::move(*children)));
    case Combinator::Any:
      return waitAsPlanned(plan, whenAny(child(0), child(1)));
    case Combinator::AnyOfRange:
      return waitAsPlanned(plan, whenAny(std::move(*children)));
    case Combinator::First:
      return waitAsPlanned(plan, firstSuccess(child(0), child(1)));
    case Combinator::FirstOfRange:
      return waitAsPlanned(plan, firstSuccess(std::move(*children)));
    case Combinator::Scope: {
      const auto body = [child](TaskScope& scope) -> Task<> {
        scope.spawn(child(0));
        scope.spawn(child(1));
        co_return;
      };
      return waitAsPlanned(plan, withScope(body));
    }
    case Combinator::ParallelFor:
      return waitAsPlanned(plan, parallelFor(*plan.executor, 0, 2, child));
    case Combinator::MapOrdered:
      break;
  }
  static constexpr std::array kIndices{0, 1};
  return waitAsPlanned(plan, mapOrdered(*plan.executor, kIndices, 2, child, [](int /*result*/) {}));
}

int run(const Plan& plan, Task<int> first, Task<int> second) {
  return waitOn(plan.form, combine(plan, std::move(first), std::move(second)));
}

// The same, from a task of the plan's executor.
Future<int> submitRun(const Plan& plan, Task<int> first, Task<int> second) {
  return plan.executor->submit([plan, first = std::move(first), second = std::move(second)]() mutable {
    if (plan.form == Form::Await) return returningTask(run(plan, std::move(first), std::move(second)));
    return combine(plan, std::move(first), std::move(second));
  });
}

// Its frame holds `witness`.
Task<int> holding([[maybe_unused]] std::shared_ptr<int> witness, Task<int> task) {
  co_return co_await std::move(task);
}

Task<int> calling(std::function<int()> body) { co_return body(); }

TEST_EACH_COMBINATOR_AND_FORM(success_leaves_no_frame_behind_with_or_without_a_limit) {
  const auto witness = std::make_shared<int>();
  auto pool = fixedThreadPool(2);
  for (const Plan& plan : {Plan{kind, form, &pool}, Plan{kind, form, &pool, kNever}}) {
    CHECK_OUTCOME(run(plan, holding(witness, returningTask(1)), holding(witness, returningAfter(1ms, 2))),
                  "ok");
    BOOST_CHECK_EQUAL(witness.use_count(), 1);
  }
}

TEST_EACH_COMBINATOR_AND_FORM(failure_is_rethrown_unwrapped) {
  Log reports;
  ThreadPoolExecutor pool(reportingTo(reports));
  const Plan plan{kind, form, &pool};
  CHECK_OUTCOME(run(plan, failingTask(), passesOverFailures(kind) ? failingTask() : returningWhenStopped(1)),
                "boom");
  pool.close();
  BOOST_CHECK_EQUAL(reports.text(), "");
}

TEST_EACH_COMBINATOR_AND_FORM(deciding_child_stops_its_sibling_which_is_waited_for) {
  Log log;
  Event siblingAsleep;
  const auto decide = [&]() -> Task<int> {
    co_await siblingAsleep.wait();
    co_return passesOverFailures(kind) ? 1 : failing()();
  };
  auto pool = fixedThreadPool(2);
  Background owner([&] { run({kind, form, &pool}, lingerWhenStopped(log), decide()); });
  log.waitForEntries(1);
  siblingAsleep.set();
  BOOST_CHECK_EQUAL(owner.outcome(), passesOverFailures(kind) ? "ok" : "boom");
  BOOST_CHECK_EQUAL(log.text(), "asleep stopped");
}

TEST_EACH_COMBINATOR_AND_FORM(stop_request_reaches_the_children_which_are_waited_for) {
  auto pool = fixedThreadPool(2);
  for (const Plan& plan : {Plan{kind, form, &pool}, Plan{kind, form, &pool, kNever}}) {
    Log log;
    Background owner([&] { run(plan, lingerWhenStopped(log), lingerWhenStopped(log)); });
    log.waitForEntries(2);
    owner.interrupt();
    BOOST_CHECK_EQUAL(owner.outcome(), "interrupted");
    BOOST_CHECK_EQUAL(log.text(), "asleep asleep stopped stopped");
  }
}

TEST_EACH_COMBINATOR_AND_FORM(wait_that_begins_stopped_is_interrupted_and_leaves_no_frame_behind) {
  const auto witness = std::make_shared<int>();
  auto pool = fixedThreadPool(2);
  const auto sleeper = [&] { return holding(witness, returningAfter(kNever, 1)); };
  whileStopped([&] { CHECK_OUTCOME(run({kind, form, &pool}, sleeper(), sleeper()), "interrupted"); });
  BOOST_CHECK_EQUAL(witness.use_count(), 1);
}

TEST_EACH_COMBINATOR_AND_FORM(timeout_stops_the_children_and_waits_for_those_that_began) {
  const auto witness = std::make_shared<int>();
  auto pool = fixedThreadPool(2);
  for (const auto limit : {0ms, 2ms}) {
    Log log;
    const auto sleeper = [&] { return holding(witness, lingerWhenStopped(log)); };
    CHECK_OUTCOME(run({kind, form, &pool, limit}, sleeper(), sleeper()), "timeout");
    BOOST_CHECK_EQUAL(log.count("stopped"), log.count("asleep"));
    BOOST_CHECK_EQUAL(witness.use_count(), 1);
  }
}

TEST_EACH_COMBINATOR(timeout_comes_at_its_limit_plus_the_time_that_children_take_to_unwind) {
  Log log;
  Timeline timeline;
  const Plan plan{kind, Form::Await, &timeline.executor, 50ms};
  BOOST_CHECK_EQUAL(timeline.play(combine(plan, lingerWhenStopped(log), returningAfter(kNever, 1))),
                    "timeout@52");
  BOOST_CHECK_EQUAL(timeline.reports.text(), "");
}

TEST_EACH_COMBINATOR(waitable_that_is_dropped_starts_nothing_and_frees_its_children) {
  const auto witness = std::make_shared<int>();
  Log log;
  auto pool = fixedThreadPool(1);
  static_cast<void>(combine({kind, Form::Await, &pool}, holding(witness, calling(log.note("ran"))),
                            calling(log.note("ran"))));
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "");
  BOOST_CHECK_EQUAL(witness.use_count(), 1);
}

TEST_EACH_COMBINATOR_AND_FORM(children_see_their_parents_executor) {
  Log log;
  auto pool = fixedThreadPool(2);
  const auto check = [&] {
    log.add(&this_task::executor() == &pool ? "home" : "away");
    return 0;
  };
  submitRun({kind, form, &pool}, calling(check), calling(check)).get();
  BOOST_CHECK_GE(log.count("home"), 1U);
  BOOST_CHECK_EQUAL(log.count("away"), 0U);
}

// Whichever child the parent's worker takes blocks it, so the other has to be stolen.
TEST_EACH_COMBINATOR(idle_or_new_worker_steals_a_child_while_the_parents_worker_is_blocked) {
  for (const bool prestarted : {true, false}) {
    Blocker blocker;
    auto pool = fixedThreadPool(2);
    if (prestarted) pool.prestartAllCoreThreads();
    settle();
    auto parent = submitRun({kind, Form::AwaitOnPool, &pool}, calling(blocker.job()), calling(blocker.job()));
    blocker.waitStarted(2);
    blocker.release();
    CHECK_OUTCOME(parent.get(), "ok");
  }
}

TEST_EACH_COMBINATOR(get_runs_children_on_the_calling_thread_unless_an_executor_is_named) {
  Log log;
  auto pool = fixedThreadPool(2);
  const auto noteThread = [&, caller = currentThread()] {
    log.add(currentThread() == caller ? "caller" : "pool");
    return 0;
  };
  run({kind, Form::Get, &pool}, calling(noteThread), calling(noteThread));
  const bool namesExecutor = kind == Combinator::ParallelFor || kind == Combinator::MapOrdered;
  BOOST_CHECK_GE(log.size(), 1U);
  BOOST_CHECK_EQUAL(log.count(namesExecutor ? "pool" : "caller"), log.size());
}

Task<int> nested(Plan plan, int depth) {
  co_await sleepFor(100us);
  if (depth == 0) co_return 0;
  if (plan.form == Form::AwaitOnPool)
    co_return co_await combine(plan, nested(plan, depth - 1), nested(plan, depth - 1));
  co_return run(plan, nested(plan, depth - 1), nested(plan, depth - 1));
}

TEST_EACH_COMBINATOR_AND_FORM(nested_use_finishes_on_a_pool_of_one_worker) {
  auto pool = fixedThreadPool(1);
  CHECK_OUTCOME(pool.submit(nested({kind, form, &pool}, 3)).get(), "ok");
}

TEST_EACH_COMBINATOR_AND_FORM(children_are_not_rejected_by_a_pool_that_is_full_or_shut_down) {
  for (const bool shutDown : {false, true}) {
    Gate full;
    ThreadPoolExecutor pool(poolOptions(1, 1, WorkQueue::bounded(1)));
    auto parent = pool.submit([&] {
      full.wait();
      if (form == Form::AwaitOnPool)
        return combine({kind, form, &pool}, returningTask(1), returningAfter(1ms, 2));
      return returningTask(run({kind, form, &pool}, returningTask(1), returningAfter(1ms, 2)));
    });
    pool.submit(returning(1));
    if (shutDown) pool.shutdown();
    full.open();
    CHECK_OUTCOME(parent.get(), "ok");
    BOOST_CHECK_EQUAL(pool.rejectedCount(), 0U);
  }
}

TEST_EACH_COMBINATOR_AND_FORM(shutdown_now_unwinds_the_children) {
  Log log;
  auto pool = fixedThreadPool(3);
  auto parent = submitRun({kind, form, &pool}, lingerWhenStopped(log), lingerWhenStopped(log));
  log.waitForEntries(2);
  BOOST_CHECK(pool.shutdownNow().empty());
  CHECK_OUTCOME(parent.get(), "failed(interrupted)");
  BOOST_CHECK_EQUAL(log.text(), "asleep asleep stopped stopped");
}

}  // namespace
}  // namespace coexec::test
