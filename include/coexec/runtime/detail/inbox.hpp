#pragma once

#include <coexec/base/detail/synchronization.hpp>
#include <coexec/runtime/detail/scheduler.hpp>

#include <concepts>

namespace coexec::detail {

/// A locked FIFO through which any thread passes continuations to a scheduler's threads. Pushing never fails.
///
/// A pushed continuation may run immediately, and its scheduler may then be destroyed. A consumer must take
/// the lock to get it, so a producer does whatever needs the scheduler under the lock, and unlocking is its
/// last access.
///
/// `Order` is the memory order of the flag that hasWork() reads. Relaxed suffices if consumers are woken
/// under the lock or through a Parker, which orders the flag. A pool needs seq_cst: see IdleWorkerSet.
template <std::memory_order Order = kRelaxed>
class Inbox {
 public:
  /// Calls `whileLocked` before any consumer can pop `continuation`, and returns its result.
  auto push(Continuation& continuation, std::invocable auto whileLocked) noexcept {
    const std::lock_guard guard(lock_);
    COEXEC_ASSERT(hasWork_.load(kRelaxed) == !queue_.empty());
    if (queue_.empty()) hasWork_.store(true, Order);
    queue_.push(continuation);
    return whileLocked();
  }

  /// For a consumer that parks on `parker`.
  void pushAndUnpark(Continuation& continuation, Parker& parker) noexcept {
    if (push(continuation, [&parker] { return parker.notify(); })) Parker::wakeFutex(&parker);
  }

  /// Returns null if it is empty.
  Continuation* pop() noexcept {
    if (!hasWork()) return nullptr;
    const std::lock_guard guard(lock_);
    Continuation* continuation = queue_.pop();
    // Relaxed, here and in popAll: a stale `true` costs only a failed pop, and the lock orders the next push.
    if (queue_.empty()) hasWork_.store(false, kRelaxed);
    return continuation;
  }

  IntrusiveQueue<Continuation> popAll() noexcept {
    const std::lock_guard guard(lock_);
    hasWork_.store(false, kRelaxed);
    return std::exchange(queue_, {});
  }

  [[nodiscard]] bool hasWork() const noexcept { return hasWork_.load(Order); }

  /// For a consumer whose own wake-up state is read in `whileLocked`.
  [[nodiscard]] SpinLock& getLock() noexcept { return lock_; }

 private:
  Atomic<bool> hasWork_{false};
  SpinLock lock_;
  IntrusiveQueue<Continuation> queue_;
};

}  // namespace coexec::detail
