#include <coexec/compose/detail/scope_core.hpp>

#include <coexec/runtime/detail/operation.hpp>
#include <coexec/task/detail/future_wait.hpp>

#include "compose/child_start_task.hpp"
#include "runtime/thread_state.hpp"

namespace coexec::detail {

/// The parent context of one spawned job. It owns a reference to the scope, and deletes itself once the job
/// has exited and the job's coroutine, if any, has ended.
struct ScopeCore::Child final : ScopeContext, Spawner, Listener, Wakeup, PoolAllocated {
  Child(ScopeCore& owner, CoreRef spawned) noexcept
      : ScopeContext(owner.selectChildScheduler(), &owner.childrenContext_,
                     (owner.childrenContext_.getTraits() & ~kHasSnapshot) | kPassive | kScope),
        scope(owner),
        job(std::move(spawned)) {}

  // Records the exception before any waiter on the job's future is resumed.
  void notify(WakeList& wakeups) noexcept override {
    mustReportException = scope.handleChildOutcome(*job, wakeups);
    wakeups.addLast(*this);
  }

  void wake(WakeList& /*wakeups*/) noexcept override {
    if (mustReportException) reportUnhandled(*this, job->readException());
    onCoroutineEnded();
  }

  [[nodiscard]] bool canRunInline(const TaskContext& waiter) const noexcept override {
    // A scope under get() has no executor, only the thread that is now blocking again. So the waiter must be
    // within the scope's body, and on that thread.
    if (getScheduler().blocksThread()) {
      const TaskContext* ancestor = &waiter;
      while (ancestor != nullptr && ancestor != &scope.bodyContext_ &&
             ancestor->getScheduler().blocksThread())
        ancestor = ancestor->getParent();
      return ancestor == &scope.bodyContext_;
    }
    return getServices(waiter).getExecutor() == getServices(*this).getExecutor() &&
           !thisThread.isBlockingForbidden;
  }

  void runInline(const TaskContext& waiter) noexcept override {
    BlockingWaitScheduler blockingWait(nullptr, &waiter.getScheduler());
    setScheduler(blockingWait);
    FutureWait exitWait(job, FutureCore::CompletionStage::Exited);
    CoreRef(job).releaseOwnership()->run(*this);  // may delete this object
    blockingWait.runOperation(exitWait, blockingWait.getContext());
  }

  // `pendingCount` is not atomic: only the thread that has claimed the job, or that continues its coroutine,
  // calls these.
  void onCoroutineStarted() noexcept override {
    COEXEC_ASSERT(pendingCount == 1);
    ++pendingCount;
  }
  void onCoroutineEnded() noexcept override {
    COEXEC_ASSERT(pendingCount > 0);
    if (--pendingCount > 0) return;
    ScopeCore& owner = scope;
    const NoCurrentTaskGuard noCurrentTaskGuard;
    delete this;
    if (owner.dropReference(/*isChild=*/true)) resume(*owner.bodyContext_.done);
  }

  ScopeCore& scope;
  CoreRef job;
  unsigned pendingCount = 1;  // 1 until the job has exited, plus 1 while its coroutine runs
  bool mustReportException = false;
};

/// The deleter of a std::unique_ptr that owns a reference to the scope, but is not a child.
struct ScopeCore::ReferenceDeleter {
  void operator()(ScopeCore* scope) const noexcept {
    const NoCurrentTaskGuard noCurrentTaskGuard;
    if (scope->dropReference(/*isChild=*/false)) resume(*scope->bodyContext_.done);
  }
};

ScopeCore::ScopeCore(TaskContext& parent, Continuation& done, OnFailure onFailure) noexcept
    : onFailure_(onFailure) {
  bodyContext_.open(parent, TaskContext::kConcurrent, done);
  childrenContext_.nestIn(bodyContext_, 0);
}

TaskContext* ScopeCore::spawn(const CoreRef& job) {
  job->captureContext();
  auto* child = new Child(*this, job);
  addReference(/*isChild=*/true);
  job->markSpawned(*child);
  job->addFirstListener(*child, FutureCore::CompletionStage::Exited);
  try {
    scheduleChildStart(job, *child);
    return child;
  } catch (...) {
    job->cancelIfUnclaimed();
    throw;
  }
}

void ScopeCore::tryRunChildInline(const CoreRef& job, TaskContext* childContext) noexcept {
  if (!job->claimBody()) return;
  childContext->setScheduler(bodyContext_.getScheduler());
  CoreRef(job).releaseOwnership()->run(*childContext);
}

void ScopeCore::scheduleChildStart(const CoreRef& job, TaskContext& childContext) {
  Scheduler& scheduler = childContext.getScheduler();
  std::unique_ptr<ChildStartTask<>> stealable;
  if (scheduler.blocksThread() && scheduler.getStealDomain() == threadContext.stealDomain) {
    COEXEC_ASSERT(thisThread.worker != nullptr);
    stealable = std::make_unique<ChildStartTask<>>(thisThread.worker->getRootContext(), job, childContext);
  }
  using ScopeReference = std::unique_ptr<ScopeCore, ReferenceDeleter>;
  addReference(/*isChild=*/false);
  ScopeReference reference(this);
  scheduler.resume(*new ChildStartTask(childrenContext_, job, childContext, std::move(reference)));
  // The blocked thread and an idle worker now compete to claim the child.
  if (auto* offered = stealable.release(); offered != nullptr && !thisThread.worker->tryPushLocal(*offered))
    delete offered;
}

void ScopeCore::addReference(bool isChild) noexcept {
  const std::lock_guard guard(lock_);
  COEXEC_ASSERT(referenceCount_ > 0);
  ++referenceCount_;
  if (isChild) ++liveChildCount_;
}

bool ScopeCore::dropReference(bool isChild) noexcept {
  WakeList wakeups;
  const std::lock_guard guard(lock_);
  COEXEC_ASSERT(referenceCount_ >= liveChildCount_ &&
                (isChild ? liveChildCount_ > 0 : referenceCount_ > liveChildCount_));
  if (isChild && --liveChildCount_ == 0) joiners_.signalAll(wakeups);
  return --referenceCount_ == 0;
}

bool ScopeCore::recordException(const std::exception_ptr& exception, WakeList& wakeups) noexcept {
  const std::lock_guard guard(lock_);
  if (!exception_) {
    exception_ = exception;
    bodyContext_.requestStop(wakeups);
    return false;
  }
  // The body may have read a child's future, and so rethrown the same exception in an ExecutionException.
  if (getRootCause(exception) == exception_) return false;
  if (getRootCause(exception_) != exception) return true;
  exception_ = exception;
  return false;
}

bool ScopeCore::handleChildOutcome(FutureCore& job, WakeList& wakeups) noexcept {
  if (job.getState() != FutureState::Failed) return false;
  if (childrenContext_.isStoppedOrExpired() && isInterruption(job.peekException())) {
    // If the whole scope was stopped, its work is incomplete, so it must not report success.
    if (bodyContext_.isStoppedOrExpired()) recordException(job.readException(), wakeups);
    return false;
  }
  return onFailure_ == OnFailure::Stop && recordException(job.readException(), wakeups);
}

bool ScopeCore::endBody(std::exception_ptr exception) noexcept {
  if (exception) {
    WakeList wakeups;
    if (recordException(exception, wakeups)) reportUnhandled(bodyContext_, exception);
    exception = nullptr;
  }
  return dropReference(/*isChild=*/false);
}

void ScopeCore::rethrowIfFailed() {
  COEXEC_ASSERT(referenceCount_ == 0);
  if (exception_) rethrowAndClear(exception_);
}

bool ScopeCore::Join::start(Continuation& done, TaskContext& context) {
  if (interruptIfStopped(context)) return true;
  if (context.isWithin(scope_.childrenContext_))
    throw DeadlockException("a child of a TaskScope called join() on that scope, and would wait for itself");
  {
    const std::lock_guard guard(scope_.lock_);
    if (scope_.liveChildCount_ == 0) return true;
  }
  static constexpr WaitSubject::Kind kKind{"a scope's children"};
  return suspend(done, context, {&kKind, nullptr});
}

bool ScopeCore::Join::registerWaiter(WakeList& /*wakeups*/) noexcept {
  const std::lock_guard guard(scope_.lock_);
  if (scope_.liveChildCount_ == 0) return false;
  scope_.joiners_.add(*this);
  return true;
}

}  // namespace coexec::detail
