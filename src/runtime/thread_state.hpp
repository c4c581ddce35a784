#pragma once

#include <coexec/runtime/detail/blocking_wait_scheduler.hpp>

#include <concepts>

#include "base/adaptive_spin.hpp"

namespace coexec::detail {

/// A pool's worker, as a blocking wait on its thread sees it.
class WorkerThread {
 public:
  /// The context that shutdownNow stops.
  virtual TaskContext& getRootContext() noexcept = 0;
  /// Runs `awaited` to completion, if it is still queued in this worker's pool.
  virtual void runAwaited(FutureCore& awaited) noexcept = 0;
  /// Pushes `continuation` to the worker's deque, where idle workers can steal it. Returns false if it is
  /// full.
  virtual bool tryPushLocal(Continuation& continuation) noexcept = 0;
  /// Parks until notified, and meanwhile checks whether the whole pool has stalled.
  virtual void parkBlocked(Parker& parker) noexcept = 0;

 protected:
  ~WorkerThread() = default;
};

/// The per-thread state that only the library's sources use. Inline code uses ThreadContext.
struct ThreadState {
  WorkerThread* worker = nullptr;
  AdaptiveSpin spin;
  unsigned unawaitedTaskCount = 0;   // an estimate of the tasks that it has submitted but not waited for
  bool isBlockingForbidden = false;  // on an I/O thread, and while firing timers

  // See resumeOnBoundedStack.
  bool isFlushing = false;
  unsigned resumptionDepth = 0;
  IntrusiveQueue<Continuation> deferred;
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState thisThread;

void flushDeferredResumptions() noexcept;

/// Calls `deliver`, which may run `continuation` inline. Beyond a small nesting depth, defers the resumption
/// instead, until the stack has unwound.
void resumeOnBoundedStack(Continuation& continuation, std::invocable auto deliver) noexcept {
  constexpr unsigned kMaxResumptionDepth = 8;
  if (thisThread.resumptionDepth >= kMaxResumptionDepth) {
    thisThread.deferred.push(continuation);
    return;
  }
  ++thisThread.resumptionDepth;
  deliver();
  COEXEC_ASSERT(thisThread.resumptionDepth > 0);
  --thisThread.resumptionDepth;
  if (!thisThread.isFlushing) flushDeferredResumptions();
}

/// Runs `continuation` on the fallback thread, which serves coroutines that have no executor. If that thread
/// cannot be started, runs it on the calling thread.
void runOnFallbackThread(Continuation& continuation) noexcept;

/// Makes the fallback thread pass `continuation` to its scheduler. Returns false if that thread cannot be
/// started.
bool resumeFromFallbackThread(Continuation& continuation) noexcept;

/// Calls `start` with a parent context for independent tasks, and returns when all that it started have
/// ended. Their executor is that of `owner`, or else the caller's.
void runOnCurrentThread(Scheduler* owner, std::invocable<TaskContext&> auto start) {
  if (owner == nullptr && threadContext.running != nullptr) owner = &threadContext.running->getScheduler();
  // The tasks do not inherit the caller's stop request, only that of the worker's pool.
  BlockingWaitScheduler scheduler(
      thisThread.worker != nullptr ? &thisThread.worker->getRootContext() : nullptr, owner);
  const CurrentTaskGuard currentTaskGuard(scheduler.getContext());
  start(scheduler.getContext());
  scheduler.runUntilFinished();
}

}  // namespace coexec::detail
