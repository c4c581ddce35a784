#include "support/virtual_time.hpp"

#include <chrono>

#include "support/outcomes.hpp"

namespace coexec::test {
namespace {

Task<> markOutcome(Timeline& timeline, Task<int> task) {
  try {
    const int value = co_await std::move(task);
    timeline.mark(std::to_string(value));
  } catch (...) {
    timeline.mark(describe(std::current_exception()));
  }
}

}  // namespace

// `origin` is declared first because tasks that unwind in the executor's destructor still read it.
Timeline::Timeline() { origin = executor.now(); }

void Timeline::mark(const std::string& entry) {
  log.add(entry + '@' + std::to_string((executor.now() - origin) / std::chrono::milliseconds(1)));
}

std::function<void()> Timeline::marking(std::string entry) {
  return [this, entry = std::move(entry)] { mark(entry); };
}

Future<void> Timeline::start(Task<int> task) {
  Future<void> future = executor.submit(markOutcome(*this, std::move(task)));
  executor.runUntilIdle();
  return future;
}

std::string Timeline::play(Task<int> task) {
  start(std::move(task));
  executor.advance(std::chrono::minutes(1));
  return log.text();
}

}  // namespace coexec::test
