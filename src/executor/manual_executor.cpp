#include <coexec/executor/manual_executor.hpp>

#include "executor/ref_counted_executor_impl.hpp"
#include "runtime/timer_wheel.hpp"

namespace coexec {
namespace detail {

/// Any thread may queue work. The one thread that is inside advance() or close() runs it and advances the
/// clock.
class ManualExecutorImpl final : public RefCountedExecutorImpl, VirtualClock {
 public:
  ManualExecutorImpl(Executor& executor, ExceptionHandler handler)
      : RefCountedExecutorImpl(executor, "manual executor", std::move(handler)) {
    services_.virtualClock = this;
  }

  void admitRunnable(Runnable&& task) override {
    resume(*new QueuedTask(getRootContext(), KeepAlive::acquire(*this), std::move(task)));
  }

  void resume(Continuation& continuation) noexcept override { inbox_.pushAndUnpark(continuation, parker_); }

  // A thread in blockUntilSet is parked on `parker_` and not on the event, so it has to be woken here.
  void releaseKeepAlive() noexcept override {
    const std::shared_ptr<ExecutorImpl> self = shared_from_this();
    RefCountedExecutorImpl::releaseKeepAlive();
    parker_.unpark();
  }

  void advance(Duration duration) {
    if (CurrentTaskGuard::isOnStack(getRootContext()))
      throwLogicError("a ManualExecutor cannot be run from one of its own tasks");
    const Clock::time_point target = duration.after(time);
    for (Clock::time_point next = runReadyWork(); next <= target && next != kNever; next = runReadyWork())
      time = next;
    // No later timer could expire once the clock had reached kNever.
    if (target != kNever) time = target;
  }

  // No other thread runs the work that sets `event`, so this one does, and advances the clock as needed.
  void blockUntilSet(Event& event) noexcept override {
    while (!event.isSet()) {
      const Clock::time_point next = runReadyWork();
      if (event.isSet()) return;
      if (next != kNever) {
        time = next;
      } else {
        parker_.parkUntil(kNever);
      }
    }
  }

 private:
  void arm(Timer& timer, Clock::time_point deadline) noexcept override { wheel_.add(timer, deadline); }

  /// Runs continuations and expired timers until none is left. Returns a lower bound on the next timer's
  /// deadline.
  Clock::time_point runReadyWork() noexcept {
    for (;;) {
      while (Continuation* continuation = inbox_.pop()) runContinuation(*continuation);
      WakeList wakeups;
      const Clock::time_point next = wheel_.fireExpired(time, wakeups).next;
      if (wakeups.empty()) return next;
    }
  }

  TimerWheel wheel_{0};
  Inbox<> inbox_;
  Parker parker_;
};

}  // namespace detail

using detail::ManualExecutorImpl;

ManualExecutor::ManualExecutor(ExceptionHandler onUnhandledException)
    : ManualExecutor(std::in_place,
                     ManualExecutorImpl::create<ManualExecutorImpl>(*this, std::move(onUnhandledException))) {
}

ManualExecutor::ManualExecutor(std::in_place_t /*tag*/,
                               const std::shared_ptr<ManualExecutorImpl>& impl) noexcept
    : Executor(impl), manual_(*impl) {}

ManualExecutor::~ManualExecutor() {
  manual_.shutdownNow(detail::kDropTask);
  close();
}

void ManualExecutor::runUntilIdle() { advance({}); }
void ManualExecutor::advance(Duration duration) { manual_.advance(duration); }
Clock::time_point ManualExecutor::now() const noexcept { return manual_.getServices().now(); }

}  // namespace coexec
