#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "fixtures.hpp"
#include "support/jitter.hpp"

namespace coexec::test {
namespace {

using io::File;
using io::OpenMode;

std::string readAt(Caller& caller, const File& file, std::uint64_t offset, std::size_t room = 64) {
  std::string text(room, '\0');
  text.resize(caller.wait(file.readAt(bytesOf(text), offset)));
  return text;
}

TEST_EACH_CALLER(file_is_read_and_written_at_offsets) {
  const TemporaryFolder folder;
  const std::string path = folder.file("file", "0123456789");
  auto file = caller.wait(File::open(path, OpenMode::ReadWrite));
  caller.wait(file.writeAt("abcd", 8));
  caller.wait(file.sync());
  BOOST_CHECK_EQUAL(caller.wait(file.size()), 12U);
  BOOST_CHECK_EQUAL(readAt(caller, file, 2, 3), "234");
  BOOST_CHECK_EQUAL(readAt(caller, file, 7), "7abcd");
  BOOST_CHECK_EQUAL(readAt(caller, file, 12), "");
  BOOST_CHECK_EQUAL(readAt(caller, file, 1000), "");
  caller.wait(file.close());
  BOOST_CHECK_EQUAL(contentOf(path), "01234567abcd");
  CHECK_OUTCOME(readAt(caller, file, 0), "system_error");
  CHECK_OUTCOME(caller.wait(file.size()), "system_error");
  CHECK_OUTCOME(caller.wait(File().size()), "logic_error");
}

TEST_EACH_CALLER(create_makes_a_file_or_truncates_it) {
  const TemporaryFolder folder;
  for (const auto& path : {folder.path("new"), folder.file("old", "a longer text")}) {
    const auto file = caller.wait(File::open(path, OpenMode::Create));
    caller.wait(file.writeAt("text", 0));
    BOOST_CHECK_EQUAL(readAt(caller, file, 0), "text");
  }
}

TEST_EACH_CALLER(offsets_are_64_bits_wide_and_never_mean_the_current_position) {
  constexpr std::uint64_t kFar = 5ULL << 30;
  const TemporaryFolder folder;
  const std::string path = folder.path("sparse");
  const auto file = caller.wait(File::open(path, OpenMode::Create));
  caller.wait(file.writeAt("far", kFar));
  BOOST_CHECK_EQUAL(caller.wait(file.size()), kFar + 3);
  BOOST_CHECK_EQUAL(readAt(caller, file, kFar), "far");
  CHECK_OUTCOME(readAt(caller, file, UINT64_MAX), "invalid_argument");
  CHECK_OUTCOME(caller.wait(file.writeAt("text", UINT64_MAX)), "invalid_argument");
}

TEST_EACH_CALLER(file_errors_name_the_cause_and_the_path) {
  const TemporaryFolder folder;
  const std::string missing = folder.path("missing");
  CHECK_ERROR(caller.wait(File::open(missing, OpenMode::Read)), no_such_file_or_directory, missing);
  CHECK_ERROR(caller.wait(File::open(missing, OpenMode::ReadWrite)), no_such_file_or_directory, missing);
  CHECK_ERROR(caller.wait(File::open(folder.path(""), OpenMode::Create)), is_a_directory, folder.path(""));

  const std::string path = folder.file("file", "text");
  const auto readOnly = caller.wait(File::open(path, OpenMode::Read));
  CHECK_ERROR(caller.wait(readOnly.writeAt("more", 0)), bad_file_descriptor, path);

  const auto full = caller.wait(File::open("/dev/full", OpenMode::ReadWrite));
  CHECK_ERROR(caller.wait(full.writeAt("text", 0)), no_space_on_device, "/dev/full");
}

TEST_CASE(write_at_carries_on_after_a_short_write_and_reports_what_stops_it) {
  checkInChildProcess([] {
    std::signal(SIGXFSZ, SIG_IGN);
    const ScopedLimit limit(RLIMIT_FSIZE, 4);
    forEachCaller([](Caller& caller) {
      const TemporaryFolder folder;
      const auto file = caller.wait(File::open(folder.path("file"), OpenMode::Create));
      CHECK_ERROR(caller.wait(file.writeAt("too long", 0)), file_too_large, folder.path("file"));
      BOOST_CHECK_EQUAL(contentOf(folder.path("file")), "too ");
    });
  });
}

TEST_EACH_FORM(task_that_was_asked_to_stop_touches_no_file) {
  const TemporaryFolder folder;
  const std::string path = folder.file("file", "text");
  const auto file = File::open(path, OpenMode::ReadWrite).get();
  whileStopped([&] {
    CHECK_OUTCOME(waitOn(form, File::open(path, OpenMode::Create)), "interrupted");
    CHECK_OUTCOME(waitOn(form, file.writeAt("more", 0)), "interrupted");
    CHECK_OUTCOME(waitOn(form, file.sync()), "interrupted");
    CHECK_OUTCOME(waitOn(form, file.size()), "interrupted");
  });
  BOOST_CHECK_EQUAL(contentOf(path), "text");
}

TEST_CASE(file_call_that_is_stopped_while_it_waits_for_a_thread_is_never_made) {
  checkInChildProcess([] {
    forceBackend("epoll");
    // Every fsync blocks until this descriptor closes, and then fails.
    const int hold = filterSystemCall(SYS_fsync, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    const TemporaryFolder folder;
    const auto file = File::open(folder.file("file", "text")).get();
    std::deque<Background> syncs;
    while (syncs.size() < 32) syncs.emplace_back([&] { file.sync().get(); });
    settle();
    Background opener([&] { File::open(folder.path("new"), OpenMode::Create).get(); });
    BOOST_CHECK(opener.isBlocked());
    opener.interrupt();
    settle();
    close(hold);
    BOOST_CHECK_EQUAL(opener.outcome(), "interrupted");
    BOOST_CHECK(!std::filesystem::exists(folder.path("new")));
  });
}

TEST_CASE(close_frees_the_descriptor_although_no_ring_can_start_to_make_the_call) {
  checkInChildProcess([] {
    IoExecutor ring(1);
    auto file = ring.submit(File::open("/dev/null")).get();
    const std::size_t before = openDescriptors();
    filterSystemCall(SYS_eventfd2, SECCOMP_RET_ERRNO | EMFILE);
    CHECK_OUTCOME(file.size().get(), "system_error");
    CHECK_OUTCOME(file.close().get(), "ok");
    BOOST_CHECK_EQUAL(openDescriptors(), before - 1);
  });
}

TEST_EACH_CALLER(open_that_races_its_timeout_leaks_no_descriptor) {
  const TemporaryFolder folder;
  const std::string path = folder.path("file");
  for (int round = 0; round < rounds(1000); ++round) {
    const auto outcome =
        outcomeOf([&] { caller.waitAtMost(File::open(path, OpenMode::Create), round % 50 * 1us); });
    BOOST_REQUIRE_MESSAGE(outcome == "ok" || outcome == "timeout", outcome);
  }
}

// Cut to 32 bits, this length is 0, and a read of it looks like the end.
TEST_EACH_CALLER(buffer_of_four_gibibytes_is_not_taken_for_an_empty_one) {
  constexpr std::size_t kSize = 4ULL << 30;
  void* memory =
      mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  BOOST_REQUIRE(memory != MAP_FAILED);
  const std::span huge(static_cast<std::byte*>(memory), kSize);
  forEachLink(Direction::FromPeer, [&](io::Stream& stream, Peer& peer) {
    peer.send("text");
    BOOST_CHECK_EQUAL(caller.wait(stream.readSome(huge)), 4U);
  });
  forEachLink(Direction::ToPeer, [&](io::Stream& stream, Peer& peer) {
    BOOST_REQUIRE_GE(caller.wait(stream.writeSome(huge)), 4U);
    BOOST_CHECK_EQUAL(peer.receive(4), "text");
  });
  const TemporaryFolder folder;
  const auto file = caller.wait(File::open(folder.file("file", "short")));
  BOOST_CHECK_EQUAL(caller.wait(file.readAt(huge, 0)), 5U);
  const auto full = caller.wait(File::open("/dev/full", OpenMode::ReadWrite));
  CHECK_ERROR(caller.wait(full.writeAt(huge, 0)), no_space_on_device, "/dev/full");
  munmap(memory, kSize);
}

TEST_CASE(assigning_to_a_file_replaces_it) {
  const TemporaryFolder folder;
  File file = File::open(folder.file("one", "1"), OpenMode::Read).get();
  file = File::open(folder.file("two", "22"), OpenMode::Read).get();
  BOOST_CHECK_EQUAL(file.size().get(), 2U);
}

TEST_CASE(names_that_cannot_be_meant_are_refused) {
  const TemporaryFolder folder;
  BOOST_REQUIRE_EQUAL(mkfifo(folder.path("fifo").c_str(), 0600), 0);
  CHECK_CONTAINS(messageOf([&] { File::open(folder.path("fifo"), OpenMode::Read).get(); }),
                 "rather than a Stream");
  CHECK_CONTAINS(messageOf([] { File::open(std::string("a\0b", 3), OpenMode::Read).get(); }), "NUL");
}

}  // namespace
}  // namespace coexec::test
