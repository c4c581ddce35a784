#pragma once

#include <coexec/runtime/detail/waiter.hpp>
#include <coexec/task/detail/future_core.hpp>

#include <span>
#include <vector>

namespace coexec::detail {

/// Cancels `jobs` with interruption, in reverse order. Jobs start in forward order, so a worker whose job is
/// interrupted finds the later jobs already cancelled.
void cancelAll(std::span<const CoreRef> jobs, WakeList& wakeups) noexcept;

/// The operation that waits until a future reaches a CompletionStage. It implements whenDone and whenExited,
/// and is the base of the operations that return the value.
///
/// start() first tries to run the job inline or to spin. Only then does it construct a Suspension, which is
/// both a Waiter and one of the future's listeners. The future's notification and a stop request compete for
/// the Waiter's claim, and only the winner schedules Suspension::wake:
///
///   - If the future wins, wake() resumes the waiting task.
///   - If the stop request wins, the listener is removed, and wake() cancels the owned and dependent jobs.
///     A wait that does not own the future, or only needs CompletionStage::Done, then resumes the task.
///   - Otherwise a second, uninterruptible phase follows, because the cancelled task may still be using
///     the waiter's local variables. The Suspension listens again, and notify() now bypasses the claim.
///
/// The flags in Suspension need no atomics, because one thread at a time acts for the wait. notify() reads
/// `isAwaitingExit_` under the future's lock, and it is written only while the listener is not registered.
class FutureWait {
 public:
  using CompletionStage = FutureCore::CompletionStage;

  static constexpr bool kIsLeaf = true;

  /// Does not own the future. The caller keeps `core` alive.
  FutureWait(FutureCore& core, CompletionStage stage) noexcept : core_(&core), stage_(stage) {}
  /// Does not own the future, but keeps `core` alive.
  FutureWait(CoreRef core, CompletionStage stage) noexcept
      : core_(core.get()), reference_(std::move(core)), stage_(stage) {}
  /// Owns the future: if the wait is interrupted, it cancels the task and waits for it to exit.
  explicit FutureWait(CoreRef core) noexcept : FutureWait(std::move(core), CompletionStage::Exited) {
    isOwner_ = true;
  }

  /// Makes an interrupted wait cancel `jobs` too. The thread that requests the stop cancels them, so no idle
  /// worker is needed. `jobs` must outlive the wait.
  void setDependentJobs(const std::vector<CoreRef>& jobs) noexcept {
    COEXEC_ASSERT(!suspension_.hasValue());
    dependentJobs_ = &jobs;
  }

  /// Makes a wait that owns the future end as soon as the future is done, even if the task has not exited.
  void skipExitWait() noexcept {
    if (isOwner_) stage_ = CompletionStage::Done;
  }

  [[nodiscard]] bool isReady() const noexcept { return core_->hasReached(stage_); }

  bool start(Continuation& done, TaskContext& context) {
    if (!isReady() && !context.hasAny(TaskContext::kTimed | TaskContext::kConcurrent) &&
        !context.isStoppedOrExpired()) {
      context.getScheduler().tryRunInline(*core_, isOwner_);
    }
    return isReady() || startSlowPath(done, context);
  }

  void finish() {
    if (suspension_.hasValue()) suspension_.value().finish();
  }

 protected:
  [[nodiscard]] FutureCore& getCore() const noexcept { return *core_; }

 private:
  /// The state that is needed only if the wait has to suspend.
  class Suspension final : public Waiter, Listener {
   public:
    explicit Suspension(const FutureWait& wait) noexcept : wait_(wait) {}
    ~Suspension() { candidate_.withdraw(); }

    bool start(Continuation& done, TaskContext& context);
    void finish();

   private:
    bool registerWaiter(WakeList& /*wakeups*/) noexcept override {
      return wait_.core_->addListener(*this, wait_.stage_);
    }
    void unregisterWaiter() noexcept override { wait_.core_->removeListener(*this, wait_.stage_); }
    void notify(WakeList& wakeups) noexcept override;
    void wake(WakeList& wakeups) noexcept override;

    void cancelOwnedJobs(WakeList& wakeups) noexcept;
    bool tryAwaitExit() noexcept;

    bool hasCancelled_ = false;
    bool isAwaitingExit_ = false;
    bool isOutOfMemory_ = false;
    const FutureWait& wait_;
    InlineCandidate candidate_;
  };

  /// Lets a wait that has not started be copied or moved. The copy is empty.
  struct OptionalSuspension : OptionalStorage<Suspension> {
    OptionalSuspension() noexcept = default;
    OptionalSuspension(const OptionalSuspension& /*other*/) noexcept {}
  };

  bool startSlowPath(Continuation& done, TaskContext& context);
  void throwIfDeadlocked(const TaskContext& context) const;

  FutureCore* core_;
  CoreRef reference_;  // null if the caller keeps core_ alive
  const std::vector<CoreRef>* dependentJobs_ = nullptr;
  CompletionStage stage_;
  bool isOwner_ = false;
  // Declared last so that it is destroyed first: until then, a dump may read the future through it.
  [[no_unique_address]] OptionalSuspension suspension_;
};

/// Returns a future's value as `Result`, which is a reference or a copy.
template <typename T, typename Result>
class ReadValue final : public FutureWait {
 public:
  using FutureWait::FutureWait;

  Result finish() {
    FutureWait::finish();
    getCore().requireSuccess();
    return downcast<ValueCore<T>>(getCore()).value();
  }
};

/// Moves the value out of a future that it owns.
template <typename T>
class TakeValue final : public FutureWait {
 public:
  explicit TakeValue(CoreRef core) noexcept : FutureWait(std::move(core)) {}
  TakeValue(TakeValue&&) noexcept = default;
  ~TakeValue() {
    // The wait was started but not finished, so another operation won a whenAny, which ignores this
    // exception.
    if (isAwaitingFinish_ && getCore().getState() == FutureState::Failed) getCore().markExceptionHandled();
  }

  bool start(Continuation& done, TaskContext& context) {
    isAwaitingFinish_ = true;
    return FutureWait::start(done, context);
  }

  T finish() {
    isAwaitingFinish_ = false;
    FutureWait::finish();
    getCore().requireSuccess();
    return downcast<ValueCore<T>>(getCore()).takeValue();
  }

 private:
  bool isAwaitingFinish_ = false;
};

}  // namespace coexec::detail
