#include <coexec/runtime/detail/blocking_wait_scheduler.hpp>

#include <coexec/base/errors.hpp>

#include "runtime/thread_state.hpp"

namespace coexec::detail {

BlockingWaitScheduler::BlockingWaitScheduler(TaskContext* parent, Scheduler* owner, Label location) noexcept
    : context_(
          *this, parent,
          TaskContext::kPassive | TaskContext::kBlocking |
              (parent != nullptr ? parent->getTraits() & (TaskContext::kTimed | TaskContext::kHasSnapshot)
                                 : 0)),
      location_(location),
      owner_(owner),
      thread_(&threadContext) {
  blockingWait_ = this;
  // Only the identity: a blocking wait follows the real clock, and does not end a task of the pool.
  if (owner != nullptr) services_.identity = owner->getServices().identity;
}

BlockingWaitScheduler::BlockingWaitScheduler(std::source_location location) noexcept
    : BlockingWaitScheduler(
          threadContext.running,
          threadContext.running != nullptr ? &threadContext.running->getScheduler() : nullptr,
          Label(location)) {}

bool BlockingWaitScheduler::isOwnThread() const noexcept { return thread_ == &threadContext; }

void BlockingWaitScheduler::shareChildren() noexcept {
  COEXEC_ASSERT(isOwnThread());
  if (owner_ != nullptr && owner_->getStealDomain() == threadContext.stealDomain)
    stealDomain_ = threadContext.stealDomain;
}

void BlockingWaitScheduler::onFinished(Continuation& finish) noexcept {
  BlockingWaitScheduler& scheduler = *static_cast<FinishContinuation&>(finish).scheduler;
  if (scheduler.isOwnThread()) {
    --scheduler.pendingCount_;
  } else {
    scheduler.resume(finish);
  }
}

void BlockingWaitScheduler::runUntilFinished() noexcept {
  COEXEC_ASSERT(isOwnThread());
  const Label blockedTaskLabel = getCurrentLabel();
  CurrentTaskGuard::runTransfers();
  while (pendingCount_ > 0) {
    if (!inbox_.hasWork()) awaitResumption();
    IntrusiveQueue<Continuation> batch = inbox_.popAll();
    while (Continuation* continuation = batch.pop()) runContinuation(*continuation);
  }
  while (candidates_.popFront() != nullptr) {
  }
  setCurrentLabel(blockedTaskLabel);
}

void BlockingWaitScheduler::awaitResumption() noexcept {
  // The wait may depend on a resumption that this thread deferred until its stack unwinds, so run those now.
  const unsigned resumptionDepth = std::exchange(thisThread.resumptionDepth, 0);
  flushDeferredResumptions();
  thisThread.resumptionDepth = resumptionDepth;

  const auto isReady = [this] { return inbox_.hasWork(); };
  if (!std::exchange(hasSpinFailed_, false) && thisThread.spin.spinUntil(isReady)) return;
  while (!isReady() && !candidates_.empty()) tryRunInline(*candidates_.popFront()->awaited, false);
  const Clock::time_point start = Clock::now();
  while (!isReady()) {
    if (thisThread.worker != nullptr) {
      thisThread.worker->parkBlocked(parker_);
    } else {
      parker_.parkUntil(kNever);
    }
  }
  thisThread.spin.recordParkDuration(Clock::now() - start);
}

void BlockingWaitScheduler::spinFor(const Atomic<std::uint64_t>& word, std::uint64_t mask) noexcept {
  if (thisThread.isBlockingForbidden) return;
  // A thread that collects many results pauses to let the workers get ahead. Following them task by task
  // would take each cache line from them just as they need it.
  constexpr unsigned kMinWorkerLead = 32;
  const bool isCollectingMany = thisThread.unawaitedTaskCount >= kMinWorkerLead;
  thisThread.unawaitedTaskCount = isCollectingMany ? thisThread.unawaitedTaskCount - kMinWorkerLead : 0;
  if (isCollectingMany) pauseCpu(2 * kMinWorkerLead);
  // Relaxed: this only ends the spin. The caller reloads `word` before it uses the result.
  hasSpinFailed_ =
      !thisThread.spin.spinUntil([&] { return (word.load(kRelaxed) & mask) != 0 || inbox_.hasWork(); });
}

bool BlockingWaitScheduler::canRunInline() const noexcept {
  return thisThread.worker != nullptr && isOwnThread();
}

void BlockingWaitScheduler::tryRunInline(FutureCore& awaited, bool /*isOwned*/) noexcept {
  if (canRunInline()) thisThread.worker->runAwaited(awaited);
}

void BlockingWaitScheduler::runInlineWhenIdle(InlineCandidate& candidate) noexcept {
  COEXEC_ASSERT(candidate.awaited != nullptr);
  if (!canRunInline()) return;
  candidate.list = &candidates_;
  candidates_.pushBack(candidate);
}

void requireBlockingAllowed(const TaskContext& context) {
  if (!thisThread.isBlockingForbidden || !context.getScheduler().blocksThread() ||
      context.isStoppedOrExpired())
    return;
  throwLogicError("blocking get() is not allowed on an I/O thread or the timer thread; use co_await");
}

}  // namespace coexec::detail
