#include <coexec/compose/sleep.hpp>

namespace coexec::detail {

bool Sleep::start(Continuation& done, TaskContext& context) {
  if (interruptIfStopped(context)) return true;
  const Clock::time_point now = getServices(context).now();
  const Clock::time_point expiry = getDeadline().resolve(now);
  if (expiry <= now) return true;
  setDeadline(Deadline(TimePoint(expiry)));
  static_cast<void>(getServices(context).getTimerQueue());  // may throw, which registerWaiter must not
  static constexpr WaitSubject::Kind kKind{"a sleep to end"};
  return suspend(done, context, {&kKind, nullptr});
}

bool Sleep::registerWaiter(WakeList& /*wakeups*/) noexcept {
  getScheduler().getServices().getTimerQueue().arm(*this, getDeadline().resolve({}));
  return true;
}

bool Yield::start(Continuation& done, TaskContext& context) noexcept {
  context_ = &context;
  if (context.isStoppedOrExpired()) return true;
  done.context->getScheduler().resumeLast(done);
  return false;
}

}  // namespace coexec::detail
