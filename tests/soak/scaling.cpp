// Usage: scaling [--timed]
// Checks that ten times as much waiting work costs about ten times the memory and, if timed, CPU time.
#include <atomic>
#include <coexec/coexec.hpp>
#include <ctime>
#include <iomanip>
#include <iostream>

#include "faults/children.hpp"
#include "faults/footprint.hpp"
#include "support/executors.hpp"
#include "support/jobs.hpp"

namespace coexec::test {
namespace {

// Puts `count` things to wait, calls `atPeak`, and sees that each finishes.
using Backlog = void (*)(int count, const std::function<void()>& atPeak);

struct Cost {
  double bytes = 0;
  double cpuSeconds = 0;
};

// The worker is held meanwhile, so that the cost does not depend on how the two threads interleave.
std::vector<Future<int>> submitMany(BusyPool& busy, int count, const std::function<Future<int>()>& submit) {
  std::vector<Future<int>> futures;
  futures.reserve(count);
  while (std::ssize(futures) < count) futures.push_back(submit());
  expect(std::cmp_equal(busy.pool.queueSize(), count), "each task is queued");
  return futures;
}

void startAll(BusyPool& busy) {
  busy.blocker.release();
  busy.pool.submit(returning(0)).get();
}

void expectOnes(BusyPool& busy, std::vector<Future<int>>& futures, int count) {
  busy.drain();
  int sum = 0;
  for (auto& future : futures) sum += future.isCancelled() ? 0 : future.resultNow();
  expect(sum == count, "each task gives its value");
}

void queueTasks(int count, const std::function<void()>& atPeak) {
  BusyPool busy(Queue::Unbounded);
  auto futures = submitMany(busy, count, [&] { return busy.pool.submit(returning(1)); });
  atPeak();
  expectOnes(busy, futures, count);
}

Task<int> waitWithTimer(Event& event) {
  co_await withTimeout(event.wait(), kNever);
  co_return 1;
}

void suspendCoroutines(int count, const std::function<void()>& atPeak) {
  Event event;
  BusyPool busy(Queue::Unbounded);
  auto futures = submitMany(busy, count, [&] { return busy.pool.submit(waitWithTimer(event)); });
  startAll(busy);
  atPeak();
  event.set();
  expectOnes(busy, futures, count);
}

// Some leave from the middle of the line first.
void waitOnOneFuture(int count, const std::function<void()>& atPeak) {
  Pending pending;
  BusyPool busy(Queue::Unbounded);
  auto futures = submitMany(busy, count, [&] { return busy.pool.submit(awaiting(pending.future)); });
  startAll(busy);
  atPeak();
  for (int index = 0; index < count; index += 10) futures[index].cancel();
  pending.promise.setValue(1);
  expectOnes(busy, futures, count - count / 10);
}

// Each attempt has a new process, whose caches are empty. Other programs can only add to a time, so the least
// counts.
Cost costOf(Backlog backlog, int count, int attempts) {
  static auto& latest = sharedWithChildren<Cost>();
  Cost least;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const pid_t child = startChild([&] {
      expectProgress();
      prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // Huge pages would round the smaller figure up.
      const long before = residentBytes();
      backlog(count, [&] { latest.bytes = static_cast<double>(residentBytes() - before); });
      latest.cpuSeconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
    });
    expect(statusOf(child) == 0, "the backlog is worked off");
    if (attempt == 0 || latest.cpuSeconds < least.cpuSeconds) least = latest;
  }
  return least;
}

void compare(const char* name, Backlog backlog, int count, bool timed) {
  const int attempts = timed ? 5 : 1;
  const Cost tenth = costOf(backlog, count / 10, attempts);
  const Cost whole = costOf(backlog, count, attempts);
  const double memory = whole.bytes / tenth.bytes;
  const double time = whole.cpuSeconds / tenth.cpuSeconds;
  std::cout << std::fixed << std::setprecision(1) << count << ' ' << name << ": " << whole.bytes / count
            << " bytes each, " << memory << " times a tenth's memory";
  if (timed)
    std::cout << "; " << whole.cpuSeconds * 1e9 / count << " ns each, " << time << " times its CPU time";
  std::cout << std::endl;  // NOLINT(performance-avoid-endl): a failed check does not flush
  expect(memory > 7 && memory < 12, "memory grows in proportion");
  // The larger backlog outgrows the processor's caches. A cost that grew with the square would give 100.
  expect(!timed || time < 20, "CPU time grows in proportion");
}

}  // namespace
}  // namespace coexec::test

int main(int argc, char** argv) {
  using namespace coexec::test;
  const bool timed = argc == 2 && argv[1] == std::string_view("--timed");
  if (argc > 1 && !timed) fail("Usage: scaling [--timed]");
  compare("queued tasks", queueTasks, 1'000'000, timed);
  compare("suspended coroutines", suspendCoroutines, 1'000'000, timed);
  compare("waiters on one future", waitOnOneFuture, 100'000, timed);
}
