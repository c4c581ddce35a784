// Ways to order and record events across threads. They wait on the standard library, not on coexec.
// Declare them before the executor whose tasks use them, so that they outlive those tasks.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace coexec::test {

class Gate {
 public:
  void open();
  void wait();

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  bool isOpen_ = false;
};

class Log {
 public:
  void add(std::string entry);
  void waitForEntries(std::size_t count);
  std::size_t size();
  std::size_t count(const std::string& entry);
  std::string text();  // The entries, separated by spaces.

  // A task that adds `entry`.
  auto note(const char* entry) {
    return [this, entry] {
      add(entry);
      return 0;
    };
  }

  // A handler that adds the description of each failure.
  std::function<void(std::exception_ptr)> failures();

 private:
  std::mutex mutex_;
  std::condition_variable grew_;
  std::vector<std::string> entries_;
};

enum class OnStop {
  Leave,   // Throws InterruptedException at once.
  Linger,  // The same a little later, so that an owner who does not wait finds it still running.
  Stay,    // Carries on until released.
};

// Holds every task that calls hold() until release().
class Blocker {
 public:
  static constexpr int kResult = 99;

  explicit Blocker(OnStop onStop = OnStop::Leave) : onStop_(onStop) {}

  int hold();
  auto job() {
    return [this] { return hold(); };
  }

  void release();
  void waitStarted(int count = 1);
  void waitStopped(int count = 1);
  int started();
  int stopped();  // How many have seen a stop request.
  int running();

 private:
  OnStop onStop_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool released_ = false;
  int started_ = 0;
  int stopped_ = 0;
  int running_ = 0;
};

}  // namespace coexec::test
