// The report comes after ten seconds, so this suite runs alongside the others.
#include <poll.h>
#include <unistd.h>

#include "support/support.hpp"

namespace coexec::test {
namespace {

// Diverts stderr into a pipe, and returns the end to read from.
int divertStderr() {
  std::array<int, 2> ends{};
  BOOST_REQUIRE_EQUAL(pipe(ends.data()), 0);
  dup2(ends[1], STDERR_FILENO);
  return ends[0];
}

TEST_CASE(only_a_pool_with_every_worker_blocked_and_work_waiting_is_reported_and_only_once) {
  checkInChildProcess([] {
    pollfd reports{divertStderr(), POLLIN, 0};
    const auto start = SteadyClock::now();
    Pending pending;
    Blocker blocker;
    const auto libraryWait = [&] { return pending.future.get(); };
    ThreadPoolExecutor noBacklog({.name = "no-backlog", .corePoolSize = 1});
    noBacklog.execute(libraryWait);
    ThreadPoolExecutor oneAtWork({.name = "one-at-work", .corePoolSize = 2});
    oneAtWork.execute(blocker.job());
    for (int task = 0; task < 2; ++task) oneAtWork.execute(libraryWait);
    ThreadPoolExecutor stalled({.name = "all-waiting", .corePoolSize = 2});
    for (int task = 0; task < 3; ++task) stalled.execute(libraryWait);

    BOOST_REQUIRE_EQUAL(poll(&reports, 1, -1), 1);
    BOOST_CHECK(SteadyClock::now() - start >= 10s);
    std::this_thread::sleep_for(1500ms);  // Time for a repeat, or for a report on one of the other pools.
    std::string text(4096, '\0');
    text.resize(read(reports.fd, text.data(), text.size()));
    CHECK_CONTAINS(text, "all-waiting");
    BOOST_CHECK_MESSAGE(std::ranges::count(text, '\n') == 1, "expected one line:\n" << text);
    pending.promise.setValue(1);
    blocker.release();
  });
}

}  // namespace
}  // namespace coexec::test
