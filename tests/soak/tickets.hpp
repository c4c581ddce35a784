#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "faults/expect.hpp"
#include "soak/loads.hpp"
#include "support/outcomes.hpp"

namespace coexec::test {

// Numbered tasks, none of which may run twice.
class Tickets {
 public:
  explicit Tickets(int count) : punched_(count) {}

  int count() const { return static_cast<int>(punched_.size()); }
  bool isPunched(int ticket) const { return punched_[ticket]; }
  long punchedCount() const { return std::count(punched_.begin(), punched_.end(), true); }

  int punch(int ticket) {
    expect(!punched_[ticket].exchange(true), "no task or item is repeated");
    return ticket;
  }

  Task<int> punchAfter(std::chrono::microseconds delay, int ticket) {
    co_await yield();
    co_await sleepFor(delay);
    co_return punch(ticket);
  }

  auto puncher(int ticket) {
    return [this, ticket] { return punch(ticket); };
  }

  Future<int> submit(Executor& executor, Dice& dice, int ticket) {
    if (dice.oneIn(2)) return executor.submit(puncher(ticket));
    if (dice.oneIn(4)) return executor.schedule(puncher(ticket), dice.moment());
    return executor.submit(punchAfter(dice.moment(), ticket));
  }

  // For a future that has exited. Returns false if it was cancelled or asked to stop.
  bool succeeded(Future<int>& future, int ticket) const {
    if (future.state() == FutureState::Failed) {
      expect(describe(future.exceptionNow()) == "interrupted", "a task fails only when it is asked to stop");
    }
    if (future.state() != FutureState::Success) return false;
    expect(future.resultNow() == ticket && isPunched(ticket), "a future's value comes from its own task");
    return true;
  }

 private:
  std::vector<std::atomic<bool>> punched_;
};

}  // namespace coexec::test
