#pragma once

#include <coexec/task/detail/coroutine_operation.hpp>

#include <initializer_list>
#include <memory>
#include <span>

namespace coexec {
namespace detail {

class SignalRegistration;

/// Reads one signal from its registration's pipe. If it is not committed, the destructor writes it back.
class SignalWait : public CoroutineOperation<SignalWait> {
 public:
  explicit SignalWait(std::span<const int> signals);
  SignalWait(const SignalWait& other) noexcept
      : CoroutineOperation(other), registration_(other.registration_) {}
  SignalWait(SignalWait&& other) noexcept : registration_(std::move(other.registration_)) {}
  ~SignalWait();

  Task<> run(const TaskContext& context);
  [[nodiscard]] bool hasUncommittedResult() const noexcept { return hasSucceeded(); }
  int finish();

 private:
  std::shared_ptr<SignalRegistration> registration_;
  unsigned char receivedSignal_ = 0;
};

}  // namespace detail

namespace io {

/// Waits for one of `signals`.
///
/// They are caught from this call until the waitable is destroyed, which restores their previous handlers. To
/// wait repeatedly without missing a signal, keep the waitable in a variable.
/// @param signals The signal numbers, such as SIGINT.
/// @returns A waitable for the number of the signal that arrived.
/// @throws std::invalid_argument If `signals` is empty, or has a signal that cannot be caught.
/// @throws std::length_error If 64 of these waitables exist already.
/// @throws std::system_error If its pipe cannot be created.
inline Wait<detail::SignalWait> waitForSignal(std::span<const int> signals) {
  return detail::makeWait<detail::SignalWait>(signals);
}

inline Wait<detail::SignalWait> waitForSignal(std::initializer_list<int> signals) {
  return waitForSignal(std::span(signals));
}

}  // namespace io
}  // namespace coexec
