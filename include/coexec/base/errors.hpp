#pragma once

#include <concepts>
#include <exception>
#include <stdexcept>
#include <string>

namespace coexec {

/// The future's task threw an exception.
class ExecutionException : public std::runtime_error {
 public:
  /// Wraps a task's exception.
  /// @param cause The exception. If it is itself an ExecutionException, its own cause is used.
  explicit ExecutionException(const std::exception_ptr& cause);

  /// Returns the exception that the task threw.
  [[nodiscard]] std::exception_ptr cause() const noexcept { return cause_; }
  /// Rethrows the exception that the task threw, so that it can be caught by its own type.
  [[noreturn]] void rethrowCause() const { std::rethrow_exception(cause_); }

 private:
  std::exception_ptr cause_;
};

/// The future was cancelled, or its task was discarded without running.
class CancellationException : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  /// Uses the default message.
  CancellationException() : runtime_error("the task was cancelled, or discarded before it ran") {}
};

/// The timeout of a wait expired.
class TimeoutException : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  /// Uses the default message.
  TimeoutException() : runtime_error("the wait timed out") {}
};

/// The cause of a task's failure when it was queued for longer than its pool's maxQueueTime, and never ran.
class QueueTimeoutException : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The waiting task itself has a stop request.
class InterruptedException : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  /// Uses the default message, which names shield() as the remedy.
  InterruptedException()
      : runtime_error("the task has a stop request; to wait during clean-up, use shield()") {}
};

/// The executor rejected a task, because it is full or shut down.
class RejectedExecutionException : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The wait could never end: a task waits for itself, for a task beneath it on the same stack, or for its own
/// executor to terminate. Other cycles are not detected.
class DeadlockException : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

namespace detail {

/// Unwraps an ExecutionException, so that a chain of futures reports the original exception.
std::exception_ptr getRootCause(const std::exception_ptr& exception) noexcept;
std::string describeException(const std::exception_ptr& exception);
bool isInterruption(const std::exception_ptr& exception) noexcept;

/// Calls `function`, and returns the exception that it throws, or null.
[[gnu::always_inline]] inline std::exception_ptr captureException(std::invocable auto&& function) noexcept {
  try {
    function();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

[[noreturn]] void rethrowAndClear(std::exception_ptr& exception);
[[noreturn]] void throwLogicError(const char* message);
[[noreturn]] void throwInterrupted();

}  // namespace detail
}  // namespace coexec
