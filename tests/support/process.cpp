#include "support/process.hpp"

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <boost/test/results_collector.hpp>
#include <boost/test/unit_test.hpp>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

// Defined only under a sanitizer, whose allocator then replaces the one that mallinfo2 describes.
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();  // NOLINT

namespace coexec::test {
namespace {

namespace unit = boost::unit_test;

ThreadInfo inspect(int id) {
  ThreadInfo info{id, "", false, 0};
  std::ifstream status("/proc/self/task/" + std::to_string(id) + "/status");
  for (std::string line; std::getline(status, line);) {
    const std::string value = line.substr(line.find('\t') + 1);
    if (line.starts_with("Name:")) info.name = value;
    if (line.starts_with("State:")) info.asleep = value.starts_with('S');
    if (line.contains("ctxt_switches:")) info.contextSwitches += std::stoull(value);
  }
  return info;
}

[[noreturn]] void runAsChild(const std::function<void()>& body) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  body();
  const auto& results = unit::results_collector.results(unit::framework::current_test_case_id());
  const bool passed = results.p_assertions_failed == 0U;
  std::exit(passed ? EXIT_SUCCESS : EXIT_FAILURE);  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace

std::vector<ThreadInfo> otherThreads() {
  std::vector<ThreadInfo> threads;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
    const int id = std::stoi(entry.path().filename());
    if (id != gettid()) threads.push_back(inspect(id));
  }
  return threads;
}

void settle() {
  // One scan is not a snapshot. Two equal scans show that no thread ran between them.
  for (auto before = otherThreads();;) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    auto after = otherThreads();
    if (after == before && std::ranges::all_of(after, &ThreadInfo::asleep)) return;
    before = std::move(after);
  }
}

void settleAndAwaitTrim() {
  do {
    settle();
  } while (std::ranges::count(otherThreads(), "coexec-trim", &ThreadInfo::name) > 0);
}

std::size_t heapBytesInUse() {
  if (__sanitizer_get_current_allocated_bytes != nullptr) return __sanitizer_get_current_allocated_bytes();
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

bool isChildProcess() {
  return std::getenv("COEXEC_TEST_CHILD") != nullptr;  // NOLINT(concurrency-mt-unsafe)
}

ChildResult runInChildProcess(const std::function<void()>& body) {
  if (isChildProcess()) runAsChild(body);

  // A child may fork, and the leak checker cannot see the threads that a fork leaves behind.
  // In a cross build, Meson names the emulator that this program needs.
  const std::string command =
      "exec env COEXEC_TEST_CHILD=1 ASAN_OPTIONS=\"$ASAN_OPTIONS:detect_leaks=0\" $MESON_EXE_WRAPPER '" +
      std::filesystem::read_symlink("/proc/self/exe").string() +
      "' --log_level=error --report_level=no --color_output=no --run_test=" +
      unit::framework::current_test_case().full_name() + " 2>&1";
  std::FILE* child = popen(command.c_str(), "r");  // NOLINT(cert-env33-c)
  BOOST_REQUIRE(child != nullptr);
  std::string output;
  for (int byte = std::fgetc(child); byte != EOF; byte = std::fgetc(child)) output += static_cast<char>(byte);
  const bool succeeded = pclose(child) == 0;

  const std::string banner = "Running 1 test case...\n";
  if (const auto start = output.find(banner); start != std::string::npos) output.erase(start, banner.size());
  return {succeeded, output};
}

std::string checkInChildProcess(const std::function<void()>& body) {
  const auto child = runInChildProcess(body);
  BOOST_CHECK_MESSAGE(child.succeeded, "the child process failed:\n" << child.output);
  return child.output;
}

void checkAfterFork(const std::function<bool()>& body) {
  std::cout.flush();
  const pid_t copy = fork();
  BOOST_REQUIRE_NE(copy, -1);
  if (copy == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::exit(body() ? EXIT_SUCCESS : EXIT_FAILURE);  // NOLINT(concurrency-mt-unsafe)
  }
  int status = -1;
  waitpid(copy, &status, 0);
  BOOST_CHECK_EQUAL(status, 0);
}

}  // namespace coexec::test
