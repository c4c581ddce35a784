#pragma once

#include <coexec/runtime/detail/waiter.hpp>
#include <coexec/runtime/waitable.hpp>

namespace coexec {

class Event;

namespace detail {

class EventWait : public QueuedWaiter {
 public:
  explicit EventWait(Event& event) noexcept : event_(event) {}
  EventWait(const EventWait&) noexcept = default;
  virtual ~EventWait() = default;

  [[nodiscard]] bool isReady() const noexcept;
  bool start(Continuation& done, TaskContext& context) {
    static constexpr WaitSubject::Kind kKind{"an Event or Latch"};
    return isReady() || suspend(done, context, {&kKind, &event_});
  }
  void finish() const { throwIfInterrupted(); }

 private:
  bool registerWaiter(WakeList& wakeups) noexcept final;

  Event& event_;
};

}  // namespace detail

/// A flag that threads and coroutines can wait for. To pass a value as well, use a Promise.
class Event {
 public:
  /// Sets the flag and wakes every waiter. Later waits complete immediately.
  void set() noexcept {
    detail::WakeList wakeups;
    set(wakeups);
  }

  /// Clears the flag, so that later waits suspend or block again.
  void reset() noexcept { isSet_.store(false); }

  /// Reads the flag without waiting.
  /// @returns True from set() until reset().
  [[nodiscard]] bool isSet() const noexcept { return isSet_.load(); }

  /// Waits until the flag is set. If it is already set, the wait succeeds even if the task has a stop
  /// request.
  /// @returns A waitable without a value.
  Wait<detail::EventWait> wait() { return detail::makeWait<detail::EventWait>(*this); }

  /// For the library: sets the flag, and defers the wake-ups to `wakeups` because the caller owns a lock.
  void set(detail::WakeList& wakeups) noexcept;

 private:
  friend class detail::EventWait;

  detail::SpinLock lock_;
  detail::Atomic<bool> isSet_{false};
  detail::WaitQueue waiters_{lock_};
};

inline bool detail::EventWait::isReady() const noexcept { return event_.isSet(); }

}  // namespace coexec
