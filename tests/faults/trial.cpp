#include "faults/trial.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "faults/children.hpp"
#include "faults/footprint.hpp"
#include "faults/ledger.hpp"
#include "io/blocking_pool.hpp"
#include "support/jobs.hpp"

namespace coexec::test {
namespace {

using namespace std::chrono_literals;

constexpr std::array kHoldingNames{"blocks of memory", "mappings", "unjoined threads", "threads",
                                   "descriptors"};
using Holdings = std::array<long, kHoldingNames.size()>;

struct SharedWithChild {
  Census census;
  Holdings holdings;
};

Detached sleepThenOpen(Gate& woken) {
  co_await sleepFor(50us);
  woken.open();
}

// Starts all that the library keeps for the life of the process, so that no scenario is blamed for it.
void startServices(bool usesIo) {
  const auto isStarted = [](const char* name) {
    return std::ranges::count(otherThreads(), name, &ThreadInfo::name) > 0;
  };
  // A sleep that is over before it begins needs no thread.
  while (!isStarted("coexec-fallback")) {
    Gate woken;
    sleepThenOpen(woken);
    woken.wait();
  }
  static_cast<void>(allPoolStats());
  if (!usesIo) return;
  detail::getBlockingPool<detail::BlockingCalls::Files>().prestartAllCoreThreads();
  detail::getBlockingPool<detail::BlockingCalls::NameLookups>().prestartAllCoreThreads();
  auto listener = io::TcpListener::bind("127.0.0.1", 0);
  whenAll(listener.accept(), io::connect("127.0.0.1", listener.localPort())).get();
}

Holdings measureHoldings(long inheritedBlocks) {
  settle();
  const long threads = threadCount();
  const long descriptors = descriptorCount();
  const Resources& used = resourcesInUse();
  return {used.blocks - inheritedBlocks, used.mappings, used.unjoinedThreads, threads, descriptors};
}

void play(const Scenario& scenario, const Plan& plan, Census& census) {
  const bool maySurface = plan.fault != nullptr && plan.fault->effect == Fault::Effect::MaySurface;
  Ledger ledger(maySurface ? plan.fault : nullptr);
  try {
    const ArmedPlan armed(plan, census);
    scenario.play(ledger);
  } catch (...) {
    ledger.requireInjected(std::current_exception());
    expect(census.strikes > 0, "nothing fails unless it is made to");
  }
  ledger.audit();
}

void runAsChild(const Trial& trial, SharedWithChild& shared) {
  expectProgress();
  const bool forced = trial.backend == "io_uring" || trial.backend == "epoll";
  setenv("COEXEC_IO_BACKEND", forced ? trial.backend.c_str() : "", 1);  // NOLINT(concurrency-mt-unsafe)
  const long inheritedBlocks = resourcesInUse().blocks;
  play(*trial.scenario, trial.plan, shared.census);
  static Census ofRecovery;
  if (trial.plan.fault != nullptr) play(*trial.scenario, {}, ofRecovery);
  startServices(trial.scenario->usesIo);
  shared.holdings = measureHoldings(inheritedBlocks);
}

Verdict runInChild(const Trial& trial, Holdings& holdings) {
  static auto& shared = sharedWithChildren<SharedWithChild>();
  std::construct_at(&shared);
  std::array<int, 2> output{};
  expect(pipe(output.data()) == 0, "a pipe can be made");
  const pid_t child = startChild([&] {
    dup2(output[1], STDERR_FILENO);
    runAsChild(trial, shared);
  });
  close(output[1]);
  std::string text;
  std::array<char, 1024> chunk{};
  for (ssize_t size = 0; (size = read(output[0], chunk.data(), chunk.size())) > 0;)
    text.append(chunk.data(), size);
  close(output[0]);
  const int status = statusOf(child);

  Verdict verdict{.failure = {}, .strikes = shared.census.strikes};
  std::ranges::copy(shared.census.calls, verdict.calls.begin());
  if (status != 0) verdict.failure = WIFEXITED(status) ? text : text + sigdescr_np(WTERMSIG(status)) + "\n";
  holdings = shared.holdings;
  return verdict;
}

const Holdings& holdingsAtRest(const Trial& trial) {
  // A ring that is refused gives way to epoll, which keeps a little more.
  const std::string backend = trial.backend == "automatic" ? "epoll" : trial.backend;
  static std::map<std::string, Holdings> known;
  if (!known.contains(backend)) {
    const Scenario nothing{"nothing", [](Ledger&) {}, trial.scenario->usesIo};
    const Verdict verdict = runInChild({&nothing, backend, {}}, known[backend]);
    if (verdict.failure) fail("the library's services do not start: ", verdict.failure->c_str());
  }
  return known[backend];
}

}  // namespace

Verdict run(const Trial& trial) {
  Holdings after{};
  Verdict verdict = runInChild(trial, after);
  const Holdings& atRest = holdingsAtRest(trial);
  for (std::size_t kind = 0; kind < after.size() && !verdict.failure; ++kind) {
    if (after[kind] > atRest[kind])
      verdict.failure =
          "leaked " + std::to_string(after[kind] - atRest[kind]) + " " + kHoldingNames[kind] + "\n";
  }
  return verdict;
}

std::vector<std::string> overlookedMistakes() {
  static std::optional<Promise<int>> unkept;
  // Each is named for what the verdict must say.
  const std::vector<Scenario> mistakes{
      {"blocks of memory", [](Ledger&) { static Future<int> kept = Promise<int>().future(); }},
      {"descriptors", [](Ledger&) { expect(dup(STDOUT_FILENO) >= 0, "a descriptor is left"); }},
      {"unjoined threads",
       [](Ledger&) {
         pthread_t thread{};
         pthread_create(&thread, nullptr, [](void* none) { return none; }, nullptr);
       }},
      {"never settled",
       [](Ledger& ledger) { ledger.submit([](const Job&) { return unkept.emplace().future(); }); }},
      {"an accepted task runs",
       [](Ledger& ledger) { ledger.submit([](const Job&) { return Future<int>(); }); }},
      {"at most once",
       [](Ledger& ledger) {
         const Job job = ledger.job();
         job();
         job();
       }},
      {"not injected", [](Ledger&) { throw TimeoutException(); }},
  };
  std::vector<std::string> overlooked;
  for (const Scenario& mistake : mistakes) {
    if (!contains(run({&mistake, "none", {}}).failure.value_or(""), mistake.name))
      overlooked.push_back(mistake.name);
  }
  return overlooked;
}

}  // namespace coexec::test
