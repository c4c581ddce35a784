// I/O and the process around it: a kernel that refuses rings, signals, fork, exiting threads and malloc.
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "fixtures.hpp"

// A sanitizer brings its own malloc, and under one the library recycles nothing.
#ifndef COEXEC_TEST_SANITIZED
namespace {
std::atomic<std::size_t> allocations = 0;
}

// Every form of operator new ends in one of these.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif

namespace coexec::test {
namespace {

void forbidRings(int error) {
  filterSystemCall(SYS_io_uring_setup, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error));
  io_uring_params parameters{};
  const int refusal = syscall(SYS_io_uring_setup, 1, &parameters) < 0 ? errno : 0;
  BOOST_REQUIRE_EQUAL(refusal, error);
}

void checkSocketsAndFilesWork() {
  forEachCaller([](Caller& caller) {
    auto listener = io::TcpListener::bind(kLoopback, 0);
    auto client = caller.wait(io::connect(kLoopback, listener.localPort()));
    auto server = caller.wait(listener.accept());
    caller.wait(client.writeAll("line\n"));
    BOOST_CHECK_EQUAL(caller.readLine(server), "line");

    const TemporaryFolder folder;
    const auto file = caller.wait(io::File::open(folder.path("file"), io::OpenMode::Create));
    caller.wait(file.writeAt("text", 0));
    BOOST_CHECK_EQUAL(contentOf(folder.path("file")), "text");
  });
}

void checkFallsBackOn(int error) {
  checkInChildProcess([error] {
    forceBackend(nullptr);
    forbidRings(error);
    BOOST_CHECK(io::backend() == io::Backend::Epoll);
    checkSocketsAndFilesWork();
  });
}

TEST_CASE(epoll_takes_over_where_rings_are_not_permitted) { checkFallsBackOn(EPERM); }

TEST_CASE(epoll_takes_over_where_rings_are_not_implemented) { checkFallsBackOn(ENOSYS); }

TEST_CASE(epoll_takes_over_where_rings_get_no_memory) { checkFallsBackOn(ENOMEM); }

TEST_CASE(io_works_when_rings_are_refused_only_after_the_back_end_was_chosen) {
  checkInChildProcess([] {
    const bool ringsWork = forcedBackend() == "io_uring";
    forceBackend(nullptr);
    const auto chosen = io::backend();
    if (ringsWork) BOOST_CHECK(chosen == io::Backend::IoUring);
    forbidRings(ENOMEM);
    checkSocketsAndFilesWork();
  });
}

TEST_CASE(passing_shortage_of_descriptors_does_not_decide_the_back_end) {
  checkInChildProcess([] {
    const bool ringsWork = forcedBackend() == "io_uring";
    forceBackend(ringsWork ? nullptr : "epoll");
    for (const int shortage : {EMFILE, ENFILE}) {
      std::jthread([&] {
        forbidRings(shortage);
        CHECK_OUTCOME(io::backend(), ringsWork ? "system_error" : "ok");
      }).join();
    }
    BOOST_CHECK_EQUAL(io::backend() == io::Backend::IoUring, ringsWork);
  });
}

TEST_CASE(asking_for_the_back_end_interrupts_no_later_system_call) {
  checkInChildProcess([] {
    const int idle = epoll_create1(EPOLL_CLOEXEC);
    io::backend();
    epoll_event event{};
    BOOST_CHECK_EQUAL(epoll_wait(idle, &event, 1, 300), 0);
  });
}

// Plays a kernel that knows no optional set-up flag, for as long as the process lives.
void refuseSetupFlags(int notifications, std::atomic<int>& ringsAllowed) {
  const int memory = open("/proc/self/mem", O_RDONLY);
  for (seccomp_notif call{}; ioctl(notifications, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0; call = {}) {
    io_uring_params parameters{};
    const bool known =
        pread(memory, &parameters, sizeof parameters, static_cast<off_t>(call.data.args[1])) > 0 &&
        (parameters.flags & ~(IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP)) == 0;
    seccomp_notif_resp answer{.id = call.id, .val = 0, .error = -EINVAL, .flags = 0};
    if (known) {
      answer.error = 0;
      answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
      ++ringsAllowed;
    }
    ioctl(notifications, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
}

TEST_CASE(forced_back_end_is_used_even_on_a_kernel_that_lacks_set_up_flags) {
  checkInChildProcess([] {
    static std::atomic<int> ringsAllowed = 0;
    const int notifications =
        filterSystemCall(SYS_io_uring_setup, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    std::thread(refuseSetupFlags, notifications, std::ref(ringsAllowed)).detach();
    checkSocketsAndFilesWork();
    const bool usesRings = io::backend() == io::Backend::IoUring;
    BOOST_CHECK_EQUAL(ringsAllowed > 0, usesRings);
    if (!forcedBackend().empty()) BOOST_CHECK_EQUAL(usesRings ? "io_uring" : "epoll", forcedBackend());
  });
}

TEST_CASE(forcing_rings_where_they_are_refused_fails_io_but_not_pools_or_timers) {
  checkInChildProcess([] {
    forceBackend("io_uring");
    forbidRings(EPERM);
    CHECK_OUTCOME(io::backend(), "system_error");
    CHECK_CONTAINS(messageOf([] { io::File::open("/dev/null").get(); }), "io_uring");
    CHECK_OUTCOME(IoExecutor(1).submit(returning(1)), "system_error");
    BOOST_CHECK_EQUAL(fixedThreadPool(1).schedule(returning(1), 1ms).get(), 1);
  });
}

TEST_CASE(unknown_back_end_is_refused_by_name) {
  checkInChildProcess([] {
    forceBackend("kqueue");
    CHECK_OUTCOME(io::backend(), "invalid_argument");
    CHECK_CONTAINS(messageOf([] { io::backend(); }), "kqueue");
  });
}

Detached logNextLine(io::Stream& stream, Log& log) {
  try {
    const auto line = co_await stream.readLine(64);
    log.add(line.value_or("<end>"));
  } catch (const std::exception& error) {
    log.add(error.what());
  }
}

TEST_CASE(read_outlives_the_thread_that_started_it_and_the_first_use_of_io) {
  checkInChildProcess([] {
    Log log;
    Link link = unixLink();
    std::jthread([&] { logNextLine(link.stream, log); }).join();
    settle();
    link.peer.send("line\n");
    log.waitForEntries(1);
    BOOST_CHECK_EQUAL(log.text(), "line");
    settle();
  });
}

TEST_CASE(forked_copy_cannot_submit_and_closes_only_its_own_descriptors) {
  checkInChildProcess([] {
    Link link = unixLink();
    const TemporaryFolder folder;
    auto tcp = io::TcpListener::bind(kLoopback, 0);
    auto local = io::UnixListener::bind(folder.path("socket"));
    auto rings = std::make_unique<IoExecutor>(2);
    auto line = rings->submit(nextLine(link.stream));
    settle();
    checkAfterFork([&] {
      const bool rejected = outcomeOf([&] { rings->submit(returning(1)); }) == "rejected";
      rings.reset();
      link.stream.close();
      tcp.close();
      local.close();
      return rejected;
    });
    link.peer.send("line\n");
    BOOST_CHECK_EQUAL(line.get(), "line");
    CHECK_OUTCOME(io::connect(kLoopback, tcp.localPort()).get(), "ok");
    CHECK_OUTCOME(io::connectUnix(folder.path("socket")).get(), "ok");
  });
}

// TSan lets no thread start after a fork.
#ifndef COEXEC_TEST_SANITIZED
TEST_CASE(forked_copy_does_io_of_its_own) {
  checkInChildProcess([] {
    checkSocketsAndFilesWork();
    settle();
    checkAfterFork([] {
      Link link = tcpLink();
      link.peer.send("line\n");
      return nextLine(link.stream).get() == "line" && io::File::open("/dev/null").get().size().get() == 0;
    });
    checkSocketsAndFilesWork();
  });
}
#endif

TEST_CASE(write_to_a_closed_peer_is_an_error_and_raises_no_signal) {
  checkInChildProcess([] {
    std::signal(SIGPIPE, SIG_DFL);
    forEachCaller([](Caller& caller) {
      for (const auto makeLink : {unixLink, pipeToPeer}) {
        Link link = makeLink();
        link.peer.close();
        CHECK_ERROR(caller.wait(link.stream.writeAll("text")), broken_pipe, link.stream.peerAddress());
      }
    });
  });
}

TEST_CASE(library_threads_take_no_signal_meant_for_the_program) {
  checkInChildProcess([] {
    IoExecutor ring(1);
    Caller onRing(Form::Await, &ring);
    Caller onThread(Form::Get, nullptr);
    warmUp(onRing);
    warmUp(onThread);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    kill(getpid(), SIGTERM);
    settle();
    const timespec noWait{};
    BOOST_CHECK_EQUAL(sigtimedwait(&signals, nullptr, &noWait), SIGTERM);
  });
}

std::atomic<int> signalsHandled = 0;

// Counts SIGUSR1 with a handler that lets it interrupt system calls.
void countSignals() {
  struct sigaction action{};
  action.sa_handler = [](int) { ++signalsHandled; };
  BOOST_REQUIRE_EQUAL(sigaction(SIGUSR1, &action, nullptr), 0);
}

TEST_EACH_CALLER(signals_neither_end_a_wait_early_nor_put_its_deadline_off) {
  countSignals();
  Link link = unixLink();
  const int before = signalsHandled;
  const std::jthread storm([waiter = pthread_self()](const std::stop_token& done) {
    for (; !done.stop_requested(); std::this_thread::sleep_for(200us)) pthread_kill(waiter, SIGUSR1);
  });
  waitUntil([&] { return signalsHandled > before; });
  const auto start = SteadyClock::now();
  CHECK_OUTCOME(caller.waitAtMost(link.stream.readLine(64), 20ms), "timeout");
  BOOST_CHECK(SteadyClock::now() - start >= 20ms);
}

// The library may keep a descriptor for signals from its first wait on.
void forEachSignalCaller(const std::function<void(Caller&)>& body) {
  CHECK_OUTCOME(io::waitForSignal({SIGUSR1}).get(0s), "timeout");
  forEachCaller(body);
}

TEST_CASE(wait_for_signal_wakes_every_waiter_with_the_number) {
  forEachSignalCaller([](Caller& caller) {
    for (const int sent : {SIGTERM, SIGINT}) {
      std::array<int, 2> got{};
      Background first([&] { got[0] = caller.wait(io::waitForSignal({SIGTERM, SIGINT})); });
      Background second([&] { got[1] = caller.wait(io::waitForSignal({sent})); });
      Background other([&] { io::waitForSignal({SIGUSR2}).get(); });
      BOOST_CHECK(first.isBlocked() && second.isBlocked());
      kill(getpid(), sent);
      BOOST_CHECK_EQUAL(first.outcome(), "ok");
      BOOST_CHECK_EQUAL(second.outcome(), "ok");
      BOOST_CHECK(got[0] == sent && got[1] == sent);
      BOOST_CHECK_EQUAL(other.interruptedOutcome(), "interrupted");
    }
  });
}

TEST_CASE(wait_for_signal_is_armed_when_called_and_a_named_one_misses_none) {
  forEachSignalCaller([](Caller& caller) {
    auto signal = io::waitForSignal({SIGUSR1, SIGUSR2});
    raise(SIGUSR1);
    BOOST_CHECK_EQUAL(caller.wait(signal), SIGUSR1);
    CHECK_OUTCOME(signal.get(1ms), "timeout");
    raise(SIGUSR2);
    const int ready = caller.waitAtMost(std::move(signal), 0us);
    BOOST_CHECK_EQUAL(ready, SIGUSR2);
  });
}

TEST_CASE(earlier_handler_comes_back_after_the_last_signal_wait) {
  countSignals();
  const int before = signalsHandled;
  {
    std::optional older = io::waitForSignal({SIGUSR1});
    auto newer = io::waitForSignal({SIGUSR1});
    older.reset();
    raise(SIGUSR1);
    BOOST_CHECK_EQUAL(newer.get(), SIGUSR1);
    BOOST_CHECK_EQUAL(signalsHandled, before);
  }
  BOOST_CHECK(!messageOf([] { static_cast<void>(io::waitForSignal({SIGUSR1, SIGKILL})); }).empty());
  raise(SIGUSR1);
  BOOST_CHECK_EQUAL(signalsHandled, before + 1);
}

TEST_CASE(forked_copy_handles_a_signal_as_if_its_parent_were_not_waiting_for_it) {
  checkInChildProcess([] {
    countSignals();
    auto signal = io::waitForSignal({SIGUSR1});
    checkAfterFork([] { return raise(SIGUSR1) == 0 && signalsHandled == 1; });
    CHECK_OUTCOME(signal.get(1ms), "timeout");
  });
}

#ifndef COEXEC_TEST_SANITIZED
Task<> echo(io::Stream& stream, int times) {
  std::array<std::byte, 64> buffer{};
  for (int turn = 0; turn < times; ++turn) {
    const std::size_t size = co_await stream.readSome(buffer);
    co_await stream.writeAll(std::span(buffer).first(size));
  }
}

Task<> copyWithin(const io::File& file, int times) {
  std::array<std::byte, 64> buffer{};
  for (int turn = 0; turn < times; ++turn) {
    co_await file.writeAt(buffer, 0);
    co_await file.readAt(buffer, 0);
  }
}

// Each thread's cache takes a bounded number of allocations to fill, at moments of its own. A batch
// itself needs a few, but one for each operation would show in every batch.
void checkAllocatesNothingPerTurn(const std::function<void(int)>& repeat) {
  constexpr int kTurns = 400;
  constexpr std::size_t kFew = 20;
  const std::size_t atStart = allocations;
  BOOST_REQUIRE(!pattern(100).empty() && allocations > atStart);
  std::size_t made = SIZE_MAX;
  for (int batch = 0; batch < 100 && made > kFew; ++batch) {
    const std::size_t before = allocations;
    repeat(kTurns);
    made = allocations - before;
  }
  BOOST_CHECK_LE(made, kFew);
}

TEST_EACH_CALLER(stream_reads_and_writes_allocate_nothing_in_steady_state) {
  Link link = tcpLink();
  checkAllocatesNothingPerTurn([&](int times) {
    const std::jthread client([&] {
      for (int turn = 0; turn < times; ++turn) {
        link.peer.send("x");
        link.peer.receive(1);
      }
    });
    caller.wait(echo(link.stream, times));
  });
}

TEST_EACH_CALLER(file_reads_and_writes_allocate_nothing_in_steady_state) {
  const TemporaryFolder folder;
  const auto file = io::File::open(folder.path("file"), io::OpenMode::Create).get();
  checkAllocatesNothingPerTurn([&](int times) { caller.wait(copyWithin(file, times)); });
}
#endif

TEST_CASE(waits_for_signals_past_the_limit_are_refused) {
  std::deque<decltype(io::waitForSignal({SIGUSR1}))> waits;
  while (waits.size() < 64) waits.push_back(io::waitForSignal({SIGUSR1}));
  CHECK_CONTAINS(messageOf([] { static_cast<void>(io::waitForSignal({SIGUSR1})); }), "at most 64");
}

}  // namespace
}  // namespace coexec::test
