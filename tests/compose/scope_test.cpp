#include "support/support.hpp"

namespace coexec::test {
namespace {

// One type for every body keeps the instantiations few.
using Body = std::function<Task<int>(TaskScope&)>;

Task<int> scoped(Body body, OnFailure onFailure = OnFailure::Stop) {
  return asTask(withScope(onFailure, std::move(body)));
}

TEST_EACH_FORM(scope_gives_its_bodys_value_and_spawn_gives_a_future) {
  const Body body = [](TaskScope& scope) -> Task<int> {
    auto plain = scope.spawn(returning(1));
    auto withArguments = scope.spawn(returningAfter, 1ms, 20);
    const int first = co_await plain;
    co_return first + co_await withArguments;
  };
  BOOST_CHECK_EQUAL(waitOn(form, withScope(body)), 21);
}

TEST_CASE(results_of_a_scope_and_its_children_may_be_move_only_and_over_aligned) {
  Future<OverAligned> child;
  const auto body = [&](TaskScope& scope) {
    child = scope.spawn(overAligned(returningAfter(1ms, 1)));
    return overAligned(returningTask(2));
  };
  BOOST_CHECK_EQUAL(numberIn(withScope(body).get()), 2);
  BOOST_CHECK_EQUAL(numberIn(child.resultNow()), 1);
}

TEST_CASE(scope_ends_when_its_body_and_its_children_have) {
  const auto lasting = [](Duration body, Duration child) {
    return Timeline().play(scoped([=](TaskScope& scope) {
      scope.spawn(returningAfter(child, 0));
      return returningAfter(body, 7);
    }));
  };
  BOOST_CHECK_EQUAL(lasting(10ms, 30ms), "7@30");
  BOOST_CHECK_EQUAL(lasting(20ms, 10ms), "7@20");
}

Task<int> spawnSuccessor(TaskScope& scope, int remaining) {
  co_await sleepFor(10ms);
  if (remaining > 0) scope.spawn(spawnSuccessor(scope, remaining - 1));
  co_return 0;
}

TEST_CASE(child_may_spawn_after_the_body_has_ended) {
  BOOST_CHECK_EQUAL(Timeline().play(scoped([](TaskScope& scope) { return spawnSuccessor(scope, 3); })),
                    "0@40");
}

TEST_CASE(child_that_joins_its_own_scope_is_told_so) {
  const Body body = [](TaskScope& scope) {
    scope.spawn(asTask(scope.join()));
    return returningTask(0);
  };
  BOOST_CHECK_EQUAL(Timeline().play(scoped(body)), "deadlock@0");
}

TEST_CASE(childs_failure_stops_the_body_and_the_other_children_and_later_failures_are_reported) {
  Log log;
  Timeline timeline;
  const Body body = [&](TaskScope& scope) {
    scope.spawn(failingWhenStopped("later"));
    scope.spawn(lingerWhenStopped(log));
    scope.spawn(failingAfter(10ms, "first"));
    return sleepUntilStopped(log);
  };
  BOOST_CHECK_EQUAL(timeline.play(scoped(body)), "first@12");
  BOOST_CHECK_EQUAL(log.text(), "asleep asleep stopped stopped");
  BOOST_CHECK_EQUAL(timeline.reports.text(), "later");
}

TEST_CASE(childs_failure_is_rethrown_unwrapped_although_the_body_awaits_its_future) {
  Timeline timeline;
  BOOST_CHECK_EQUAL(
      timeline.play(scoped([](TaskScope& scope) { return asTask(scope.spawn(failingAfter(10ms))); })),
      "boom@10");
  BOOST_CHECK_EQUAL(timeline.reports.text(), "");
}

TEST_CASE(bodys_failure_stops_the_children_under_either_policy) {
  for (const OnFailure onFailure : {OnFailure::Stop, OnFailure::Report}) {
    Log log;
    const Body body = [&](TaskScope& scope) {
      scope.spawn(lingerWhenStopped(log));
      return failingAfter(10ms);
    };
    BOOST_CHECK_EQUAL(Timeline().play(scoped(body, onFailure)), "boom@12");
  }
}

TEST_CASE(body_that_throws_before_it_makes_its_task_still_ends_its_children) {
  const Body body = [](TaskScope& scope) -> Task<int> {
    scope.spawn(returningAfter(kNever, 1));
    throw Boom();
  };
  BOOST_CHECK_EQUAL(Timeline().play(scoped(body)), "boom@0");
}

TEST_CASE(reporting_scope_carries_on_and_reports_the_failures_that_nobody_reads) {
  Timeline timeline;
  const Body body = [&](TaskScope& scope) -> Task<int> {
    scope.spawn(failingAfter(10ms, "unread"));
    scope.spawn(returningAfter(30ms, 0));
    auto read = scope.spawn(failingAfter(20ms, "read"));
    co_await read.whenDone();
    timeline.mark(describe(read.exceptionNow()));
    timeline.mark(timeline.reports.text());
    co_return 7;
  };
  BOOST_CHECK_EQUAL(timeline.play(scoped(body, OnFailure::Report)), "read@20 unread@20 7@30");
  BOOST_CHECK_EQUAL(timeline.reports.text(), "unread");
}

TEST_CASE(join_waits_for_the_children_so_far_and_can_be_repeated) {
  Timeline timeline;
  const Body body = [&](TaskScope& scope) -> Task<int> {
    co_await scope.join();
    timeline.mark("empty");
    for (int round = 0; round < 2; ++round) {
      scope.spawn(returningAfter(10ms, 0));
      scope.spawn(returningAfter(20ms, 0));
      co_await scope.join();
      timeline.mark("joined");
    }
    co_return 7;
  };
  BOOST_CHECK_EQUAL(timeline.play(scoped(body)), "empty@0 joined@20 joined@40 7@40");
}

TEST_CASE(join_that_times_out_leaves_the_children_alone) {
  Timeline timeline;
  const Body body = [&](TaskScope& scope) -> Task<int> {
    auto child = scope.spawn(returningAfter(30ms, 7));
    try {
      co_await withTimeout(scope.join(), 10ms);
    } catch (const TimeoutException&) {
      timeline.mark("timeout");
    }
    co_return co_await child;
  };
  BOOST_CHECK_EQUAL(timeline.play(scoped(body)), "timeout@10 7@30");
}

TEST_CASE(request_stop_ends_present_and_future_children_without_an_error) {
  Log log;
  Timeline timeline;
  const Body body = [&](TaskScope& scope) -> Task<int> {
    scope.spawn(lingerWhenStopped(log));
    co_await sleepFor(10ms);
    scope.requestStop();
    scope.spawn(returningAfter(kNever, 0));
    co_await scope.join();
    timeline.mark("joined");
    co_return co_await returningAfter(10ms, 7);
  };
  BOOST_CHECK_EQUAL(timeline.play(scoped(body)), "joined@12 7@22");
  BOOST_CHECK_EQUAL(timeline.reports.text(), "");
}

TEST_CASE(cancelling_one_child_affects_no_other_and_the_scope_waits_for_its_exit) {
  Log log;
  const Body body = [&](TaskScope& scope) -> Task<int> {
    auto cancelled = scope.spawn(lingerWhenStopped(log));
    auto other = scope.spawn(returningAfter(11ms, 7));
    co_await sleepFor(10ms);
    cancelled.cancel(true);
    co_return co_await other;
  };
  BOOST_CHECK_EQUAL(Timeline().play(scoped(body)), "7@12");
}

TEST_CASE(scope_whose_children_were_cut_short_from_outside_does_not_claim_success) {
  const Body body = [](TaskScope& scope) {
    scope.spawn(returningAfter(kNever, 0));
    return returningTask(7);
  };
  BOOST_CHECK_EQUAL(Timeline().play(asTask(withTimeout(scoped(body), 10ms))), "timeout@10");
}

TEST_CASE(finished_child_is_freed_while_the_scope_goes_on) {
  const auto result = std::make_shared<int>();
  const Body body = [&](TaskScope& scope) -> Task<int> {
    scope.spawn(returningAfter(20ms, 0));
    const auto child = [copy = result] { return copy; };
    const long before = result.use_count();
    for (int count = 0; count < 100; ++count) scope.spawn(child);
    co_await sleepFor(10ms);
    co_return static_cast<int>(result.use_count() - before);
  };
  BOOST_CHECK_EQUAL(Timeline().play(scoped(body)), "0@20");
}

TEST_CASE(failure_in_an_inner_scope_can_be_caught_without_stopping_the_outer_one) {
  const Body inner = [](TaskScope& scope) {
    scope.spawn(failingAfter(10ms));
    return returningAfter(kNever, 0);
  };
  const Body outer = [&](TaskScope& scope) -> Task<int> {
    auto sibling = scope.spawn(returningAfter(20ms, 7));
    try {
      co_return co_await scoped(inner);
    } catch (const Boom&) {
    }
    co_return co_await sibling;
  };
  BOOST_CHECK_EQUAL(Timeline().play(scoped(outer)), "7@20");
}

// For the sanitizers: the callback runs as the failed child, and perhaps its scope, are being freed.
TEST_EACH_FORM(callback_that_a_childs_failure_sets_off_can_ask_about_the_running_task) {
  Log log;
  Pending owned;
  owned.future.onDone([&] {
    static_cast<void>(this_task::stopRequested());
    log.add("asked");
  });
  const Body body = [&](TaskScope& scope) {
    scope.spawn(asTask(std::move(owned.future)));
    scope.spawn(failingAfter(5ms));
    return returningTask(0);
  };
  CHECK_OUTCOME(waitOn(form, scoped(body)), "boom");
  log.waitForEntries(1);
  BOOST_CHECK_EQUAL(log.text(), "asked");
}

TEST_CASE(child_is_stolen_while_the_body_blocks_its_worker) {
  Gate childRan;
  auto pool = fixedThreadPool(2);
  const Body body = [&](TaskScope& scope) -> Task<int> {
    scope.spawn([&] { childRan.open(); });
    childRan.wait();
    co_return 7;
  };
  BOOST_CHECK_EQUAL(pool.submit(scoped(body)).get(), 7);
}

TEST_CASE(body_on_the_only_worker_can_block_on_a_child) {
  auto pool = fixedThreadPool(1);
  const Body body = [](TaskScope& scope) -> Task<int> {
    co_return scope.spawn(returningAfter(1ms, 7)).get();
  };
  BOOST_CHECK_EQUAL(pool.submit(scoped(body)).get(), 7);
  BOOST_CHECK_EQUAL(scoped(body).get(), 7);
}

Task<int> spawnTree(TaskScope& scope, std::atomic<int>& leaves, int depth) {
  if (depth == 0) co_return ++leaves;
  for (int child = 0; child < 2; ++child) scope.spawn(spawnTree(scope, leaves, depth - 1));
  co_return 0;
}

TEST_CASE(children_may_spawn_from_many_workers_at_once) {
  std::atomic<int> leaves = 0;
  auto pool = fixedThreadPool(4);
  pool.submit(scoped([&](TaskScope& scope) { return spawnTree(scope, leaves, 13); })).get();
  BOOST_CHECK_EQUAL(leaves, 1 << 13);
}

}  // namespace
}  // namespace coexec::test
