// What whenAll, whenAny and firstSuccess give, and what becomes of the other outcomes.
#include "support/support.hpp"

namespace coexec::test {
namespace {

template <class T, class... More>
std::vector<T> listOf(T first, More... more) {
  std::vector<T> list;
  list.push_back(std::move(first));
  (list.push_back(std::move(more)), ...);
  return list;
}

using Tasks = std::vector<Task<int>>;

TEST_CASE(when_all_gives_a_tuple_with_void_as_monostate_and_a_named_future_by_reference) {
  auto pool = fixedThreadPool(1);
  auto named = pool.submit(returning(2));
  auto results =
      whenAll(overAligned(returningAfter(1ms, 1)), named, sleepFor(1ms), pool.submit(returning(3))).get();
  static_assert(std::same_as<decltype(results),
                             std::tuple<OverAligned, std::reference_wrapper<int>, std::monostate, int>>);
  BOOST_CHECK_EQUAL(numberIn(std::get<0>(results)), 1);
  BOOST_CHECK(&std::get<1>(results).get() == &named.get());
  BOOST_CHECK_EQUAL(std::get<3>(results), 3);
}

TEST_EACH_FORM(when_all_gives_a_range_in_input_order) {
  std::vector<Task<OverAligned>> tasks;
  tasks.reserve(100);
  for (int index = 0; index < 100; ++index)
    tasks.push_back(overAligned(returningAfter(index % 3 * 1ms, index)));
  const auto results = waitOn(form, whenAll(std::move(tasks)));
  BOOST_REQUIRE_EQUAL(results.size(), 100U);
  for (int index = 0; index < 100; ++index) BOOST_CHECK_EQUAL(numberIn(results[index]), index);
}

TEST_EACH_FORM(when_all_of_an_empty_range_is_empty) { BOOST_CHECK(waitOn(form, whenAll(Tasks())).empty()); }

TEST_CASE(when_all_takes_as_long_as_its_slowest_child_and_keeps_input_order) {
  const auto digits = [](const std::vector<int>& all) {
    return 100 * all.at(0) + 10 * all.at(1) + all.at(2);
  };
  const auto played = Timeline().play(summarised(
      whenAll(listOf(returningAfter(30ms, 1), returningAfter(10ms, 2), returningAfter(20ms, 3))), digits));
  BOOST_CHECK_EQUAL(played, "123@30");
}

TEST_CASE(range_of_void_waitables_gives_nothing_or_the_winners_index) {
  const auto sleeps = [] { return listOf(sleepFor(30ms), sleepFor(10ms), sleepFor(20ms)); };
  static_assert(std::is_void_v<decltype(whenAll(sleeps()).get())>);
  BOOST_CHECK_EQUAL(Timeline().play(asTask(whenAll(sleeps()))), "0@30");
  const auto asInt = [](std::size_t index) { return static_cast<int>(index); };
  BOOST_CHECK_EQUAL(Timeline().play(summarised(whenAny(sleeps()), asInt)), "1@10");
}

TEST_CASE(when_all_rethrows_the_first_failure_in_time_and_reports_later_ones) {
  Timeline timeline;
  const auto played = timeline.play(asTask(
      whenAll(listOf(failingWhenStopped("later"), returningAfter(kNever, 1), failingAfter(10ms, "first")))));
  BOOST_CHECK_EQUAL(played, "first@10");
  BOOST_CHECK_EQUAL(timeline.reports.text(), "later");
}

TEST_EACH_FORM(failure_in_when_all_cancels_a_temporary_future_and_leaves_a_named_one) {
  Pending named;
  Blocker blocker(OnStop::Linger);
  auto pool = fixedThreadPool(1);
  auto temporary = pool.submit(blocker.job());
  blocker.waitStarted();
  auto all = whenAll(failingAfter(1ms), named.future, std::move(temporary));
  CHECK_OUTCOME(waitOn(form, all), "boom");
  BOOST_CHECK_EQUAL(blocker.stopped(), 1);
  BOOST_CHECK_EQUAL(blocker.running(), 0);
  BOOST_CHECK(named.promise.setValue(1));
}

TEST_EACH_FORM(combinator_throws_what_awaiting_a_future_would) {
  auto pool = fixedThreadPool(1);
  auto failed = listOf<Future<int>>(pool.submit(failing()));
  CHECK_OUTCOME(waitOn(form, whenAll(failed)), "failed(boom)");
  CHECK_OUTCOME(waitOn(form, whenAny(failed)), "failed(boom)");
  Pending pending;
  pending.future.cancel();
  auto cancelled = listOf(std::move(pending.future));
  CHECK_OUTCOME(waitOn(form, whenAll(cancelled)), "cancelled");
  CHECK_OUTCOME(waitOn(form, whenAny(cancelled)), "cancelled");
}

TEST_EACH_FORM(named_range_of_futures_is_only_watched_and_can_be_waited_on_again) {
  std::array<Promise<int>, 2> promises;
  auto futures = listOf(promises[0].future(), promises[1].future());
  promises[1].setValue(8);
  const auto [index, value] = waitOn(form, whenAny(futures));
  BOOST_CHECK_EQUAL(index, 1U);
  BOOST_CHECK(&value.get() == &futures[1].get());
  Background stopped([&] { waitOn(form, whenAll(futures)); });
  BOOST_CHECK_EQUAL(stopped.interruptedOutcome(), "interrupted");
  BOOST_CHECK(promises[0].setValue(7));
  BOOST_CHECK_EQUAL(waitOn(form, whenAll(futures)).at(0).get(), 7);
}

TEST_CASE(when_any_gives_a_variant_that_holds_the_winner) {
  Pending named;
  const auto race = [&](Task<int> task, Duration pause) {
    return whenAny(named.future, overAligned(std::move(task)), sleepFor(pause)).get();
  };
  static_assert(std::same_as<decltype(race(returningTask(7), kNever)),
                             std::variant<std::reference_wrapper<int>, OverAligned, std::monostate>>);
  BOOST_CHECK_EQUAL(numberIn(std::get<1>(race(returningTask(7), kNever))), 7);
  BOOST_CHECK_EQUAL(race(returningWhenStopped(7), 1ms).index(), 2U);
  BOOST_CHECK(named.promise.setValue(8));
  BOOST_CHECK_EQUAL(std::get<0>(race(returningWhenStopped(7), kNever)).get(), 8);
}

TEST_CASE(when_any_gives_the_index_and_value_of_the_first_to_finish) {
  const auto both = [](std::pair<std::size_t, int> won) {
    return 10 * static_cast<int>(won.first) + won.second;
  };
  const auto played = Timeline().play(summarised(
      whenAny(listOf(returningAfter(30ms, 5), returningAfter(20ms, 6), returningAfter(10ms, 7))), both));
  BOOST_CHECK_EQUAL(played, "27@10");
}

TEST_CASE(failure_wins_when_any_and_the_losers_failures_count_as_read) {
  Timeline timeline;
  const auto played = timeline.play(asTask(
      whenAny(listOf(returningWhenStopped(1), failingWhenStopped("loser"), failingAfter(10ms, "first")))));
  BOOST_CHECK_EQUAL(played, "first@10");
  BOOST_CHECK_EQUAL(timeline.reports.text(), "");
}

TEST_CASE(value_of_a_losing_task_that_also_succeeded_is_destroyed) {
  const auto value = std::make_shared<int>();
  const auto give = [&](Task<int> first) -> Task<std::shared_ptr<int>> {
    co_await std::move(first);
    co_return value;
  };
  const auto winner = whenAny(give(returningWhenStopped(0)), give(returningAfter(1ms, 0))).get();
  BOOST_CHECK_EQUAL(winner.index(), 1U);
  BOOST_CHECK_EQUAL(value.use_count(), 2);
}

TEST_CASE(end_of_a_race_does_not_stop_the_task_that_ran_it) {
  const auto raceTwice = []() -> Task<int> {
    for (int round = 0; round < 2; ++round) {
      auto tasks = listOf(returningAfter(kNever, 1), returningAfter(10ms, 2));
      co_await whenAny(std::move(tasks));
    }
    co_return this_task::stopRequested();
  };
  BOOST_CHECK_EQUAL(Timeline().play(raceTwice()), "0@20");
}

TEST_CASE(first_success_passes_over_failures_which_count_as_read) {
  Timeline timeline;
  const auto played = timeline.play(asTask(firstSuccess(listOf(
      failingAfter(10ms), returningAfter(30ms, 1), returningAfter(20ms, 2), failingWhenStopped("loser")))));
  BOOST_CHECK_EQUAL(played, "2@20");
  BOOST_CHECK_EQUAL(timeline.reports.text(), "");
}

TEST_CASE(first_success_throws_the_last_failure_in_time_when_all_fail) {
  const auto played = Timeline().play(asTask(
      firstSuccess(listOf(failingAfter(10ms, "a"), failingAfter(30ms, "b"), failingAfter(20ms, "c")))));
  BOOST_CHECK_EQUAL(played, "b@30");
}

TEST_CASE(first_success_takes_different_waitables_and_treats_a_childs_timeout_as_a_failure) {
  auto pool = fixedThreadPool(1);
  auto first = firstSuccess(withTimeout(overAligned(returningAfter(kNever, 1)), 0s),
                            pool.submit(overAligned(returningAfter(2ms, 7))));
  BOOST_CHECK_EQUAL(numberIn(first.get()), 7);
}

TEST_CASE(race_over_an_empty_range_is_refused_at_the_call) {
  CHECK_OUTCOME(whenAny(Tasks()), "invalid_argument");
  CHECK_OUTCOME(firstSuccess(Tasks()), "invalid_argument");
}

TEST_EACH_FORM(race_with_a_zero_timeout_gives_a_done_future_behind_a_pending_one) {
  Pending pending;
  Pending done;
  done.promise.setValue(7);
  BOOST_CHECK_EQUAL(waitAtMost(form, whenAny(pending.future, done.future), 0s).index(), 1U);
}

TEST_CASE(combinator_that_succeeds_after_its_time_ran_out_gives_its_value) {
  BOOST_CHECK_EQUAL(firstSuccess(listOf(returningWhenStopped(7))).get(1ms), 7);
  BOOST_CHECK_EQUAL(whenAll(listOf(returningWhenStopped(8), returningTask(9))).get(1ms).at(0), 8);
}

TEST_CASE(waiting_twice_on_a_combinator_that_owns_its_children_is_a_misuse) {
  auto all = whenAll(listOf(returningTask(7)));
  BOOST_CHECK_EQUAL(all.get().at(0), 7);
  CHECK_OUTCOME(all.get(), "logic_error");
}

// A parameter, so that it lasts exactly as long as the coroutine's frame.
class FrameCounter {
 public:
  struct Totals {
    std::atomic<int> live = 0;
    std::atomic<int> peak = 0;
  };

  explicit FrameCounter(Totals& totals) : totals_(&totals) {
    const int live = ++totals.live;
    for (int peak = totals.peak; peak < live && !totals.peak.compare_exchange_weak(peak, live);) {
    }
  }
  FrameCounter(FrameCounter&& other) noexcept : totals_(std::exchange(other.totals_, nullptr)) {}
  ~FrameCounter() {
    if (totals_ != nullptr) --totals_->live;
  }

  FrameCounter another() const { return FrameCounter(*totals_); }

 private:
  Totals* totals_;
};

// The second branch is `step` levels shorter, so that a large step gives a deep tree of modest size.
Task<int> treeHeight(int depth, int step, FrameCounter frame) {
  if (depth <= 0) co_return 0;
  const auto [left, right] = co_await whenAll(treeHeight(depth - 1, step, frame.another()),
                                              treeHeight(depth - step, step, frame.another()));
  co_return 1 + std::max(left, right);
}

TEST_CASE(recursive_fork_join_keeps_frames_in_proportion_to_its_depth) {
  for (const auto& [depth, step] : {std::pair(14, 1), {120, 30}}) {
    for (const int workers : {0, 1, 4}) {
      FrameCounter::Totals frames;
      const int threads = std::max(workers, 1);
      auto pool = fixedThreadPool(threads);
      auto root = treeHeight(depth, step, FrameCounter(frames));
      const int height = workers == 0 ? root.get() : pool.submit(std::move(root)).get();
      BOOST_TEST_CONTEXT("depth " << depth << ", workers " << workers) {
        BOOST_CHECK_EQUAL(height, depth);
        // Each thread is on one path from the root, and each frame on that path has a sibling.
        BOOST_CHECK_LE(frames.peak, threads * 2 * (depth + 1));
        BOOST_CHECK_EQUAL(frames.live, 0);
      }
    }
  }
}

Task<int> holdThenSleep(Blocker& blocker) {
  const int result = blocker.hold();
  co_await sleepFor(1ms);
  co_return result;
}

TEST_CASE(children_of_a_blocked_pool_task_are_stolen) {
  Blocker blocker;
  auto pool = fixedThreadPool(3);
  auto sum = pool.submit([&] {
    const auto [a, b, c] =
        whenAll(holdThenSleep(blocker), holdThenSleep(blocker), holdThenSleep(blocker)).get();
    return a + b + c;
  });
  blocker.waitStarted(3);
  blocker.release();
  BOOST_CHECK_EQUAL(sum.get(), 3 * Blocker::kResult);
}

TEST_CASE(spawned_children_of_a_blocked_pool_task_run_in_parallel) {
  Blocker blocker;
  auto pool = fixedThreadPool(3);
  const auto body = [&](TaskScope& scope) -> Task<> {
    for (int child = 0; child < 3; ++child) scope.spawn(holdThenSleep(blocker));
    co_return;
  };
  auto parent = pool.submit([&] { withScope(body).get(); });
  blocker.waitStarted(3);
  blocker.release();
  CHECK_OUTCOME(parent.get(), "ok");
}

Task<int> countLeaves(int depth, int spine) {
  if (spine > 0) {
    const auto [deep, side] = co_await whenAll(countLeaves(depth, spine - 1), countLeaves(1, 0));
    co_return deep + side;
  }
  if (depth == 0) {
    co_await yield();
    co_return 1;
  }
  const auto [left, right] = co_await whenAll(countLeaves(depth - 1, 0), countLeaves(depth - 1, 0));
  co_return left + right;
}

TEST_CASE(blocked_pool_tasks_finish_their_children_with_no_worker_to_spare) {
  for (const int workers : {1, 2, 4}) {
    auto pool = fixedThreadPool(workers);
    const auto parent = [] {
      const auto [bushy, deep] = whenAll(countLeaves(8, 0), countLeaves(0, 500)).get();
      return bushy + deep;
    };
    for (int round = 1; round <= 20; ++round) {
      for (auto& leaves : pool.invokeAll(std::vector(1 + round % workers, parent)).get()) {
        BOOST_CHECK_EQUAL(leaves.get(), 256 + 1001);
      }
    }
  }
}

}  // namespace
}  // namespace coexec::test
