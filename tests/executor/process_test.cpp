// A pool and the process around it: start-up, idleness, fork and exit.
#include <sys/prctl.h>

#include <cstdlib>
#include <iostream>

#include "support/support.hpp"

namespace coexec::test {
namespace {

// A sanitizer's own thread keeps the name that it inherits from the process.
std::vector<ThreadInfo> threadsOfTheLibrary() {
  std::array<char, 16> own{};
  prctl(PR_GET_NAME, own.data());
  auto threads = otherThreads();
  std::erase_if(threads, [&](const ThreadInfo& thread) { return thread.name == own.data(); });
  return threads;
}

TEST_CASE(no_thread_starts_before_first_use) {
  checkInChildProcess([] {
    const auto before = otherThreads().size();
    auto pool = fixedThreadPool(4);
    const Pending pending;
    BOOST_CHECK_EQUAL(otherThreads().size(), before);
    BOOST_CHECK_EQUAL(threadsOfTheLibrary().size(), 0U);
    pool.submit(returning(1)).get();
    BOOST_CHECK_EQUAL(threadsOfTheLibrary().size(), 1U);
  });
}

void checkNoThreadWakes() {
  settle();
  const auto before = threadsOfTheLibrary();
  std::this_thread::sleep_for(200ms);
  BOOST_CHECK_GE(before.size(), 8U);
  BOOST_CHECK(threadsOfTheLibrary() == before);
}

TEST_EACH_QUEUE(All, no_thread_wakes_while_the_pool_is_idle_or_its_tasks_sleep) {
  checkInChildProcess([queue] {
    Log log;
    ThreadPoolExecutor pool(poolOptions(8, 8, makeQueue(queue)));
    for (int task = 0; task < 8; ++task) pool.execute(returning(1));
    checkNoThreadWakes();
    pool.execute(sleepUntilStopped(log));
    pool.execute([] { sleepFor(kNever).get(); });
    checkNoThreadWakes();
    pool.shutdownNow();
  });
}

// A static pool whose workers, and the timer thread, have all started.
ThreadPoolExecutor& warmPool(Queue queue) {
  static ThreadPoolExecutor pool(poolOptions(2, 2, makeQueue(queue)));
  submitWaiter(Form::AwaitOnPool, pool, [] { return sleepFor(1ms); }).get();
  pool.prestartAllCoreThreads();
  settle();
  return pool;
}

TEST_EACH_QUEUE(All, after_fork_submitting_throws_and_exiting_does_not_hang) {
  checkInChildProcess([queue] {
    auto& pool = warmPool(queue);
    checkAfterFork([] { return true; });
    checkAfterFork([&] { return contains(messageOf([&] { pool.execute(returning(1)); }), "fork"); });
    checkAfterFork([&] { return contains(messageOf([&] { pool.submit(returning(1)); }), "fork"); });
    BOOST_CHECK_EQUAL(pool.submit(returning(7)).get(), 7);
  });
}

TEST_CASE(after_fork_no_policy_hides_the_error) {
  checkInChildProcess([] {
    auto& pool = warmPool(Queue::Bounded);
    pool.setRejectionPolicy(RejectionPolicy::discard());
    checkAfterFork([&] { return contains(messageOf([&] { pool.execute(returning(1)); }), "fork"); });
  });
}

TEST_CASE(static_pool_finishes_its_work_at_exit) {
  const auto output = checkInChildProcess([] {
    static auto pool = fixedThreadPool(2);
    pool.execute([]() -> Task<> {
      co_await sleepFor(20ms);
      co_await sleepFor(1ms);
      std::cout << "finished\n";
    });
  });
  BOOST_CHECK_EQUAL(output, "finished\n");
}

TEST_CASE(static_daemon_pool_stops_its_work_at_exit) {
  const auto output = checkInChildProcess([] {
    static Log log;
    static ThreadPoolExecutor pool({.corePoolSize = 1, .threadFactory = ThreadFactory({.daemon = true})});
    pool.execute(sleepUntilStopped(log));
    log.waitForEntries(1);
  });
  BOOST_CHECK_EQUAL(output, "");
}

TEST_CASE(task_may_end_the_process_while_its_static_pool_runs_it) {
  const auto output = checkInChildProcess([] {
    static auto pool = fixedThreadPool(2);
    pool.execute([] { std::exit(EXIT_SUCCESS); });  // NOLINT(concurrency-mt-unsafe)
    Gate().wait();
  });
  BOOST_CHECK_EQUAL(output, "");
}

}  // namespace
}  // namespace coexec::test
