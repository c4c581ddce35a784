#pragma once

#include <coexec/compose/event.hpp>
#include <coexec/task/runnable.hpp>

namespace coexec::detail {

class ThreadPoolImpl;

/// The submitters that wait for a pool to have capacity, in FIFO order. It serves submitWhenRoom and
/// RejectionPolicy::block.
///
/// Only the first submitter retries: it sets `hasWaiter_`, tries the pool, and waits for
/// `capacityAvailable_`. A thread that frees capacity does so and then reads `hasWaiter_`. All four steps are
/// sequentially consistent, so either the attempt sees the capacity or that thread sees the flag. The other
/// submitters wait until they are first, or until another thread has queued their tasks for them.
///
/// `lock_` guards the list, each entry's state, and the task of each entry whose state is Open.
class SubmitterWaitQueue {
 public:
  explicit SubmitterWaitQueue(ThreadPoolImpl& pool) noexcept : pool_(pool) {}

  /// Throws RejectedExecutionException after shutdown, and InterruptedException on a stop request.
  Task<> admitWhenCapacityAvailable(Runnable task);

  /// Called after anything that may let the pool accept another task.
  void notify() noexcept {
    if (hasWaiter_.load()) [[unlikely]] {
      WakeList wakeups;
      notify(wakeups);
    }
  }
  void notify(WakeList& wakeups) noexcept;

  /// Queues as many waiting tasks as fit, without waiting for their submitters to wake. A hand-off queue
  /// needs this: its capacity is an idle worker, which would stop being idle in order to resume the
  /// submitter.
  void admitWaitingTasks() noexcept;

 private:
  class Entry;

  bool tryAdmitFirst(Entry& first, bool requestsNotification);

  Atomic<bool> hasWaiter_{false};
  Atomic<std::size_t> waitingCount_{0};  // entries whose state is not Admitted
  ThreadPoolImpl& pool_;
  alignas(kFalseSharingRange) Event capacityAvailable_;
  SpinLock lock_;
  IntrusiveList<Entry> entries_;
};

}  // namespace coexec::detail
