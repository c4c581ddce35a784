#pragma once

#include <coexec/base/detail/atomic.hpp>
#include <coexec/runtime/detail/timer.hpp>

#include <exception>
#include <memory>

namespace coexec {
class Executor;
enum class FutureState : std::uint8_t;
}  // namespace coexec

namespace coexec::detail {

class StopState;
class UnhandledExceptionReporter;

/// Identifies an executor to its tasks.
struct ExecutorIdentity {
  /// Null once the Executor object is destroyed, which its tasks may outlive.
  Atomic<Executor*> executor;
  const std::shared_ptr<UnhandledExceptionReporter> reporter;
};

/// A clock that only its owner advances, and the timers that follow it.
class VirtualClock : public TimerQueue {
 public:
  Atomic<Clock::time_point> time{Clock::now()};

 protected:
  ~VirtualClock() = default;
};

/// Receives the events that a pool's counters and its afterExecute hook need from the layers beneath it.
class TaskStatistics {
 public:
  /// The running resumption starts a scheduled task. Called on a worker.
  virtual void recordTaskStart() noexcept = 0;
  /// The running task threw `exception`. Called on a worker.
  virtual void recordException(const std::exception_ptr& exception) noexcept = 0;
  /// A task is about to end as Failed or Cancelled. Called on any thread.
  virtual void recordUnsuccessfulOutcome(FutureState outcome) noexcept = 0;

 protected:
  ~TaskStatistics() = default;
};

/// What a task gets from its executor apart from scheduling. Each pointer may be null, and each target
/// outlives the tasks that use it.
struct ExecutorServices {
  [[nodiscard]] Executor* getExecutor() const noexcept {
    return identity != nullptr ? identity->executor.load() : nullptr;
  }
  /// Null means stderr.
  [[nodiscard]] std::shared_ptr<UnhandledExceptionReporter> getReporter() const noexcept {
    return identity != nullptr ? identity->reporter : nullptr;
  }
  [[nodiscard]] Clock::time_point now() const noexcept {
    return virtualClock != nullptr ? virtualClock->time.load() : Clock::now();
  }
  /// The timers on the clock of now(). Throws std::system_error if the timer thread cannot be started.
  [[nodiscard]] TimerQueue& getTimerQueue() const;

  const ExecutorIdentity* identity = nullptr;
  /// Null means the real clock.
  VirtualClock* virtualClock = nullptr;
  TaskStatistics* statistics = nullptr;
  /// Where waits that no stop request can end are listed, so that a dump finds them.
  StopState* uninterruptibleWaits = nullptr;
};

}  // namespace coexec::detail
