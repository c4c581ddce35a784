#pragma once

#include <coexec/base/detail/atomic.hpp>

#include <exception>
#include <functional>
#include <string>

namespace coexec::detail {

/// Passes an executor's unhandled exceptions to its handler. Failed futures share ownership of it, since they
/// may outlive the executor.
class UnhandledExceptionReporter {
 public:
  using Handler = std::function<void(std::exception_ptr)>;

  UnhandledExceptionReporter(std::string name, Handler handler)
      : name_(std::move(name)), handler_(std::move(handler)) {}

  /// Calls the handler of `reporter`. Writes to stderr instead if `reporter` is null or retired, or its
  /// handler is absent or throws.
  static void report(UnhandledExceptionReporter* reporter, const std::exception_ptr& exception) noexcept;

  /// Writes `prefix` and `exception` to stderr. `reporter`, which may be null, supplies the executor's name.
  static void print(const UnhandledExceptionReporter* reporter, const char* prefix,
                    const std::exception_ptr& exception) noexcept;

  /// Sends later exceptions to stderr, and waits for other threads to return from the handler.
  void retire() noexcept;

  [[nodiscard]] const std::string& getName() const noexcept { return name_; }

 private:
  bool callHandler(const std::exception_ptr& exception) noexcept;

  const std::string name_;
  const Handler handler_;
  Atomic<bool> isRetired_{false};
  Atomic<int> activeCallCount_{0};
};

}  // namespace coexec::detail
