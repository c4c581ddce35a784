// What a test can see of its own process, and a way to run part of a case in a fresh one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace coexec::test {

struct ThreadInfo {
  int id = 0;
  std::string name;
  bool asleep = false;
  std::uint64_t contextSwitches = 0;

  bool operator==(const ThreadInfo&) const = default;
};

std::vector<ThreadInfo> otherThreads();

// Returns once every other thread is asleep: whatever has not happened by then is waiting for something.
void settle();

std::size_t heapBytesInUse();

// Settles, and waits for the library to give back the blocks that it keeps for a moment after a burst.
void settleAndAwaitTrim();

struct ChildResult {
  bool succeeded = false;
  std::string output;  // Both stdout and stderr.
};

// Runs the current case again in a new process, which calls `body` and exits. The child fails if one of
// its checks does. A case calls this once, before it does anything else.
ChildResult runInChildProcess(const std::function<void()>& body);

// The same, and checks that the child succeeded. Returns its output.
std::string checkInChildProcess(const std::function<void()>& body);

bool isChildProcess();

// Forks, and checks that the copy exits cleanly after `body` has returned true.
void checkAfterFork(const std::function<bool()>& body);

}  // namespace coexec::test
