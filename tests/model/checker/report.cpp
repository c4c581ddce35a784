#include "checker/report.hpp"

#include <array>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "checker/relacy_bridge.hpp"

namespace model {
namespace {

struct Step {
  const char* name;
  Access access;
  std::uint64_t value;
  int thread;
};

constexpr std::size_t kStepsKept = 1024;
std::array<Step, kStepsKept> steps{};
std::size_t stepCount = 0;

}  // namespace

[[gnu::noinline]] Site thisSite() noexcept { return callersSite(); }

void trace(const char* step, Access access, std::uint64_t value) noexcept {
  steps[stepCount++ % kStepsKept] = {step, access, value, relacy::currentThread()};
}

void clearTrace() noexcept { stepCount = 0; }

// The runner turns each @site into a file and a line.
void fail(std::string_view what, Site site, Site earlier) noexcept {
  running = false;
  for (std::size_t index = stepCount < kStepsKept ? 0 : stepCount - kStepsKept; index < stepCount; ++index) {
    const Step& step = steps[index % kStepsKept];
    std::printf("%6zu  thread %d  %-10s %-14p %#18" PRIx64 "  @%x\n", index, step.thread, step.name,
                step.access.address, step.value, step.access.site);
  }
  std::printf("schedule %" PRIu64 ": %.*s", relacy::currentSchedule(), static_cast<int>(what.size()),
              what.data());
  if (site != 0) std::printf(" at @%x", site);
  if (earlier != 0) std::printf(", after @%x", earlier);
  std::puts("");
  std::fflush(stdout);
  std::_Exit(1);
}

void reportFatalSignals() noexcept {
  static std::array<std::byte, std::size_t{1} << 17> spareStack;
  const stack_t stack{.ss_sp = spareStack.data(), .ss_flags = 0, .ss_size = spareStack.size()};
  sigaltstack(&stack, nullptr);  // NOLINT(concurrency-mt-unsafe): there is one real thread
  struct sigaction action{};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int signal) {
    fail(signal == SIGALRM ? "a thread is stuck outside the checker, in a plain loop or a system call"
                           : "crash");
  };
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGABRT, SIGALRM})
    sigaction(signal, &action, nullptr);
}

}  // namespace model
