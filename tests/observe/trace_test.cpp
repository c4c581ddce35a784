#include <sstream>

#include "support/support.hpp"

namespace coexec::test {
namespace {

std::size_t eventsIn(Trace& trace) {
  std::ostringstream text;
  return trace.write(text);
}

void runTasks(ThreadPoolExecutor& pool, std::uint64_t count) {
  const std::uint64_t target = pool.completedTaskCount() + count;
  for (; count > 0; --count) pool.execute(returning(1));
  waitUntil([&] { return pool.completedTaskCount() == target; });
}

TEST_CASE(full_buffer_drops_and_counts_until_it_is_written) {
  ThreadPoolExecutor pool({.corePoolSize = 1});
  Trace trace(pool, 10);
  runTasks(pool, 25);
  BOOST_CHECK_EQUAL(trace.dropped(), 15U);
  BOOST_CHECK_EQUAL(eventsIn(trace), 10U);
  runTasks(pool, 3);
  BOOST_CHECK_EQUAL(eventsIn(trace), 3U);
}

TEST_CASE(pool_has_one_trace_at_a_time_which_records_only_until_it_is_stopped) {
  ThreadPoolExecutor pool({.corePoolSize = 2});
  runTasks(pool, 4);
  Trace first(pool);
  CHECK_CONTAINS(messageOf([&] { const Trace rival(pool); }), "traced already");
  runTasks(pool, 5);
  first.stop();
  Trace second(pool);
  first.stop();
  runTasks(pool, 6);
  BOOST_CHECK_EQUAL(eventsIn(first), 5U);
  BOOST_CHECK_EQUAL(eventsIn(second), 6U);
}

TEST_CASE(trace_outlives_its_pool_and_has_a_stretch_for_each_resumption) {
  std::optional<Trace> trace;
  {
    ThreadPoolExecutor pool({.corePoolSize = 1});
    trace.emplace(pool);
    pool.execute([]() -> Task<> { co_await yield(); });
  }
  BOOST_CHECK_EQUAL(eventsIn(*trace), 2U);
}

TEST_CASE(bad_size_and_a_failed_stream_are_errors_that_lose_nothing) {
  ThreadPoolExecutor pool({.corePoolSize = 1});
  CHECK_CONTAINS(messageOf([&] { const Trace trace(pool, 0); }), "eventsPerWorker");
  CHECK_CONTAINS(messageOf([&] { const Trace trace(pool, SIZE_MAX); }), "eventsPerWorker");
  Trace trace(pool);
  runTasks(pool, 2);
  std::ostream broken(nullptr);
  BOOST_CHECK_THROW(trace.write(broken), std::ios_base::failure);
  BOOST_CHECK_EQUAL(eventsIn(trace), 2U);
}

}  // namespace
}  // namespace coexec::test
