#include <coexec/compose/event.hpp>
#include <coexec/compose/semaphore.hpp>

namespace coexec {

void Event::set(detail::WakeList& wakeups) noexcept {
  const std::lock_guard guard(lock_);
  isSet_.store(true);
  waiters_.signalAll(wakeups);
}

bool detail::EventWait::registerWaiter(WakeList& /*wakeups*/) noexcept {
  const std::lock_guard guard(event_.lock_);
  if (event_.isSet()) return false;
  event_.waiters_.add(*this);
  return true;
}

bool Semaphore::Acquire::registerWaiter(detail::WakeList& /*wakeups*/) noexcept {
  const std::lock_guard guard(semaphore_.lock_);
  while (!semaphore_.tryDecrement()) {
    std::int64_t expected = 0;
    if (semaphore_.availableCount_.compare_exchange_strong(expected, kContended) || expected == kContended) {
      semaphore_.waiters_.add(*this);
      return true;
    }
  }
  grantPermit();
  return false;
}

void Semaphore::releaseToWaiter() noexcept {
  detail::WakeList wakeups;
  const std::lock_guard guard(lock_);
  if (tryIncrement()) return;
  COEXEC_ASSERT(availableCount_.load(detail::kRelaxed) == kContended);
  detail::QueuedWaiter* waiter = waiters_.signalOne(wakeups);
  if (waiter == nullptr) {
    availableCount_.store(1);
    return;
  }
  detail::downcast<Acquire>(*waiter).grantPermit();
  if (waiters_.empty()) availableCount_.store(0);
}

}  // namespace coexec
