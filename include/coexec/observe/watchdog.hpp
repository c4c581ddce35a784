#pragma once

#include <coexec/base/time.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace coexec {

class ThreadPoolExecutor;

namespace detail {
class WatchdogThread;
}

/// A problem that a Watchdog has detected.
struct Alarm {
  /// Which limit was exceeded.
  enum class Kind : std::uint8_t {
    /// A task has occupied one worker for longer than `longTask`.
    LongTask,
    /// The queue has been nearly full, or maxLiveTasks nearly reached, for longer than `fullQueue`.
    FullQueue,
  };

  /// Which limit was exceeded.
  Kind kind;
  /// A lower bound on how long the condition has lasted.
  std::chrono::nanoseconds lasted;
  /// One line that names the pool, and the worker and task or the queue's size.
  std::string message;
};

/// A Watchdog's options, meant for designated initializers. Duration::forever() disables a check.
struct WatchdogOptions {
  /// How long a task may occupy a worker, blocked or not. A suspended coroutine occupies none.
  Duration longTask = std::chrono::seconds(10);

  /// How long the queue may stay nearly full.
  Duration fullQueue = std::chrono::seconds(10);

  /// The fraction of its capacity from which a queue is nearly full: above 0, and at most 1.
  double nearlyFull = 0.9;

  /// Called on the watchdog's thread, once for each long run and once for each period with a full queue. By
  /// default, one line is written to stderr. An exception that it throws goes to the pool's
  /// onUnhandledException.
  std::function<void(const Alarm&)> onAlarm{};
};

/// Monitors a pool until it is destroyed or the pool terminates. It has its own thread, which checks four
/// times within the shorter limit, and adds no work to the pool's workers.
class Watchdog {
 public:
  /// The options.
  using Options = WatchdogOptions;

  /// Starts the watchdog's thread.
  /// @param pool The pool to monitor.
  /// @param options The limits and the alarm handler.
  /// @throws std::invalid_argument If `longTask` or `fullQueue` is not positive, or `nearlyFull` is out of
  ///   range.
  /// @throws std::system_error If the thread cannot start.
  /// @throws RejectedExecutionException If `pool` was inherited through a fork.
  explicit Watchdog(ThreadPoolExecutor& pool, Options options = {});
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  /// Stops the thread. Waits for a call of onAlarm that is in progress, unless onAlarm is the caller.
  ~Watchdog();

 private:
  std::shared_ptr<detail::WatchdogThread> state_;
};

}  // namespace coexec
