#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <limits>

#include "support/support.hpp"

namespace coexec::test {
namespace {

std::string threadName() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

int niceness() { return getpriority(PRIO_PROCESS, gettid()); }

ThreadPoolExecutor poolWith(ThreadFactory factory) {
  return ThreadPoolExecutor({.corePoolSize = 1, .threadFactory = std::move(factory)});
}

std::thread startThread(Runnable worker) {
  return std::thread([](Runnable body) { body.run(); }, std::move(worker));
}

ThreadFactory declining() {
  return [](Runnable /*worker*/) { return std::thread(); };
}

ThreadFactory throwing() {
  return [](Runnable /*worker*/) -> std::thread { throw Boom(); };
}

TEST_CASE(threads_are_numbered_after_the_pool_or_a_pattern) {
  ThreadPoolExecutor pool({.name = "web", .corePoolSize = 2});
  BOOST_CHECK_EQUAL(pool.submit(threadName).get(), "web-1");
  BOOST_CHECK_EQUAL(pool.submit(threadName).get(), "web-2");
  BOOST_CHECK_EQUAL(poolWith(ThreadFactory({.namePattern = "db-%d-io"})).submit(threadName).get(), "db-1-io");
}

TEST_CASE(name_is_not_a_format_string) {
  BOOST_CHECK_EQUAL(poolWith(ThreadFactory({.namePattern = "%s%n-%d"})).submit(threadName).get(), "%s%n-1");
}

TEST_CASE(long_name_is_cut_at_a_character_boundary_and_keeps_its_number) {
  ThreadPoolExecutor pool({.name = "éééééééééééé", .corePoolSize = 1});
  const auto name = pool.submit(threadName).get();
  BOOST_CHECK(name.starts_with("éééééé") && name.ends_with('1'));
  BOOST_CHECK_EQUAL(std::ranges::count(name, '\xC3'), std::ranges::count(name, '\xA9'));
}

TEST_CASE(stack_size_niceness_and_cpus_apply_to_the_worker_alone) {
  constexpr std::size_t kStack = 24U << 20U;
  const int ownNiceness = niceness();
  const int cpu = sched_getcpu();
  auto pool = poolWith(ThreadFactory({.stackSize = kStack, .niceness = 19, .cpus = {cpu}}));
  std::size_t stack = 0;
  cpu_set_t mask{};
  const auto inspect = [&] {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &stack);
    pthread_attr_destroy(&attributes);
    sched_getaffinity(0, sizeof mask, &mask);
    return niceness();
  };
  BOOST_CHECK_EQUAL(pool.submit(inspect).get(), 19);
  BOOST_CHECK_EQUAL(niceness(), ownNiceness);
  BOOST_CHECK_GE(stack, kStack);
  BOOST_CHECK(CPU_COUNT(&mask) == 1 && CPU_ISSET(cpu, &mask));
}

// Makes this process an ordinary user's, as far as raising priority goes, even under root.
void giveUpRaisingPriority() {
  const rlimit none{0, 0};
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> noCapabilities{};
  BOOST_REQUIRE_EQUAL(setrlimit(RLIMIT_NICE, &none), 0);
  BOOST_REQUIRE_EQUAL(syscall(SYS_capset, &header, noCapabilities.data()), 0);
}

TEST_CASE(refused_niceness_is_reported_and_not_fatal) {
  const auto output = checkInChildProcess([] {
    giveUpRaisingPriority();
    BOOST_CHECK_EQUAL(poolWith(ThreadFactory({.niceness = -20})).submit(returning(7)).get(), 7);
  });
  CHECK_CONTAINS(output, "niceness");
}

TEST_CASE(start_and_exit_callbacks_bracket_the_workers_life_on_its_thread) {
  Log log;
  const auto note = [&log](const char* event) { return [&log, event] { log.add(event + threadName()); }; };
  auto pool =
      poolWith(ThreadFactory({.namePattern = "@%d", .onStart = note("start"), .onExit = note("exit")}));
  pool.execute(note("task"));
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "start@1 task@1 exit@1");
}

TEST_CASE(throwing_start_and_exit_callbacks_are_reported) {
  Log reports;
  auto options = reportingTo(reports);
  options.threadFactory = ThreadFactory({.onStart = failing("start"), .onExit = failing("exit")});
  ThreadPoolExecutor pool(options);
  BOOST_CHECK_EQUAL(pool.submit(returning(7)).get(), 7);
  pool.close();
  BOOST_CHECK_EQUAL(reports.text(), "start exit");
}

TEST_CASE(replacement_factory_makes_the_later_threads) {
  std::thread::id made;
  ThreadPoolExecutor pool(poolOptions(2, 2));
  pool.prestartCoreThread();
  pool.setThreadFactory(ThreadFactory([&](Runnable worker) {
    auto thread = startThread(std::move(worker));
    made = thread.get_id();
    return thread;
  }));
  const auto ranOn = pool.submit(currentThread).get();
  BOOST_CHECK(ranOn == made);
}

TEST_EACH_QUEUE(All, with_no_worker_a_failed_start_throws_and_the_task_never_runs) {
  for (const std::size_t core : {0, 1}) {
    Log log;
    ThreadPoolExecutor pool(poolOptions(core, 1, makeQueue(queue)));
    pool.setThreadFactory(throwing());
    CHECK_OUTCOME(pool.execute(log.note("thrown")), "boom");
    CHECK_OUTCOME(pool.submit(log.note("thrown")), "boom");
    pool.setThreadFactory(declining());
    BOOST_CHECK_THROW(pool.execute(log.note("declined")), std::exception);
    BOOST_CHECK(pool.poolSize() == 0 && pool.largestPoolSize() == 0 && pool.taskCount() == 0);

    pool.setThreadFactory(ThreadFactory(startThread));
    pool.execute(log.note("ran"));
    pool.close();
    BOOST_CHECK_EQUAL(log.text(), "ran");
  }
}

TEST_EACH_QUEUE_AND_FORM(Limited, with_another_worker_a_failed_start_moves_on_to_the_queue_and_the_policy) {
  for (const auto& factory : {throwing(), declining()}) {
    BusyPool busy(queue, 1);
    busy.pool.resize(2, 3);
    busy.pool.setThreadFactory(factory);
    auto queued = busy.pool.submit(returning(7));
    CHECK_OUTCOME(busy.pool.submit(returning(8)), "rejected");
    BOOST_CHECK_EQUAL(busy.pool.poolSize(), 1U);
    busy.blocker.release();
    BOOST_CHECK_EQUAL(waitOn(form, queued), 7);
  }
}

TEST_CASE(factory_that_fails_on_any_one_call_leaves_the_counts_right) {
  for (std::size_t failingCall = 0; failingCall < 4; ++failingCall) {
    std::size_t calls = 0;
    ThreadPoolExecutor pool(poolOptions(4, 4));
    pool.setThreadFactory(ThreadFactory([&](Runnable worker) {
      if (calls++ == failingCall) throw Boom();
      return startThread(std::move(worker));
    }));
    outcomeOf([&] { pool.prestartAllCoreThreads(); });
    BOOST_CHECK_EQUAL(pool.poolSize(), calls - 1);
    pool.prestartAllCoreThreads();
    BOOST_CHECK_EQUAL(pool.poolSize(), 4U);
  }
}

TEST_CASE(pool_that_never_had_a_thread_still_terminates) {
  auto pool = poolWith(declining());
  BOOST_CHECK_THROW(pool.submit(returning(1)), std::exception);
  pool.shutdown();
  BOOST_CHECK(pool.isTerminated());
}

TEST_CASE(refusal_from_the_system_is_a_system_error) {
  auto pool = poolWith(ThreadFactory({.stackSize = std::numeric_limits<std::size_t>::max() / 4}));
  CHECK_OUTCOME(pool.execute(returning(1)), "system_error");
  BOOST_CHECK_EQUAL(pool.poolSize(), 0U);
}

TEST_CASE(bad_settings_are_refused_by_name) {
  CHECK_CONTAINS(messageOf([] { const ThreadFactory factory({.stackSize = 1}); }), "stackSize");
  CHECK_CONTAINS(messageOf([] { const ThreadFactory factory({.niceness = 20}); }), "niceness");
  CHECK_CONTAINS(messageOf([] { const ThreadFactory factory({.cpus = {-1}}); }), "no CPU -1");
}

TEST_CASE(factory_and_policy_can_be_taken_from_one_pool_for_another) {
  Log log;
  const ThreadPoolExecutor first({.threadFactory = ThreadFactory({.onStart = [&] { log.add("started"); }}),
                                  .rejectionPolicy = RejectionPolicy::discard()});
  ThreadPoolExecutor second(
      {.threadFactory = first.threadFactory(), .rejectionPolicy = first.rejectionPolicy()});
  second.execute(returning(1));
  second.close();
  BOOST_CHECK_EQUAL(log.text(), "started");
  BOOST_CHECK(second.submit(returning(1)).isCancelled());
}

}  // namespace
}  // namespace coexec::test
