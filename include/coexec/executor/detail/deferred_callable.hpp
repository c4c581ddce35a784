#pragma once

#include <coexec/base/detail/assert.hpp>
#include <coexec/base/detail/manual_lifetime.hpp>
#include <coexec/base/detail/synchronization.hpp>
#include <coexec/base/errors.hpp>

namespace coexec::detail {

/// A job's callable that is constructed just after the job has been accepted, so that trySubmit does not move
/// from work that it then fails to submit.
///
///   Pending -> Filled   emplace(): the job was accepted
///           -> Empty    leaveEmpty(): it was not accepted, or constructing the callable threw
///
/// Only the submitter changes the state, exactly once, and only it accesses `body_` until then. The store of
/// the state publishes `body_`. A worker may call this object before that, and another thread may destroy it
/// by cancelling the job, so both spin while the state is Pending. That also keeps the object alive for the
/// submitter. The submitter itself must not run or destroy the job until it has changed the state.
template <typename Body>
class DeferredCallable {
 public:
  DeferredCallable() noexcept = default;
  ~DeferredCallable() {
    if (waitForBody()) body_.destroy();
  }

  void emplace(std::invocable auto&& make) {
    COEXEC_ASSERT(state_.load(kRelaxed) == State::Pending);
    body_.emplace(make);
    state_.store(State::Filled);
  }
  void leaveEmpty() noexcept { state_.store(State::Empty); }

  std::invoke_result_t<Body&> operator()() {
    if (!waitForBody()) throw CancellationException();
    return body_.value()();
  }

 private:
  enum class State : std::uint8_t { Pending, Filled, Empty };

  /// Returns true if there is a callable.
  [[nodiscard]] bool waitForBody() const noexcept {
    for (Backoff backoff; state_.load() == State::Pending;) backoff.pause();
    return state_.load() == State::Filled;
  }

  ManualLifetime<Body> body_;
  Atomic<State> state_{State::Pending};
};

}  // namespace coexec::detail
