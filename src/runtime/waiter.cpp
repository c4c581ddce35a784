#include <coexec/runtime/detail/waiter.hpp>

#include "runtime/stop_state.hpp"
#include "runtime/thread_state.hpp"

namespace coexec::detail {

bool Waiter::suspend(Continuation& done, TaskContext& context, WaitSubject subject) {
  COEXEC_ASSERT(!record_.hasValue() && claim_.load(kRelaxed) == Claim::Open);
  record_.emplace([&done] { return WaitRecord(done); });
  WaitRecord& record = record_.value();
  if (thisThread.isBlockingForbidden) requireBlockingAllowed(context);
  WakeList wakeups;
  StopState* stopState = context.getOrCreateStopState();
  if (stopState == nullptr)
    return context.isStoppedOrExpired() ? claim(Claim::Interrupted) : !registerWaiter(wakeups);

  const std::lock_guard guard(stopState->lock);
  if (stopState->isStopped) return claim(Claim::Interrupted);
  record.subject = subject;
  record.waiter = this;
  record.stopState = stopState;
  stopState->listeners.pushBack(record);
  if (registerWaiter(wakeups)) return false;
  stopState->listeners.remove(record);
  record.stopState = nullptr;
  return true;
}

void Waiter::interrupt(WakeList& wakeups) noexcept {
  if (!claim(Claim::Interrupted)) return;
  unregisterWaiter();
  wakeups.add(*this);
}

void WaitRecord::notify(WakeList& wakeups) noexcept {
  COEXEC_ASSERT(waiter != nullptr);
  waiter->interrupt(wakeups);
}

void WaitRecord::acceptVisitor(WaitVisitor& visitor) { visitor.visit(*this); }

void WaitRecord::registerAsUninterruptible() noexcept {
  COEXEC_ASSERT(stopState == nullptr);
  waiter = nullptr;
  stopState = done->context->findUninterruptibleWaits();
  if (stopState == nullptr) return;
  const std::lock_guard guard(stopState->lock);
  stopState->listeners.pushBack(*this);
}

void WaitRecord::removeFromStopState() noexcept { std::exchange(stopState, nullptr)->remove(*this); }

WaitQueue::~WaitQueue() {
  for (Backoff backoff;; backoff.pause()) {
    const std::lock_guard guard(lock_);
    if (waiters_.empty() || !waiters_.front()->isInterrupted()) return;
  }
}

void WaitQueue::add(QueuedWaiter& waiter) noexcept {
  waiter.queue_ = this;
  waiters_.pushBack(waiter);
}

QueuedWaiter* WaitQueue::signalOne(WakeList& wakeups) noexcept {
  QueuedWaiter* waiter = waiters_.front();
  // An interrupted waiter removes itself. Until then it stays linked, which makes ~WaitQueue wait for it.
  while (waiter != nullptr && !waiter->signal(wakeups)) waiter = waiters_.after(*waiter);
  if (waiter != nullptr) waiters_.remove(*waiter);
  return waiter;
}

void QueuedWaiter::unregisterWaiter() noexcept {
  const std::lock_guard guard(queue_->lock_);
  COEXEC_ASSERT(isLinked());
  queue_->waiters_.remove(*this);
}

}  // namespace coexec::detail
