#pragma once

#include <coexec/base/errors.hpp>
#include <coexec/runtime/detail/operation.hpp>

namespace coexec::detail {

/// A context that gets a stop request when its deadline expires.
class TimeoutContext final : Timer {
 public:
  explicit TimeoutContext(Deadline deadline) noexcept { setDeadline(deadline); }
  TimeoutContext(const TimeoutContext&) noexcept = default;
  TimeoutContext& operator=(const TimeoutContext&) = delete;
  ~TimeoutContext() { disarm(); }

  /// Arms the timer. Returns the context in which to start the operation.
  TaskContext& begin(TaskContext& parent);

  /// For a handler of InterruptedException: throws TimeoutException if this timeout was the cause.
  void throwIfExpired() const;

 private:
  void notify(WakeList& wakeups) noexcept override { context_.requestStop(wakeups); }

  TaskContext context_;
};

template <Operation Inner>
class TimeoutOperation {
 public:
  static constexpr bool kIsLeaf = Leaf<Inner>;
  static constexpr bool kIsGroup = Group<Inner>;

  TimeoutOperation(Inner&& inner, Deadline deadline) : timeout_(deadline), inner_(std::move(inner)) {
    if constexpr (requires { inner_.skipExitWait(); }) inner_.skipExitWait();
  }

  [[nodiscard]] bool isReady() const noexcept { return isOperationReady(inner_); }
  [[nodiscard]] bool hasUncommittedResult() const noexcept { return needsCommit(inner_); }

  bool start(Continuation& done, TaskContext& context) {
    return translateInterruption([&] { return inner_.start(done, timeout_.begin(context)); });
  }
  ResultOf<Inner> finish() {
    return translateInterruption([this]() -> ResultOf<Inner> { return inner_.finish(); });
  }

 private:
  decltype(auto) translateInterruption(std::invocable auto step) {
    try {
      return step();
    } catch (const InterruptedException&) {
      timeout_.throwIfExpired();
      throw;
    }
  }

  TimeoutContext timeout_;  // first, since inner_ listens to it
  Inner inner_;
};

}  // namespace coexec::detail
