// parallelFor and mapOrdered. What they share with the other combinators is checked beside those.
#include <climits>

#include "support/support.hpp"

namespace coexec::test {
namespace {

// One type for each role keeps the instantiations few.
using Visit = std::function<void(int)>;
using AsyncStep = std::function<Task<int>(int)>;

// An input range of 0, 1, 2, ... that counts how many it has given out.
class Source {
 public:
  struct iterator {
    using value_type = int;
    using difference_type = std::ptrdiff_t;

    int operator*() const {
      source->read = position + 1;
      return position;
    }
    iterator& operator++() {
      ++position;
      return *this;
    }
    void operator++(int) { ++position; }
    bool operator==(int size) const { return position == size; }

    Source* source;
    int position;
  };

  explicit Source(int size) : size_(size) {}

  iterator begin() { return {this, 0}; }
  int end() const { return size_; }

  int read = 0;

 private:
  int size_;
};

TEST_EACH_FORM(parallel_for_visits_each_index_once) {
  auto pool = fixedThreadPool(3);
  for (const int count : {1, 2, 3, 4, 1000, 100'003}) {
    std::vector<int> visits(count);
    waitOn(form, parallelFor(pool, -5, count - 5, Visit([&](int index) { ++visits.at(index + 5); })));
    BOOST_CHECK_EQUAL(std::ranges::count(visits, 1), count);
  }
}

TEST_EACH_FORM(parallel_for_over_an_empty_or_reversed_interval_does_nothing) {
  auto pool = fixedThreadPool(1);
  for (const int last : {5, 4, INT_MIN})
    CHECK_OUTCOME(waitOn(form, parallelFor(pool, 5, last, Visit([](int) { throw Boom(); }))), "ok");
}

TEST_CASE(parallel_for_reaches_the_limits_of_its_index_type) {
  auto pool = fixedThreadPool(2);
  std::atomic<long> sum = 0;
  parallelFor(pool, INT_MAX - 2, INT_MAX, Visit([&](int index) { sum += INT_MAX - index; })).get();
  BOOST_CHECK_EQUAL(sum.exchange(0), 3);
  parallelFor(pool, std::int8_t{-128}, std::int8_t{127}, [&](auto index) { sum += index; }).get();
  BOOST_CHECK_EQUAL(sum, -128 - 127);
}

TEST_CASE(parallel_for_takes_bounds_of_different_types_unless_one_cannot_hold_the_other) {
  auto pool = fixedThreadPool(2);
  std::vector<int> values(10);
  const auto set = [&](std::size_t index) { values.at(index) = 1; };
  CHECK_OUTCOME(parallelFor(pool, -1, values.size(), set), "invalid_argument");
  parallelFor(pool, 0, values.size(), set).get();
  BOOST_CHECK_EQUAL(std::ranges::count(values, 1), 10);
}

TEST_CASE(parallel_for_takes_iterators_and_a_move_only_body) {
  auto pool = fixedThreadPool(2);
  std::vector<int> values(100);
  parallelFor(pool, values.begin(), values.end(), [seven = std::make_unique<int>(7)](auto position) {
    *position += *seven;
  }).get();
  BOOST_CHECK_EQUAL(std::ranges::count(values, 7), 100);
}

// In the next two, a loop that carried on would outlast the watchdog.
TEST_EACH_FORM(failure_ends_a_parallel_for_whose_body_never_checks) {
  auto pool = fixedThreadPool(2);
  const Visit body = [](int index) {
    if (index == INT_MIN + 10) throw Boom();
    std::this_thread::yield();
  };
  CHECK_OUTCOME(waitOn(form, parallelFor(pool, INT_MIN, INT_MAX, Visit(body))), "boom");
}

TEST_EACH_FORM(timeout_ends_a_parallel_for_whose_body_never_checks) {
  auto pool = fixedThreadPool(2);
  CHECK_OUTCOME(
      waitAtMost(form, parallelFor(pool, INT_MIN, INT_MAX, Visit([](int) { std::this_thread::yield(); })),
                 2ms),
      "timeout");
}

TEST_CASE(slow_index_does_not_keep_the_far_end_of_a_loop_waiting) {
  Gate lastVisited;
  auto pool = fixedThreadPool(2);
  const Visit body = [&](int index) {
    if (index == 0) lastVisited.wait();
    if (index == 999) lastVisited.open();
  };
  CHECK_OUTCOME(parallelFor(pool, 0, 1000, Visit(body)).get(), "ok");
}

TEST_CASE(parallel_for_finishes_on_the_free_worker_while_another_is_held) {
  Blocker blocker;
  std::atomic<int> visits = 0;
  auto pool = fixedThreadPool(2);
  pool.submit(blocker.job());
  blocker.waitStarted();
  parallelFor(pool, 0, 100, Visit([&](int) { ++visits; })).get();
  BOOST_CHECK_EQUAL(visits, 100);
  blocker.release();
}

TEST_CASE(blocking_parallel_for_nests_on_a_pool_of_any_size) {
  for (const int workers : {1, 3}) {
    std::atomic<int> visits = 0;
    auto pool = fixedThreadPool(workers);
    const Visit inner = [&](int) { ++visits; };
    parallelFor(pool, 0, 20, Visit([&](int) { parallelFor(pool, 0, 30, Visit(inner)).get(); })).get();
    BOOST_CHECK_EQUAL(visits, 600);
  }
}

TEST_CASE(loop_nested_in_one_that_began_before_shutdown_is_not_rejected) {
  std::atomic<int> visits = 0;
  auto pool = fixedThreadPool(2);
  const Visit outer = [&](int) {
    pool.shutdown();
    parallelFor(pool, 0, 30, Visit([&](int) { ++visits; })).get();
  };
  CHECK_OUTCOME(parallelFor(pool, 0, 20, Visit(outer)).get(), "ok");
  BOOST_CHECK_EQUAL(visits, 600);
}

TEST_EACH_FORM(parallel_for_whose_last_iteration_is_cut_short_by_shutdown_now_does_not_claim_success) {
  for (const int slow : {0, 1}) {
    Gate slowBegan;
    auto pool = fixedThreadPool(2);
    const Visit body = [&](int index) {
      if (index != slow) {
        slowBegan.wait();
        return;
      }
      slowBegan.open();
      sleepFor(kNever).get();
    };
    Background loop([&] { waitOn(form, parallelFor(pool, 0, 2, Visit(body))); });
    BOOST_CHECK(loop.isBlocked());
    pool.shutdownNow();
    BOOST_CHECK_EQUAL(loop.outcome(), "interrupted");
  }
}

TEST_EACH_FORM(loop_from_outside_is_rejected_by_a_closed_executor) {
  Source source(3);
  auto pool = fixedThreadPool(1);
  pool.close();
  const Visit ignore = [](int) {};
  CHECK_OUTCOME(waitOn(form, parallelFor(pool, 0, 3, Visit(ignore))), "rejected");
  CHECK_OUTCOME(waitOn(form, mapOrdered(pool, source, 2, AsyncStep(returningTask), Visit(ignore))),
                "rejected");
}

TEST_CASE(limit_below_one_is_refused_before_anything_is_read) {
  Source source(3);
  auto pool = fixedThreadPool(1);
  for (const int limit : {0, -1})
    CHECK_OUTCOME(mapOrdered(pool, source, limit, AsyncStep(returningTask), Visit()), "invalid_argument");
  BOOST_CHECK_EQUAL(source.read, 0);
}

TEST_EACH_FORM(map_ordered_delivers_in_input_order_and_reads_no_further_ahead_than_its_limit) {
  auto pool = fixedThreadPool(3);
  const AsyncStep twice = [](int item) {
    return item % 16 == 0 ? returningAfter(100us, 2 * item) : returningTask(2 * item);
  };
  for (const auto& [size, limit] : {std::pair(0, 1), {3, 100}, {100, 1}, {500, 7}}) {
    Source source(size);
    int delivered = 0;
    int misplaced = 0;
    int furthest = 0;
    const Visit sink = [&](int result) {
      furthest = std::max(furthest, source.read - delivered);
      if (result != 2 * delivered++) ++misplaced;
    };
    waitOn(form, mapOrdered(pool, source, limit, AsyncStep(twice), Visit(sink)));
    BOOST_CHECK_EQUAL(delivered, size);
    BOOST_CHECK_EQUAL(misplaced, 0);
    BOOST_CHECK_LE(furthest, limit);
  }
}

// Maps `source` on the timeline, and marks each result as the sink gets it.
std::string playMap(Timeline& timeline, Source& source, int limit, AsyncStep work) {
  Visit sink = [&](int result) { timeline.mark(std::to_string(result)); };
  return timeline.play(
      asTask(mapOrdered(timeline.executor, source, limit, std::move(work), std::move(sink))));
}

TEST_CASE(map_ordered_keeps_its_limit_in_flight_and_holds_early_results_back) {
  Source source(5);
  Timeline timeline;
  const auto work = [](int item) { return returningAfter(item == 0 ? 30ms : 10ms, item + 1); };
  BOOST_CHECK_EQUAL(playMap(timeline, source, 3, work), "1@30 2@30 3@30 4@40 5@40 0@40");
}

TEST_CASE(failure_behind_a_slow_item_stops_map_ordered_at_once) {
  Source source(100);
  Timeline timeline;
  const auto work = [](int item) {
    return item == 2 ? failingAfter(20ms) : returningAfter(item == 0 ? 10ms : 1h, 7);
  };
  BOOST_CHECK_EQUAL(playMap(timeline, source, 3, work), "7@10 boom@20");
  BOOST_CHECK_LE(source.read, 4);
  BOOST_CHECK_EQUAL(timeline.reports.text(), "");
}

TEST_CASE(failure_in_the_sink_stops_the_work_in_flight_which_is_waited_for) {
  Log log;
  Source source(100);
  Timeline timeline;
  const auto work = [&](int item) { return item == 0 ? returningAfter(10ms, 0) : lingerWhenStopped(log); };
  timeline.play(
      asTask(mapOrdered(timeline.executor, source, 2, AsyncStep(work), Visit([](int) { throw Boom(); }))));
  BOOST_CHECK_EQUAL(timeline.log.text(), "boom@12");
}

TEST_CASE(sink_that_returns_a_waitable_holds_the_reading_back) {
  Source source(100);
  Channel<int> output(1);
  Timeline timeline;
  const auto sink = [&](int result) { return output.send(result); };
  auto mapping =
      timeline.start(asTask(mapOrdered(timeline.executor, source, 2, AsyncStep(returningTask), sink)));
  for (int item = 0; item < 3; ++item) {
    // One is in the channel, and the limit covers the rest.
    BOOST_CHECK_LE(source.read, item + 3);
    BOOST_CHECK_EQUAL(output.tryReceive().value_or(-1), item);
    timeline.executor.runUntilIdle();
  }
  mapping.cancel(true);
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(timeline.log.text(), "interrupted@0");
}

TEST_CASE(work_runs_on_the_executor_and_the_sink_where_the_caller_runs) {
  Log log;
  Source source(1);
  auto pool = fixedThreadPool(1);
  const Visit noteThread = [&, caller = currentThread()](int) {
    log.add(currentThread() == caller ? "caller" : "pool");
  };
  const AsyncStep work = [&](int item) {
    noteThread(item);
    return returningTask(item);
  };
  mapOrdered(pool, source, 2, AsyncStep(work), Visit(noteThread)).get();
  BOOST_CHECK_EQUAL(log.text(), "pool caller");
}

TEST_CASE(map_ordered_moves_from_a_temporary_range_and_its_results_may_be_over_aligned) {
  std::vector<std::unique_ptr<int>> inputs;
  for (const int number : {1, 2, 3}) inputs.push_back(std::make_unique<int>(number));
  Log log;
  auto pool = fixedThreadPool(2);
  const auto work = [](std::unique_ptr<int> input) { return OverAligned(*input); };
  mapOrdered(pool, std::move(inputs), 2, work, [&](OverAligned result) {
    log.add(std::to_string(numberIn(result)));
  }).get();
  BOOST_CHECK_EQUAL(log.text(), "1 2 3");
}

TEST_CASE(map_ordered_copies_from_a_named_range_and_its_work_may_return_nothing) {
  std::vector<std::string> words{"one", "two"};
  Log log;
  auto pool = fixedThreadPool(2);
  mapOrdered(pool, words, 1, [&](std::string word) { log.add(std::move(word)); }, log.note("sink")).get();
  BOOST_CHECK_EQUAL(log.text(), "one sink two sink");
  BOOST_CHECK_EQUAL(words.front(), "one");
}

TEST_CASE(loop_starts_the_missing_workers_of_a_pool_whose_only_worker_is_asleep) {
  Blocker blocker;
  auto pool = fixedThreadPool(8);
  pool.submit([] {}).get();
  settle();
  Background loop([&] { parallelFor(pool, 0, 8, Visit([&](int) { blocker.hold(); })).get(); });
  blocker.waitStarted(8);
  blocker.release();
  BOOST_CHECK_EQUAL(loop.outcome(), "ok");
}

TEST_CASE(iteration_that_waits_for_a_blocked_scopes_child_leaves_it_to_that_thread) {
  auto pool = fixedThreadPool(1);
  std::thread::id ranOn;
  Future<> child;
  const Visit awaitChild = [&](int) { child.get(); };
  auto body = [&](TaskScope& scope) -> Task<> {
    scope.spawn(settle);
    child = scope.spawn([&] { ranOn = std::this_thread::get_id(); });
    co_await parallelFor(pool, 0, 1, awaitChild);
  };
  withScope(body).get();
  BOOST_CHECK(ranOn == std::this_thread::get_id());
}

TEST_CASE(sink_may_return_a_wait_that_took_an_aggregate) {
  struct Item {
    std::string text;
  };
  Channel<Item> items(1);
  ThreadPoolExecutor pool;
  mapOrdered(
      pool, std::array{1}, 1, [](int /*number*/) { return Item{"one"}; },
      [&](Item item) { return items.send(std::move(item)); })
      .get();
  BOOST_CHECK_EQUAL(items.tryReceive().value().text, "one");
}

}  // namespace
}  // namespace coexec::test
