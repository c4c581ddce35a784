#include "support/support.hpp"

namespace coexec::test {
namespace {

std::string here(int linesDown, std::source_location place = std::source_location::current()) {
  return "dump_test.cpp:" + std::to_string(static_cast<int>(place.line()) + linesDown) + "\n";
}

std::string settledDump(const ThreadPoolExecutor& pool) {
  settle();
  return dump(pool);
}

void checkInOrder(const std::string& text, std::initializer_list<std::string> parts) {
  std::size_t position = 0;
  for (const std::string& part : parts) {
    position = text.find(part, position);
    BOOST_REQUIRE_MESSAGE(position != std::string::npos, "no \"" << part << "\" in its place in:\n" << text);
    position += part.size();
  }
}

struct NamedWork {
  int operator()() const { return blocker->hold(); }
  Blocker* blocker;
};

const std::string kInnermostLine = here(1);
Task<> innermost(Event& event) { co_await event.wait(); }
const std::string kMiddleLine = here(1);
Task<> middle(Event& event) { co_await withTimeout(whenAll(innermost(event), returningTask(1)), kNever); }
const std::string kOutermostLine = here(1);
Task<> outermost(Event& event) { co_await middle(event); }

Task<> nested(Event& event, int depth) {
  Task<> inner = depth == 0 ? innermost(event) : nested(event, depth - 1);
  co_await inner;
}

TEST_CASE(dump_names_what_each_worker_runs_and_for_how_long) {
  Blocker blocker;
  ThreadPoolExecutor pool({.name = "db", .corePoolSize = 2});
  pool.execute(NamedWork{&blocker});
  pool.prestartAllCoreThreads();
  blocker.waitStarted();
  sleepFor(2ms).get();
  checkInOrder(settledDump(pool), {"Pool db: running\n", "workers 2", "live 1", "Worker db-1 (thread ",
                                   "running for ", "s\n", "task ", "NamedWork\n", "Worker db-2", "idle\n"});
  BOOST_CHECK(!contains(dump(pool), "at most") && !contains(dump(pool), " us\n"));
  blocker.release();
}

TEST_CASE(dump_shows_a_chain_of_awaits_through_combinators_and_counts_its_repeats) {
  Event event;
  ThreadPoolExecutor pool({.corePoolSize = 2});
  for (int count = 0; count < 1000; ++count) pool.execute(outermost(event));
  const std::string text = settledDump(pool);
  checkInOrder(text, {"1000 times: waits for an Event", "innermost(", kInnermostLine, "middle(", kMiddleLine,
                      "outermost(", kOutermostLine});
  BOOST_CHECK_LT(text.size(), 2000U);
  event.set();
  pool.close();
  checkInOrder(dump(pool), {"terminated"});
  BOOST_CHECK(!contains(dump(pool), "waits for"));
}

TEST_CASE(dump_shows_where_a_worker_is_blocked_and_on_which_task) {
  Blocker blocker;
  ThreadPoolExecutor pool({.corePoolSize = 1});
  const std::string line = here(1);
  pool.execute([&] { pool.submit(NamedWork{&blocker}).get(kNever); });
  checkInOrder(settledDump(pool),
               {"blocked in get() for ", "waits for a future of ", "NamedWork, still queued\n", line});
  pool.shutdownNow();
}

TEST_CASE(dump_may_come_while_a_get_is_taking_its_value) {
  struct DumpsWhenMoved {
    DumpsWhenMoved(ThreadPoolExecutor& owner, Log& dumps) : pool(owner), log(dumps) {}
    DumpsWhenMoved(DumpsWhenMoved&& other) noexcept : pool(other.pool), log(other.log) {
      log.add(dump(pool));
    }
    ThreadPoolExecutor& pool;
    Log& log;
  };
  Log dumps;
  Promise<DumpsWhenMoved> promise;
  ThreadPoolExecutor pool({.corePoolSize = 1});
  pool.execute([future = promise.future()]() mutable { std::move(future).get(); });
  settle();
  promise.setValue(DumpsWhenMoved(pool, dumps));
  pool.close();
  BOOST_CHECK_GE(dumps.size(), 2U);
}

TEST_CASE(dump_follows_a_spawned_child_to_its_scope) {
  Event event;
  ThreadPoolExecutor pool({.corePoolSize = 1});
  const auto body = [&](TaskScope& scope) -> Task<> {
    scope.spawn(innermost(event));
    co_return;
  };
  const std::string line = here(1);
  pool.execute([&]() -> Task<> { co_await withScope(body); });
  checkInOrder(settledDump(pool), {"waits for an Event", kInnermostLine, line});
  event.set();
}

TEST_CASE(dump_shows_a_loop_that_another_thread_runs_on_the_pool) {
  Event event;
  ThreadPoolExecutor pool({.corePoolSize = 1});
  Background caller([&] { parallelFor(pool, 0, 1, [&](int /*index*/) { return innermost(event); }).get(); });
  checkInOrder(settledDump(pool), {"waits for an Event", kInnermostLine});
  BOOST_CHECK(!contains(dump(pool), "runLane"));
  event.set();
}

TEST_CASE(dump_shows_the_waits_that_hold_up_a_shutdown) {
  Event event;
  Blocker stubborn(OnStop::Stay);
  std::coroutine_handle<> relay;
  Gate suspended;
  const std::function<void(std::coroutine_handle<>)> keep = [&](std::coroutine_handle<> handle) {
    relay = handle;
    suspended.open();
  };
  ThreadPoolExecutor other({.corePoolSize = 1});
  ThreadPoolExecutor pool({.corePoolSize = 1});
  pool.execute([&]() -> Task<> { co_await shield(innermost(event)); });
  pool.execute([&]() -> Task<> { co_await other.submit(NamedWork{&stubborn}); });
  pool.execute([&]() -> Task<> { co_await ResumeThrough{&keep}; });
  suspended.wait();
  stubborn.waitStarted();
  pool.shutdownNow();
  const std::string text = settledDump(pool);
  checkInOrder(text, {"shutting down", kInnermostLine});
  checkInOrder(text, {"waits for a cancelled task to exit", "NamedWork, started"});
  checkInOrder(text, {"waits for another library's awaitable"});
  event.set();
  stubborn.release();
  relay.resume();
}

TEST_CASE(dump_shows_a_coroutine_that_lacks_only_a_worker) {
  Event event;
  Blocker blocker;
  ThreadPoolExecutor pool({.corePoolSize = 1});
  pool.execute(innermost(event));
  pool.execute(blocker.job());
  blocker.waitStarted();
  event.set();
  checkInOrder(dump(pool), {"woken, and waits for a worker", kInnermostLine});
  blocker.release();
}

TEST_CASE(dump_names_a_socket_and_a_resumed_coroutine) {
  Blocker blocker;
  auto listener = io::TcpListener::bind("127.0.0.1", 0);
  ThreadPoolExecutor pool({.corePoolSize = 1});
  pool.execute([&]() -> Task<> { co_await listener.accept(); });
  const std::string line = here(2);
  pool.execute([&]() -> Task<> {
    co_await yield();
    blocker.hold();
  });
  blocker.waitStarted();
  checkInOrder(settledDump(pool), {"task ", line, "waits for I/O on ", "127.0.0.1"});
  pool.shutdownNow();
}

TEST_CASE(dump_is_bounded_and_keeps_names_as_text) {
  Event event;
  ThreadPoolExecutor pool({.name = "a\nb", .corePoolSize = 1});
  pool.execute(nested(event, 5000));
  const std::string text = settledDump(pool);
  checkInOrder(text, {"Pool a\\x0ab: ", "outer frames omitted"});
  BOOST_CHECK_LT(std::ranges::count(text, '\n'), 80);
  event.set();
}

// A different chain for each value of `path`.
Task<> winding(Event& event, unsigned path) {
  if (path == 1) co_await event.wait();
  if (path != 1 && path % 2 == 0) co_await winding(event, path / 2);
  if (path != 1 && path % 2 == 1) co_await winding(event, path / 2);
}

TEST_CASE(dump_counts_the_chains_that_it_leaves_out) {
  Event event;
  ThreadPoolExecutor pool({.corePoolSize = 1});
  for (unsigned path = 1; path <= 230; ++path) pool.execute(winding(event, path));
  checkInOrder(settledDump(pool), {"and 30 more"});
  event.set();
}

// --- Watchdog

TEST_CASE(watchdog_reports_a_long_task_once) {
  Log alarms;
  Blocker blocker;
  ThreadPoolExecutor pool({.name = "db", .corePoolSize = 1});
  const Watchdog watchdog(pool, {.longTask = 4ms, .onAlarm = [&](const Alarm& alarm) {
                                   alarms.add(alarm.kind == Alarm::Kind::LongTask && alarm.lasted >= 4ms
                                                  ? alarm.message
                                                  : "wrong");
                                 }});
  pool.execute(NamedWork{&blocker});
  alarms.waitForEntries(1);
  sleepFor(30ms).get();
  BOOST_CHECK_EQUAL(alarms.size(), 1U);
  checkInOrder(alarms.text(), {"db: a task has occupied db-1"});
  blocker.release();
}

TEST_CASE(watchdog_reports_a_nearly_full_queue_once) {
  Log alarms;
  BusyPool busy(Queue::Bounded, 10);
  const Watchdog watchdog(busy.pool, {.longTask = Duration::forever(),
                                      .fullQueue = 2ms,
                                      .onAlarm = [&](const Alarm& alarm) { alarms.add(alarm.message); }});
  for (int count = 0; count < 8; ++count) busy.pool.execute(returning(1));
  sleepFor(20ms).get();
  BOOST_CHECK_EQUAL(alarms.size(), 0U);
  busy.pool.submit(returning(1));
  alarms.waitForEntries(1);
  sleepFor(20ms).get();
  BOOST_CHECK_EQUAL(alarms.size(), 1U);
  checkInOrder(alarms.text(), {"nearly full", "with 9 of 10"});
}

TEST_CASE(watchdog_reports_a_pool_that_is_full_of_suspended_coroutines) {
  Log alarms;
  Event event;
  ThreadPoolExecutor pool({.corePoolSize = 1, .maxLiveTasks = 1});
  const Watchdog watchdog(
      pool, {.fullQueue = 1ms, .onAlarm = [&](const Alarm& alarm) { alarms.add(alarm.message); }});
  pool.execute(innermost(event));
  alarms.waitForEntries(1);
  checkInOrder(alarms.text(), {"maxLiveTasks", "1 of 1"});
  event.set();
}

TEST_CASE(watchdog_survives_its_handler_and_its_pool_and_may_be_destroyed_by_the_handler) {
  Log reports;
  Blocker blocker;
  Gate stored;
  std::optional<Watchdog> selfDestroying;
  std::optional<Watchdog> outliving;
  ThreadPoolExecutor pool(reportingTo(reports));
  outliving.emplace(
      pool, Watchdog::Options{.longTask = 1ms, .onAlarm = [](const Alarm& /*alarm*/) { throw Boom(); }});
  selfDestroying.emplace(pool, Watchdog::Options{.longTask = 1ms, .onAlarm = [&](const Alarm& /*alarm*/) {
                                                   stored.wait();
                                                   selfDestroying.reset();
                                                   reports.add("gone");
                                                 }});
  stored.open();
  pool.execute(blocker.job());
  reports.waitForEntries(2);
  BOOST_CHECK(reports.count("boom") == 1 && reports.count("gone") == 1);
  blocker.release();
}

TEST_CASE(watchdog_refuses_bad_settings) {
  ThreadPoolExecutor pool;
  CHECK_CONTAINS(messageOf([&] { const Watchdog watchdog(pool, {.longTask = 0s}); }), "longTask");
  CHECK_CONTAINS(messageOf([&] { const Watchdog watchdog(pool, {.nearlyFull = 1.5}); }), "nearlyFull");
}

}  // namespace
}  // namespace coexec::test
