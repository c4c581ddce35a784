#pragma once

#include <coexec/queue/detail/stealing_deque.hpp>
#include <coexec/runtime/detail/thread_context.hpp>

namespace coexec::detail {

/// The deque in which one worker offers its running task's children for stealing. Only that worker forks and
/// reclaims.
class ForkQueue {
 public:
  /// Returns false if the deque is full, in which case the caller must run `child` itself.
  [[gnu::always_inline]] bool fork(Continuation& child) noexcept {
    COEXEC_ASSERT(threadContext.forkQueue == this);
    if (!forks_.push(child)) return false;
    // A thread that needs to be notified clears the flag, fences this thread, and then looks for forks. So it
    // either sees this fork or is notified of it: see Worker::notifyFork.
    if (!isNotificationSuppressed_.load()) [[unlikely]]
      notifyFork();
    return true;
  }

  /// Pops `child` and returns true if it is the most recent fork and has not been stolen.
  [[gnu::always_inline]] bool reclaim(const Continuation& child) noexcept {
    COEXEC_ASSERT(threadContext.forkQueue == this);
    return forks_.popIfNewest(child);
  }

 protected:
  ForkQueue() noexcept : forks_(enableHeavyFence()) {}
  ~ForkQueue() = default;

  /// Wakes an idle worker if there is one, and otherwise sets `isNotificationSuppressed_`.
  virtual void notifyFork() noexcept = 0;

  Atomic<bool> isNotificationSuppressed_{false};
  StealingDeque<Continuation> forks_;
};

}  // namespace coexec::detail
