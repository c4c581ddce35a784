// Extreme durations and time points in every call that takes one.
#include <limits>

#include "support/support.hpp"

namespace coexec::test {
namespace {

using FloatSeconds = std::chrono::duration<double>;
constexpr FloatSeconds kInfinity(std::numeric_limits<double>::infinity());

void checkWaitsUntilInterrupted(const char* call, std::function<void()> wait) {
  const auto outcome = Background(std::move(wait)).interruptedOutcome();
  BOOST_CHECK_MESSAGE(outcome == "interrupted", call << " ended with " << outcome);
}

template <class Duration>
void checkMeansForEver(Form form, Duration limit) {
  Pending pending;
  HoldingExecutor stuck;
  CompletionService<int> service(stuck);
  FullPool full(Queue::Bounded, RejectionPolicy::block(limit));
  const Jobs jobs{returning(1)};
  checkWaitsUntilInterrupted("a future", [&] { waitAtMost(form, pending.future, limit); });
  checkWaitsUntilInterrupted("a task", [&] { waitAtMost(form, awaiting(pending.future), limit); });
  checkWaitsUntilInterrupted("sleepFor", [&] { waitOn(form, sleepFor(limit)); });
  checkWaitsUntilInterrupted("invokeAll", [&] { waitOn(form, stuck.invokeAll(jobs, limit)); });
  checkWaitsUntilInterrupted("invokeAny", [&] { waitOn(form, stuck.invokeAny(jobs, limit)); });
  checkWaitsUntilInterrupted("poll", [&] { static_cast<void>(service.poll(limit)); });
  checkWaitsUntilInterrupted("awaitTermination",
                             [&] { static_cast<void>(full.pool.awaitTermination(limit)); });
  checkWaitsUntilInterrupted("block", [&] { full.pool.execute(returning(1)); });

  ThreadPoolExecutor elastic({.corePoolSize = 0, .keepAliveTime = limit});
  elastic.submit(returning(1)).get();
  settle();
  BOOST_CHECK_EQUAL(elastic.poolSize(), 1U);
  elastic.setKeepAliveTime(limit);
  settle();
  BOOST_CHECK_EQUAL(elastic.poolSize(), 1U);
}

template <class Duration>
void checkMeansNoWait(Form form, Duration limit) {
  Pending pending;
  HoldingExecutor stuck;
  CompletionService<int> service(stuck);
  FullPool full(Queue::Bounded, RejectionPolicy::block(limit));
  const Jobs jobs{returning(1)};
  CHECK_OUTCOME(waitAtMost(form, pending.future, limit), "timeout");
  CHECK_OUTCOME(waitAtMost(form, awaiting(pending.future), limit), "timeout");
  CHECK_OUTCOME(waitOn(form, sleepFor(limit)), "ok");
  BOOST_CHECK(waitOn(form, stuck.invokeAll(jobs, limit)).at(0).isCancelled());
  CHECK_OUTCOME(waitOn(form, stuck.invokeAny(jobs, limit)), "timeout");
  BOOST_CHECK(!service.poll(limit));
  BOOST_CHECK(!full.pool.awaitTermination(limit));
  CHECK_OUTCOME(full.pool.execute(returning(1)), "rejected");

  pending.promise.setValue(7);
  BOOST_CHECK_EQUAL(waitAtMost(form, pending.future, limit), 7);
  BOOST_CHECK_EQUAL(waitAtMost(form, awaiting(pending.future), limit), 7);
}

TEST_EACH_FORM(huge_limit_means_for_ever) {
  checkMeansForEver(form, std::chrono::hours::max());
  checkMeansForEver(form, kInfinity);
  checkMeansForEver(form, FloatSeconds::max());
  // This fits in nanoseconds, but not once the time of day is added.
  checkMeansForEver(form, std::chrono::floor<std::chrono::hours>(std::chrono::nanoseconds::max()));
}

TEST_EACH_FORM(zero_or_negative_limit_checks_without_waiting) {
  for (const auto limit : {0h, -1h, std::chrono::hours::min()}) checkMeansNoWait(form, limit);
  checkMeansNoWait(form, -kInfinity);
}

TEST_EACH_FORM(largest_count_of_a_fine_or_unsigned_unit_means_for_ever) {
  checkWaitsUntilInterrupted("nanoseconds", [&] { waitOn(form, sleepFor(std::chrono::nanoseconds::max())); });
  checkWaitsUntilInterrupted("unsigned",
                             [&] { waitOn(form, sleepFor(std::chrono::duration<std::uint64_t>::max())); });
}

TEST_EACH_FORM(extreme_time_points_mean_never_and_already) {
  using CoarsePoint = std::chrono::time_point<SteadyClock, std::chrono::hours>;
  const auto check = [form]<class Point>(Point earliest, Point latest) {
    Pending pending;
    checkWaitsUntilInterrupted("sleepUntil", [&] { waitOn(form, sleepUntil(latest)); });
    checkWaitsUntilInterrupted("withDeadline", [&] { waitOn(form, withDeadline(pending.future, latest)); });
    CHECK_OUTCOME(waitOn(form, sleepUntil(earliest)), "ok");
    CHECK_OUTCOME(waitOn(form, withDeadline(pending.future, earliest)), "timeout");
  };
  check(SteadyClock::time_point::min(), SteadyClock::time_point::max());
  check(CoarsePoint::min(), CoarsePoint::max());
}

TEST_EACH_FORM(fractional_limit_is_not_cut_short) {
  Pending pending;
  const auto start = SteadyClock::now();
  CHECK_OUTCOME(waitAtMost(form, pending.future, FloatSeconds(0.0125)), "timeout");
  BOOST_CHECK(SteadyClock::now() - start >= 12'499us);
}

}  // namespace
}  // namespace coexec::test
