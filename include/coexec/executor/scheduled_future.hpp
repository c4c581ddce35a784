#pragma once

#include <coexec/executor/detail/schedule.hpp>
#include <coexec/task/future.hpp>

#include <compare>

namespace coexec {

/// The Future of a scheduled task. A periodic one stays pending until it fails or is cancelled.
template <TaskValue T = void>
class ScheduledFuture : public Future<T> {
 public:
  ScheduledFuture() noexcept = default;
  ScheduledFuture(detail::CoreRef core, std::shared_ptr<const detail::DueTime> dueTime) noexcept
      : Future<T>(std::move(core)), dueTime_(std::move(dueTime)) {}

  /// The time until the next execution.
  /// @returns A duration on the executor's clock, which is negative once the delay has expired.
  /// @throws std::logic_error If this future is empty.
  [[nodiscard]] std::chrono::nanoseconds getDelay() const { return getDueTime().getRemaining(); }

  /// Orders futures by the time of their next execution.
  friend std::weak_ordering operator<=>(const ScheduledFuture& left, const ScheduledFuture& right) {
    return left.getDueTime().time.load() <=> right.getDueTime().time.load();
  }

 private:
  [[nodiscard]] const detail::DueTime& getDueTime() const {
    static_cast<void>(this->getCore());  // throws if this future is empty
    return *dueTime_;
  }

  std::shared_ptr<const detail::DueTime> dueTime_;
};

}  // namespace coexec
