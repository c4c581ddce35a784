// IoExecutor: where it runs work, what it forbids, and how it ends.
#include <sys/socket.h>
#include <unistd.h>

#include <set>

#include "fixtures.hpp"

namespace coexec::test {
namespace {

class ThreadSet {
 public:
  void addCurrent() {
    const std::lock_guard lock(mutex_);
    threads_.insert(currentThread());
  }
  std::size_t size() const { return threads_.size(); }

 private:
  std::mutex mutex_;
  std::set<std::thread::id> threads_;
};

Task<> noteThread(ThreadSet& threads) { co_return threads.addCurrent(); }

// Gives the outcome of `action` on a ring thread.
std::string outcomeOn(IoExecutor& rings, const std::function<void()>& action) {
  return rings.submit([&] { return outcomeOf(action); }).get();
}

Task<> acceptForEver(io::TcpListener& listener, Log& log) {
  log.add("accepting");
  try {
    for (;;) co_await listener.accept();
  } catch (...) {
    log.add(describe(std::current_exception()));
  }
}

TEST_CASE(needs_at_least_one_thread) {
  CHECK_OUTCOME(IoExecutor(0), "invalid_argument");
  CHECK_OUTCOME(IoExecutor(-1), "invalid_argument");
}

TEST_CASE(runs_callables_coroutines_and_batches) {
  IoExecutor rings(2);
  BOOST_CHECK_EQUAL(rings.submit(returning(1)).get(), 1);
  BOOST_CHECK_EQUAL(rings.submit(returningTask(2)).get(), 2);
  CHECK_OUTCOME(rings.submit(failingTask()).get(), "failed(boom)");
  BOOST_CHECK_EQUAL(rings.invokeAny(Jobs{failing(), returning(3)}).get(), 3);
  BOOST_CHECK_EQUAL(outcomeOn(rings,
                              [&] {
                                if (&this_task::executor() != &rings) throw Boom("elsewhere");
                              }),
                    "ok");
}

TEST_CASE(unread_failure_goes_to_the_handler_and_the_ring_survives) {
  Log reports;
  IoExecutor ring(1, reports.failures());
  ring.execute(failingTask());
  reports.waitForEntries(1);
  BOOST_CHECK_EQUAL(reports.text(), "boom");
  BOOST_CHECK_EQUAL(ring.submit(returningTask(1)).get(), 1);
}

TEST_CASE(submitted_work_is_spread_over_every_ring) {
  ThreadSet threads;
  IoExecutor rings(3);
  for (int task = 0; task < 30; ++task) rings.execute(noteThread(threads));
  rings.close();
  BOOST_CHECK_EQUAL(threads.size(), 3U);
}

TEST_CASE(spawned_work_is_spread_over_every_ring) {
  ThreadSet threads;
  IoExecutor rings(3);
  const auto spawnAll = [&](TaskScope& scope) -> Task<> {
    for (int task = 0; task < 30; ++task) scope.spawn(noteThread(threads));
    co_return;
  };
  rings.submit([&]() -> Task<> { co_await withScope(spawnAll); }).get();
  BOOST_CHECK_EQUAL(threads.size(), 3U);
}

Task<> waitInEveryWay(ThreadSet& threads, io::Stream& stream, Future<int>& elsewhere) {
  threads.addCurrent();
  co_await nextLine(stream);
  threads.addCurrent();
  co_await elsewhere;
  threads.addCurrent();
  co_await sleepFor(1ms);
  threads.addCurrent();
  co_await yield();
  threads.addCurrent();
  co_await io::File::open("/dev/null");
  threads.addCurrent();
}

TEST_CASE(coroutine_stays_on_its_ring_whoever_wakes_it) {
  ThreadSet threads;
  Link link = unixLink();
  Pending pending;
  IoExecutor rings(3);
  auto done = rings.submit(waitInEveryWay(threads, link.stream, pending.future));
  settle();
  link.peer.send("line\n");
  settle();
  pending.promise.setValue(1);
  done.get();
  BOOST_CHECK_EQUAL(threads.size(), 1U);
}

TEST_CASE(threads_start_on_first_use_and_io_on_a_ring_needs_no_other) {
  checkInChildProcess([] {
    // A sanitizer starts a thread of its own along with the program's first.
    std::jthread([] {}).join();
    settle();
    const auto before = otherThreads().size();
    IoExecutor ring(1);
    BOOST_CHECK_EQUAL(otherThreads().size(), before);
    Link link = unixLink();
    auto line = ring.submit(nextLine(link.stream));
    settle();
    link.peer.send("line\n");
    BOOST_CHECK_EQUAL(line.get(), "line");
    BOOST_CHECK_EQUAL(otherThreads().size(), before + 1);
  });
}

TEST_CASE(stream_moves_between_executors_and_outlives_them) {
  Link link = unixLink();
  const auto readOn = [&](Executor& executor) {
    auto line = executor.submit(nextLine(link.stream));
    settle();
    link.peer.send("line\n");
    BOOST_CHECK_EQUAL(line.get(), "line");
  };
  auto pool = singleThreadExecutor();
  readOn(pool);
  const std::size_t before = openDescriptors();
  for (int generation = 0; generation < 2; ++generation) {
    IoExecutor rings(2);
    for (int turn = 0; turn < 4; ++turn) readOn(rings);
    readOn(pool);
  }
  BOOST_CHECK_EQUAL(openDescriptors(), before);
}

Task<> yieldForEver() {
  for (;;) co_await yield();
}

Task<> pumpForEver(io::Stream& in, io::Stream& out) {
  std::string byte = "x";
  for (;;) {
    co_await out.writeAll(byte);
    co_await in.readExact(bytesOf(byte));
  }
}

TEST_CASE(busy_coroutines_starve_neither_io_nor_timers_nor_new_work) {
  Link link = unixLink();
  Link loop = unixLink();
  auto loopBack = io::Stream::adopt(dup(loop.peer.descriptor()));
  IoExecutor ring(1);
  auto line = ring.submit(nextLine(link.stream));
  ring.execute(yieldForEver());
  ring.execute(pumpForEver(loop.stream, loopBack));
  BOOST_CHECK_EQUAL(ring.schedule(returning(1), 1ms).get(), 1);
  link.peer.send("line\n");
  BOOST_CHECK_EQUAL(line.get(), "line");
  ring.shutdownNow();
}

TEST_CASE(periodic_task_repeats_until_shutdown_which_lets_a_one_shot_task_run) {
  Log log;
  IoExecutor rings(2);
  auto periodic = rings.scheduleAtFixedRate([&] { log.add("tick"); }, 0ms, 1ms);
  log.waitForEntries(3);
  auto once = rings.schedule(returning(1), 5ms);
  rings.shutdown();
  BOOST_CHECK_EQUAL(once.get(), 1);
  CHECK_OUTCOME(periodic.get(), "cancelled");
  rings.whenTerminated().get();
}

TEST_CASE(close_cancels_a_task_that_is_not_yet_due) {
  IoExecutor ring(1);
  auto distant = ring.schedule(returning(1), kNever);
  ring.close();
  BOOST_CHECK(distant.isCancelled());
  BOOST_CHECK(ring.isTerminated());
}

TEST_EACH_CALLER(parallel_for_visits_each_index_once_on_the_rings) {
  std::vector<int> visits(1000);
  IoExecutor rings(2);
  const auto visit = [&](std::size_t index) { visits[index] += &this_task::executor() == &rings ? 1 : 100; };
  caller.wait(parallelFor(rings, 0U, visits.size(), visit));
  Caller(Form::Await, &rings).wait(parallelFor(rings, 0U, visits.size(), visit));
  BOOST_CHECK_EQUAL(std::ranges::count(visits, 2), 1000);
}

TEST_CASE(get_that_would_block_a_ring_throws_and_has_no_effect) {
  Link link = unixLink();
  auto listener = io::TcpListener::bind(kLoopback, 0);
  Pending pending;
  IoExecutor ring(1);
  link.peer.send("half");
  BOOST_CHECK_EQUAL(outcomeOn(ring, [&] { pending.future.get(); }), "logic_error");
  BOOST_CHECK_EQUAL(outcomeOn(ring, [&] { pending.future.get(kNever); }), "logic_error");
  BOOST_CHECK_EQUAL(outcomeOn(ring, [&] { sleepFor(kNever).get(); }), "logic_error");
  BOOST_CHECK_EQUAL(outcomeOn(ring, [&] { link.stream.readLine(64).get(); }), "logic_error");
  BOOST_CHECK_EQUAL(outcomeOn(ring, [&] { nextLine(link.stream).get(); }), "logic_error");
  BOOST_CHECK_EQUAL(outcomeOn(ring, [&] { listener.accept().get(); }), "logic_error");
  BOOST_CHECK_EQUAL(outcomeOn(ring, [&] { ring.submit(returning(1)).get(); }), "logic_error");
  link.peer.send(" and half\n");
  BOOST_CHECK_EQUAL(ring.submit(nextLine(link.stream)).get(), "half and half");
  BOOST_CHECK(pending.promise.setValue(1));
}

TEST_CASE(get_that_need_not_block_works_on_a_ring) {
  Pending pending;
  IoExecutor ring(1);
  BOOST_CHECK_EQUAL(outcomeOn(ring, [&] { pending.future.get(0s); }), "timeout");
  pending.promise.setValue(1);
  BOOST_CHECK_EQUAL(outcomeOn(ring, [&] { pending.future.get(); }), "ok");
  BOOST_CHECK_EQUAL(outcomeOn(ring, [&] { returningTask(1).get(); }), "ok");
}

TEST_CASE(policies_that_would_hold_a_ring_up_reject_and_name_the_remedy) {
  for (const auto& policy :
       {RejectionPolicy::block(), RejectionPolicy::block(kNever), RejectionPolicy::callerRuns()}) {
    FullPool full(Queue::Bounded, policy);
    IoExecutor ring(1);
    const auto submit = [&] { full.pool.submit(returning(1)); };
    std::string message;
    BOOST_CHECK_EQUAL(outcomeOn(ring, submit), "rejected");
    outcomeOn(ring, [&] { message = messageOf(submit); });
    CHECK_CONTAINS(message, "submitWhenRoom");
  }
}

TEST_CASE(shutdown_rejects_new_work_and_lets_pending_io_finish) {
  Link link = unixLink();
  IoExecutor rings(2);
  auto line = rings.submit(nextLine(link.stream));
  rings.shutdown();
  CHECK_OUTCOME(rings.submit(returning(1)), "rejected");
  BOOST_CHECK(!rings.awaitTermination(2ms));
  BOOST_CHECK(rings.isShutdown() && rings.isTerminating());
  link.peer.send("line\n");
  BOOST_CHECK(rings.awaitTermination(kNever));
  BOOST_CHECK(rings.isTerminated());
  BOOST_CHECK_EQUAL(line.resultNow(), "line");
}

TEST_CASE(shutdown_now_ends_a_pending_accept_and_leaves_the_listener_usable) {
  Log log;
  auto listener = io::TcpListener::bind(kLoopback, 0);
  IoExecutor rings(2);
  rings.execute(acceptForEver(listener, log));
  log.waitForEntries(1);
  settle();
  BOOST_CHECK(rings.shutdownNow().empty());
  rings.whenTerminated().get();
  BOOST_CHECK_EQUAL(log.text(), "accepting interrupted");
  const auto peer = Peer::connectTo(listener.localPort());
  listener.accept().get();
  BOOST_CHECK_EQUAL(peer.receiveToEnd(), "");
}

TEST_CASE(shutdown_now_returns_the_tasks_that_have_not_started) {
  Blocker blocker;
  IoExecutor ring(1);
  Future<int> running;
  Future<int> first;
  // One is queued along with the running task, and one after that has begun.
  outcomeOn(ring, [&] {
    running = ring.submit(blocker.job());
    first = ring.submit(returning(1));
  });
  blocker.waitStarted();
  auto second = ring.submit(returning(2));
  auto unstarted = ring.shutdownNow();
  ring.whenTerminated().get();
  BOOST_CHECK_EQUAL(blocker.stopped(), 1);
  BOOST_REQUIRE_EQUAL(unstarted.size(), 2U);
  unstarted.front().run();
  unstarted.clear();
  BOOST_CHECK_EQUAL(first.get(), 1);
  BOOST_CHECK(second.isCancelled());
}

TEST_CASE(destructor_waits_for_pending_io) {
  Link link = unixLink();
  Future<std::string> line;
  Background owner([&] {
    IoExecutor ring(1);
    line = ring.submit(nextLine(link.stream));
  });
  BOOST_CHECK(owner.isBlocked());
  link.peer.send("line\n");
  BOOST_CHECK_EQUAL(owner.outcome(), "ok");
  BOOST_CHECK_EQUAL(line.resultNow(), "line");
}

TEST_CASE(destructor_stops_pending_io_when_an_exception_is_unwinding) {
  Log log;
  auto listener = io::TcpListener::bind(kLoopback, 0);
  const auto failingOwner = [&] {
    IoExecutor ring(1);
    ring.execute(acceptForEver(listener, log));
    log.waitForEntries(1);
    throw Boom();
  };
  CHECK_OUTCOME(failingOwner(), "boom");
  BOOST_CHECK_EQUAL(log.text(), "accepting interrupted");
}

TEST_CASE(own_task_cannot_wait_for_termination_but_can_destroy_the_executor) {
  auto rings = std::make_unique<IoExecutor>(2);
  CHECK_OUTCOME(Caller(Form::Await, rings.get()).wait(rings->whenTerminated()), "deadlock");
  Gate submitted;
  auto destroyed = rings->submit([&] {
    submitted.wait();
    rings.reset();
  });
  submitted.open();
  CHECK_OUTCOME(destroyed.get(), "ok");
}

TEST_CASE(every_task_that_races_shutdown_is_run_rejected_or_cancelled) {
  for (int round = 0; round < rounds(300); ++round) {
    IoExecutor rings(2);
    std::vector<Future<int>> accepted;
    Background producer([&] {
      for (;;) accepted.push_back(rings.submit(returningTask(1)));
    });
    std::this_thread::sleep_for(round % 10 * 20us);
    if (round % 2 == 0) rings.shutdownNow();
    rings.close();
    BOOST_REQUIRE_EQUAL(producer.outcome(), "rejected");
    BOOST_REQUIRE(std::ranges::all_of(accepted, [](const auto& future) { return future.isDone(); }));
  }
}

// Leaves 10,000 reads pending on one ring, and ends them all from a single task on that ring.
void checkCrowdEnds(const std::function<void(io::Stream&, Future<std::string>&)>& end, const char* outcome) {
  constexpr rlim_t kSpare = 100;
  const ScopedLimit limit(RLIMIT_NOFILE, 10'000 + kSpare);
  std::vector<io::Stream> streams;
  while (streams.size() + kSpare < limit.granted()) {
    std::array<int, 2> ends{};
    BOOST_REQUIRE_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    for (const int descriptor : ends) streams.push_back(io::Stream::adopt(descriptor));
  }
  IoExecutor ring(1);
  std::vector<Future<std::string>> lines;
  lines.reserve(streams.size());
  for (auto& stream : streams) lines.push_back(ring.submit(nextLine(stream)));
  settle();
  const auto endAll = [&] {
    for (std::size_t i = 0; i < streams.size(); ++i) end(streams[i], lines[i]);
  };
  BOOST_CHECK_EQUAL(outcomeOn(ring, endAll), "ok");
  ring.close();
  for (auto& line : lines) BOOST_REQUIRE_EQUAL(outcomeOf([&] { line.get(); }), outcome);
}

TEST_CASE(ten_thousand_pending_reads_all_complete_at_once) {
  checkCrowdEnds([](io::Stream& stream, Future<std::string>&) { send(stream.nativeHandle(), "\n", 1, 0); },
                 "ok");
}

TEST_CASE(ten_thousand_pending_reads_are_all_cancelled_at_once) {
  checkCrowdEnds([](io::Stream&, Future<std::string>& line) { line.cancel(true); }, "cancelled");
}

TEST_CASE(ten_thousand_pending_reads_are_all_closed_at_once) {
  checkCrowdEnds([](io::Stream& stream, Future<std::string>&) { stream.close(); }, "failed(system_error)");
}

TEST_EACH_CALLER(many_reads_of_one_file_at_once_all_finish) {
  const TemporaryFolder folder;
  const std::string content = pattern(rounds(10'000));
  const auto file = io::File::open(folder.file("file", content)).get();
  std::string copy(content.size(), '\0');
  std::vector<Task<std::size_t>> reads;
  reads.reserve(copy.size());
  for (std::size_t i = 0; i < copy.size(); ++i) reads.push_back(file.readAt(bytesOf(copy).subspan(i, 1), i));
  caller.wait(whenAll(std::move(reads)));
  BOOST_CHECK(copy == content);
}

}  // namespace
}  // namespace coexec::test
