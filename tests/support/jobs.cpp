#include "support/jobs.hpp"

namespace coexec::test {

std::thread::id currentThread() { return std::this_thread::get_id(); }

Task<int> returningTask(int value) { co_return value; }

Task<int> failingTask(const char* message) { co_return failing(message)(); }

Task<int> awaiting(Future<int>& future) { co_return co_await future; }

Task<int> sleepUntilStopped(Log& log) {
  log.add("asleep");
  try {
    co_await sleepFor(kNever);
  } catch (const InterruptedException&) {
    log.add("stopped");
    throw;
  }
  co_return 0;
}

Task<int> returningAfter(Duration delay, int value) {
  co_await sleepFor(delay);
  co_return value;
}

Task<int> failingAfter(Duration delay, const char* message) {
  co_await sleepFor(delay);
  throw Boom(message);
}

Task<int> returningWhenStopped(int value) {
  try {
    co_await sleepFor(kNever);
  } catch (const InterruptedException&) {
    co_return value;
  }
  throw Boom("never stopped");
}

Task<int> failingWhenStopped(const char* message) {
  co_await returningWhenStopped(0);
  throw Boom(message);
}

Task<int> lingerWhenStopped(Log& log) {
  log.add("asleep");
  co_await returningWhenStopped(0);
  co_await shield(sleepFor(std::chrono::milliseconds(2)));
  log.add("stopped");
  this_task::throwIfStopRequested();
  co_return 0;
}

Task<OverAligned> overAligned(Task<int> task) {
  const int number = co_await std::move(task);
  const auto result = std::make_unique<OverAligned>(number);
  co_return std::move(*result);
}

int numberIn(const OverAligned& result) { return result.alwaysAligned ? *result.value : -1; }

}  // namespace coexec::test
