#pragma once

#include <coexec/runtime/detail/waiter.hpp>
#include <coexec/runtime/waitable.hpp>

namespace coexec {
namespace detail {

class Sleep final : public Waiter, Timer {
 public:
  explicit Sleep(Deadline deadline) noexcept { setDeadline(deadline); }

  bool start(Continuation& done, TaskContext& context);
  void finish() const { throwIfInterrupted(); }

 private:
  bool registerWaiter(WakeList& wakeups) noexcept override;
  void unregisterWaiter() noexcept override { disarm(); }
  void notify(WakeList& wakeups) noexcept override { signal(wakeups); }
  [[nodiscard]] bool isResumeOnly() const noexcept override { return true; }
};

using SleepWait = Wait<Sleep, Deadline>;

class Yield {
 public:
  static constexpr bool kIsLeaf = true;

  bool start(Continuation& done, TaskContext& context) noexcept;
  void finish() const {
    if (context_->isStoppedOrExpired()) throwInterrupted();
  }

 private:
  const TaskContext* context_ = nullptr;
};

}  // namespace detail

/// Waits for a duration.
/// @param duration Measured from the start of the wait. If it is not positive, the wait does not suspend.
/// @returns A waitable without a value.
inline detail::SleepWait sleepFor(Duration duration) { return detail::SleepWait(std::in_place, duration); }

/// Waits until a point in time.
/// @param time When the wait ends. If it has passed, the wait does not suspend.
/// @returns A waitable without a value.
inline detail::SleepWait sleepUntil(TimePoint time) { return detail::SleepWait(std::in_place, time); }

/// Reschedules the calling task behind the work that is already waiting on its executor.
/// @returns A waitable without a value.
inline Wait<detail::Yield> yield() { return detail::makeWait<detail::Yield>(); }

}  // namespace coexec
