#pragma once

#include <coexec/runtime/waitable.hpp>
#include <coexec/task/detail/future_wait.hpp>

namespace coexec {
namespace detail {

/// Calls a user's callback when a future is done, and then deletes itself.
class DoneCallback : public Listener, public Wakeup, public AlignedPoolAllocated {
 public:
  virtual ~DoneCallback() = default;
  /// Transfers ownership of this object to `core`. If `core` is done, calls the callback immediately.
  void attachTo(FutureCore& core) noexcept;

 private:
  virtual void invokeCallback() = 0;
  void notify(WakeList& wakeups) noexcept final { wakeups.addLast(*this); }
  void wake(WakeList& wakeups) noexcept final;

  ContextSnapshot snapshot_ = ContextSnapshot::capture();
};

template <typename Callback>
void callWhenDone(FutureCore& core, Callback&& callback) {
  struct TypedCallback final : DoneCallback {
    explicit TypedCallback(Callback&& source) : stored(std::forward<Callback>(source)) {}
    void invokeCallback() override { stored(); }
    std::decay_t<Callback> stored;
  };
  (new TypedCallback(std::forward<Callback>(callback)))->attachTo(core);
}

/// The members of a future that do not depend on the type of its value.
class FutureHandle {
 public:
  /// Tests whether it refers to a task. If it does not, the other member functions throw std::logic_error.
  /// @returns False if it was default-constructed or moved from, or if its value was moved out.
  [[nodiscard]] bool valid() const noexcept { return core_.get() != nullptr; }

  /// Cancels the future. A task that has not started will never run, and one that is running continues.
  /// @param mayInterruptIfRunning Whether a running task receives a stop request.
  /// @returns False if the future was already done.
  bool cancel(bool mayInterruptIfRunning = true) const {
    return copyReference()->cancel(mayInterruptIfRunning);
  }

  /// Reads the state without waiting.
  /// @returns The outcome, or FutureState::Running if there is none yet, even while the task is still queued.
  [[nodiscard]] FutureState state() const { return getCore().getState(); }
  /// Tests whether it has an outcome. A cancelled task may still be running.
  /// @returns True if it has succeeded, failed or been cancelled.
  [[nodiscard]] bool isDone() const { return state() != FutureState::Running; }
  /// Tests whether it was cancelled.
  /// @returns True if it was cancelled before it finished, or if its task was destroyed without being run.
  [[nodiscard]] bool isCancelled() const { return state() == FutureState::Cancelled; }

  /// Waits until the future is done.
  /// @returns A waitable without a value, which does not throw if the task failed or was cancelled.
  Wait<FutureWait> whenDone() const {
    return makeWait<FutureWait>(copyReference(), FutureCore::CompletionStage::Done);
  }
  /// Waits until the future is done, the task has returned, and the task's captures have been destroyed.
  /// @returns A waitable without a value, which does not throw if the task failed or was cancelled.
  Wait<FutureWait> whenExited() const {
    return makeWait<FutureWait>(copyReference(), FutureCore::CompletionStage::Exited);
  }

  /// Calls `callback` once, for any outcome, on the thread that completes the future. If the future is
  /// already done, the calling thread calls it immediately. Waiters are woken first, so the callback may
  /// still be running after get() has returned.
  /// @param callback A callable without parameters. An exception from it is reported as unhandled.
  template <std::invocable Callback>
  void onDone(Callback&& callback) const {
    callWhenDone(getCore(), std::forward<Callback>(callback));
  }
  COEXEC_REFUSE(void onDone(AnyArgument) const, "the callback of onDone takes no parameters");

  /// Compares two futures.
  /// @returns True if both refer to the same task, or both are empty.
  friend bool operator==(const FutureHandle& left, const FutureHandle& right) noexcept {
    return left.core_.get() == right.core_.get();
  }

 protected:
  FutureHandle() noexcept = default;
  explicit FutureHandle(CoreRef core) noexcept : core_(std::move(core)) {}

  [[nodiscard]] FutureCore& getCore() const {
    if (!valid()) throwLogicError("this future is empty: it was moved from, or its value was already taken");
    return *core_;
  }
  [[nodiscard]] CoreRef copyReference() const { return CoreRef::retainFrom(getCore()); }
  CoreRef takeReference() {
    static_cast<void>(getCore());
    return std::move(core_);
  }

  /// Returns the core. Throws std::logic_error, naming `memberName`, unless its state is `expected`.
  FutureCore& requireState(FutureState expected, const char* memberName) const;

 private:
  CoreRef core_;
};

}  // namespace detail

/// A copyable future without access to the value, for cancelling a task or waiting for it to end.
class TaskHandle : public detail::FutureHandle {
 public:
  TaskHandle() noexcept = default;
  explicit TaskHandle(detail::CoreRef core) noexcept : FutureHandle(std::move(core)) {}
};

}  // namespace coexec
