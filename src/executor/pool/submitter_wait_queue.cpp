#include "executor/pool/submitter_wait_queue.hpp"

#include "executor/pool/thread_pool_impl.hpp"

namespace coexec::detail {

/// One waiting submitter. The first entry stays linked until its submitter returns, even once it is admitted,
/// so that only one submitter at a time resets `capacityAvailable_`.
class SubmitterWaitQueue::Entry : public IntrusiveListNode {
 public:
  enum class State : std::uint8_t {
    Open,      // any thread that owns the lock may queue the task
    Reserved,  // only the submitter may, which it does without the lock
    Admitted,  // final
  };

  Entry(SubmitterWaitQueue& queue, Runnable& waitingTask) noexcept : task(waitingTask), queue_(queue) {
    ++queue_.waitingCount_;
    WakeList wakeups;
    const std::lock_guard guard(queue_.lock_);
    if (queue_.entries_.empty()) firstOrAdmitted.set(wakeups);
    queue_.entries_.pushBack(*this);
  }

  ~Entry() {
    WakeList wakeups;
    const std::lock_guard guard(queue_.lock_);
    if (state != State::Admitted) --queue_.waitingCount_;
    const bool wasFirst = isFirst();
    queue_.entries_.remove(*this);
    if (wasFirst && !queue_.entries_.empty()) queue_.entries_.front()->firstOrAdmitted.set(wakeups);
  }

  /// Called by the submitter. Returns false if another thread has admitted the task.
  bool tryTransitionTo(State next) noexcept {
    const std::lock_guard guard(queue_.lock_);
    if (state == State::Admitted) return false;
    COEXEC_ASSERT(next == State::Reserved || state == State::Reserved);
    if (next == State::Admitted) --queue_.waitingCount_;
    state = next;
    return true;
  }

  /// Called by any thread, under the lock. Returns true if the task is now in the pool.
  bool tryAdmitByProxy(WakeList& wakeups) noexcept {
    if (state != State::Open) return state == State::Admitted;
    try {
      const NoCurrentTaskGuard noCurrentTaskGuard;  // or the task could get the calling thread's bindings
      if (queue_.pool_.tryAdmit(task, ThreadPoolImpl::Caller::Proxy) != ThreadPoolImpl::Admission::Accepted)
        return false;
    } catch (...) {
      return false;  // the submitter retries, and gets the exception itself
    }
    state = State::Admitted;
    --queue_.waitingCount_;
    if (!isFirst()) queue_.entries_.remove(*this);
    firstOrAdmitted.set(wakeups);
    return true;
  }

  Runnable& task;
  State state = State::Open;
  Event firstOrAdmitted;

 private:
  [[nodiscard]] bool isFirst() const noexcept { return queue_.entries_.front() == this; }

  SubmitterWaitQueue& queue_;
};

Task<> SubmitterWaitQueue::admitWhenCapacityAvailable(Runnable task) {
  if (getCurrentContext()->stopRequested()) throwInterrupted();
  if (waitingCount_.load() == 0 && pool_.admitUnlessFull(task)) co_return;
  RunnableAccess::captureContext(task);
  const std::shared_ptr<ThreadPoolImpl> pool = pool_.getSharedPointer();
  Entry entry(*this, task);
  try {
    co_await entry.firstOrAdmitted.wait();
    // The first attempt leaves `hasWaiter_` clear, so that if it succeeds no worker pays for a notification.
    while (!tryAdmitFirst(entry, /*requestsNotification=*/false) &&
           !tryAdmitFirst(entry, /*requestsNotification=*/true) && entry.tryTransitionTo(Entry::State::Open))
      co_await capacityAvailable_.wait();
  } catch (...) {
    // If another thread has admitted the task, the submission has succeeded despite the exception.
    if (entry.tryTransitionTo(Entry::State::Reserved)) throw;
  }
}

bool SubmitterWaitQueue::tryAdmitFirst(Entry& first, bool requestsNotification) {
  if (!first.tryTransitionTo(Entry::State::Reserved)) return true;
  if (requestsNotification) {
    capacityAvailable_.reset();
    hasWaiter_.store(true);
  }
  if (!pool_.admitUnlessFull(first.task, ThreadPoolImpl::Caller::FirstWaiter)) return false;
  first.tryTransitionTo(Entry::State::Admitted);
  // Below the core size each task must start a worker, which a proxy cannot do.
  if (!pool_.getWorkerManager().isBelowCore()) admitWaitingTasks();
  return true;
}

void SubmitterWaitQueue::admitWaitingTasks() noexcept {
  if (waitingCount_.load() == 0) return;
  WakeList wakeups;
  {
    const std::lock_guard guard(lock_);
    Entry* first = entries_.front();
    if (first == nullptr) return;
    // Waking the submitter would make an idle worker run it, fail and return here, indefinitely. The next
    // permit that is released notifies instead.
    if (first->state == Entry::State::Open && pool_.getLimiter().isAtLiveTaskLimit()) return;
    // This clears `hasWaiter_`, which only the submitter of a Reserved entry sets. So if the first entry is
    // not Reserved, nothing below wakes a waiter while the lock is held.
    notify(wakeups);
    if (!first->tryAdmitByProxy(wakeups)) return;
    for (Entry* next = nullptr;
         (next = entries_.after(*first)) != nullptr && next->tryAdmitByProxy(wakeups);) {
    }
  }
  wakeups.run();
  pool_.getWorkerManager().addWorkersForBacklog();
}

void SubmitterWaitQueue::notify(WakeList& wakeups) noexcept {
  if (hasWaiter_.load() && hasWaiter_.exchange(false)) capacityAvailable_.set(wakeups);
}

}  // namespace coexec::detail
