#pragma once

// Timers, and the interface of the queues that fire them.

#include <coexec/base/time.hpp>
#include <coexec/runtime/detail/wake_list.hpp>

#include <bit>
#include <cstdint>

namespace coexec::detail {

class TimerWheel;

/// A listener that is notified when its deadline expires.
class Timer : public Listener {
 public:
  /// After this returns, notify() is not running and will not be called. Returns true if the timer was
  /// pending.
  bool disarm() noexcept { return wheel_ != nullptr && removeFromWheel(); }

  /// True if firing it only resumes a task, and so runs none of a user's callbacks.
  [[nodiscard]] virtual bool isResumeOnly() const noexcept { return false; }

 protected:
  Timer() noexcept = default;
  Timer(const Timer&) noexcept = default;
  ~Timer() = default;

  /// Until the timer is armed, `tick_` is unused, so a subclass may store its deadline there.
  void setDeadline(Deadline deadline) noexcept {
    COEXEC_ASSERT(wheel_ == nullptr);
    tick_ = std::bit_cast<std::uint64_t>(deadline);
  }
  [[nodiscard]] Deadline getDeadline() const noexcept {
    COEXEC_ASSERT(wheel_ == nullptr);
    return std::bit_cast<Deadline>(tick_);
  }

 private:
  friend class TimerWheel;

  bool removeFromWheel() noexcept;

  TimerWheel* wheel_ = nullptr;
  std::uint64_t tick_ = 0;
};

class TimerQueue {
 public:
  /// `timer` may fire, and be destroyed, before this returns.
  virtual void arm(Timer& timer, Clock::time_point deadline) noexcept = 0;
  /// Returns a queue on the same clock that fires timers in deadline order, however close their deadlines are
  /// and whichever threads arm them.
  virtual TimerQueue& getOrderedQueue() noexcept { return *this; }

 protected:
  ~TimerQueue() = default;
};

/// Called by a busy worker between tasks: fires the expired sleeps of its shard, if the timer thread has
/// delegated that shard.
void fireDelegatedTimers() noexcept;

}  // namespace coexec::detail
