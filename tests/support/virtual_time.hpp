// A ManualExecutor with a log of what happened when, for cases that need one exact order of events.
#pragma once

#include <coexec/coexec.hpp>
#include <functional>
#include <string>
#include <type_traits>

#include "support/events.hpp"

namespace coexec::test {

struct Timeline {
  Timeline();

  // Logs "ENTRY@MS", with the virtual milliseconds since the start.
  void mark(const std::string& entry);

  // Work that marks `entry`.
  std::function<void()> marking(std::string entry);

  // Runs `task` until it suspends. When it ends, marks its value or the description of its failure.
  Future<void> start(Task<int> task);

  // Starts `task`, lets a minute pass, and returns the log.
  std::string play(Task<int> task);

  Log log;
  Log reports;  // Failures that nobody read.
  Clock::time_point origin;
  ManualExecutor executor{reports.failures()};
};

// A Task that awaits `waitable`, and gives the int that `summarise` makes of its result.
template <class Waitable, class Summarise>
Task<int> summarised(Waitable waitable, Summarise summarise) {
  co_return summarise(co_await std::move(waitable));
}

// A Task that awaits `waitable`, and gives its result if that is an int, and otherwise 0.
template <class Waitable>
Task<int> asTask(Waitable waitable) {
  if constexpr (std::is_same_v<decltype(std::move(waitable).get()), int>) {
    co_return co_await std::move(waitable);
  } else {
    static_cast<void>(co_await std::move(waitable));
    co_return 0;
  }
}

}  // namespace coexec::test
