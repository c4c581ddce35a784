#pragma once

#include <coexec/executor/executor.hpp>

namespace coexec {
namespace detail {
class ManualExecutorImpl;
}

/// An executor for tests. It runs tasks only inside runUntilIdle(), advance() and close(), and has a virtual
/// clock. Sleeps, timeouts and scheduled tasks on it follow that clock; a blocking get() uses real time.
///
/// Any thread may submit work, but only one at a time may run it. close() runs the remaining work, and
/// advances the clock as needed.
class ManualExecutor final : public Executor {
 public:
  /// Constructs an executor whose virtual clock starts at the real time.
  /// @param onUnhandledException Receives unhandled exceptions. If it is empty, they go to stderr.
  explicit ManualExecutor(ExceptionHandler onUnhandledException = {});
  /// Cancels tasks that have not started, requests a stop of the others, and runs them until they exit.
  ~ManualExecutor() override;

  /// Runs work on the calling thread until none is ready.
  /// @throws std::logic_error If the caller is one of this executor's tasks.
  void runUntilIdle();
  /// Runs the work that is ready, and then advances the clock, firing each timer at its deadline. That
  /// includes timers which are armed during the call.
  /// @param duration How far to advance the clock.
  /// @throws std::logic_error If the caller is one of this executor's tasks.
  void advance(Duration duration);

  /// The virtual time, which starts at the real time of construction.
  [[nodiscard]] Clock::time_point now() const noexcept;

 private:
  ManualExecutor(std::in_place_t /*tag*/, const std::shared_ptr<detail::ManualExecutorImpl>& impl) noexcept;

  void doExecute(Runnable task) override { execute(std::move(task)); }

  detail::ManualExecutorImpl& manual_;
};

}  // namespace coexec
