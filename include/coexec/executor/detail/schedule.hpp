#pragma once

#include <coexec/task/runnable.hpp>

namespace coexec::detail {

class ExecutorImpl;

/// Receives the tasks that shutdownNow withdraws.
using TaskConsumer = FunctionRef<void(Runnable)>;
inline constexpr auto kDropTask = [](Runnable /*task*/) {};

/// The time of a scheduled task's next execution, on its executor's clock. Its ScheduledFuture shares it, and
/// may outlive the executor.
struct DueTime {
  [[nodiscard]] std::chrono::nanoseconds getRemaining() const noexcept;

  Atomic<Clock::time_point> time;
  std::weak_ptr<const ExecutorImpl> executor;
};

struct Repetition {
  enum class Kind : std::uint8_t { Once, FixedRate, FixedDelay };

  Kind kind = Kind::Once;
  Duration interval{};
};

/// An executor's scheduled tasks. Each has an Entry, which owns a keep-alive reference to the executor.
///
/// An entry is in one of three states, and in each only one thread may advance or destroy it:
///
///   armed     its timer is pending; the thread that fires or disarms the timer becomes the owner
///   due       its timer has fired, and it is queued as a resumption; the thread that runs that is the owner
///   running   the task is executing; the thread that finishes the execution arms it again, or destroys it
///
/// So a thread that cancels the job or closes the schedule destroys an entry only if it disarms the timer.
/// Otherwise the owner finds out. Cancelling makes the job done, and closing raises `closeLevel_`, before
/// either visits the entry under `lock_`. The owner checks both and arms the timer in one critical section of
/// `lock_`. So either the owner sees the change, or the other thread finds the timer armed.
///
/// `lock_` guards the lists, the counts and the entries' flags. The lock order is a job's lock, then `lock_`,
/// then the timer wheel's or the parent's lock. No user code runs under it.
class Schedule : public IntrusiveListNode {
 public:
  /// If `parent` is not null, closing it closes this schedule too.
  Schedule(ExecutorImpl& executor, Schedule* parent) noexcept : executor_(executor), parent_(parent) {}

  /// Schedules `job`, which must be a SettableCore<void> if it repeats. Throws RejectedExecutionException if
  /// the executor rejects it, and std::invalid_argument if it repeats with an interval that is not above
  /// zero.
  std::shared_ptr<const DueTime> add(const CoreRef& job, Duration delay, Repetition repetition);

  /// The number of scheduled tasks that are not executing now.
  [[nodiscard]] std::size_t getWaitingCount() noexcept;

  // These three close the schedule of an executor that is shut down. An execution that has begun continues.

  void cancelPeriodic() noexcept { close(CloseLevel::Periodic, kDropTask); }
  void cancelNotYetDue() noexcept { close(CloseLevel::NotYetDue, kDropTask); }
  /// Passes `consumer` a Runnable for each task that is not executing. Running or destroying it cancels the
  /// task.
  void withdrawAll(TaskConsumer consumer) noexcept { close(CloseLevel::All, consumer); }

 private:
  class Entry;
  /// Which tasks may no longer start. Each level includes those before it, and the level only rises.
  enum class CloseLevel : std::uint8_t { Open, Periodic, NotYetDue, All };

  void close(CloseLevel level, TaskConsumer consumer) noexcept;

  bool closeNextEntry(TaskConsumer consumer) noexcept;
  bool closeNextChild(TaskConsumer consumer) noexcept;
  /// The highest level among this schedule and its ancestors.
  [[nodiscard]] CloseLevel getEffectiveCloseLevel() const noexcept;
  /// Under the lock. Adds `change`, which is 1 or -1. A schedule is in its parent's `children_` only while it
  /// has members, whose keep-alive references keep its executor alive.
  void updateMemberCount(int change) noexcept;

  ExecutorImpl& executor_;
  Schedule* const parent_;
  SpinLock lock_;
  Atomic<CloseLevel> closeLevel_{CloseLevel::Open};
  IntrusiveList<Entry> entries_;
  IntrusiveList<Schedule> children_;
  std::size_t waitingCount_ = 0;
  std::size_t memberCount_ = 0;  // entries and children
};

}  // namespace coexec::detail
