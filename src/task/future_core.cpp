#include <coexec/task/detail/future_core.hpp>

#include <coexec/base/errors.hpp>
#include <coexec/runtime/detail/thread_context.hpp>

#include <format>

#include "runtime/unhandled_exception_reporter.hpp"

namespace coexec::detail {

bool FutureCore::addListener(Listener& listener, CompletionStage stage) noexcept {
  const std::lock_guard guard(lock_);
  if ((word_.fetch_or(kHasListeners) & static_cast<Word>(stage)) != 0) return false;
  getListeners(stage).pushBack(listener);
  return true;
}

void FutureCore::removeListener(Listener& listener, CompletionStage stage) noexcept {
  const std::lock_guard guard(lock_);
  getListeners(stage).remove(listener);
}

std::string FutureCore::describe() const {
  if (!getLabel()) return "of a Promise or a batch";
  const char* unclaimedProgress = hasAny(kQueued) ? "still queued" : "not started";
  return std::format("of {}, {}", formatLabel(getLabel()), isClaimed() ? "started" : unclaimedProgress);
}

void FutureCore::throwOutcome() {
  if (getState() == FutureState::Cancelled) throw CancellationException();
  throw ExecutionException(readException());
}

// Sets `flags`, which contains an outcome, kExited or both, and notifies the listeners of each stage that
// this reaches. If `flags` contains kResultLocked, the same CAS releases that lock. If `isReleased` is not
// null, the CAS also drops the caller's reference, unless that is the last or is still needed to notify
// listeners. Returns true if it set the outcome.
bool FutureCore::publish(Word flags, WakeList& wakeups, bool* isReleased) noexcept {
  const Word heldLock = flags & kResultLocked;
  Word current = word_.load();
  Word desired = 0;
  do {
    if ((current & kOutcome) != 0 && (flags & kOutcome) != 0) {
      // Another outcome came first, so no thread will read the caller's result.
      if ((flags & kOutcome) == kSucceeded) destroyValue();
      if ((flags & kOutcome) == kFailed && getExtension() != nullptr) getExtension()->failure = nullptr;
      flags &= ~kOutcome;
    }
    desired = (current | flags | ((current & kNoCallable) != 0 ? kExited : 0)) & ~heldLock;
    if (isReleased != nullptr && (current & kHasListeners) == 0 && current >= 2 * kReference)
      desired -= kReference;
  } while (!word_.compare_exchange_weak(current, desired));
  COEXEC_ASSERT((current & heldLock) == heldLock);
  COEXEC_ASSERT((flags & kExited) == 0 || (current & (kClaimed | kExited)) == kClaimed);
  COEXEC_ASSERT((desired & kExited) == 0 || (desired & kOutcome) != 0);

  if (isReleased != nullptr) *isReleased = desired / kReference != current / kReference;
  if ((current & kHasListeners) != 0) {
    const std::lock_guard guard(lock_);
    for (const CompletionStage stage : {CompletionStage::Done, CompletionStage::Exited}) {
      if (((current ^ desired) & static_cast<Word>(stage)) == 0) continue;
      while (Listener* listener = getListeners(stage).popFront()) listener->notify(wakeups);
    }
  }
  return (flags & kOutcome) != 0;
}

bool FutureCore::completeExternally(Word outcome, WakeList& wakeups) noexcept {
  const auto tryDestroyBody = [&] {
    if (!claimBody(wakeups, nullptr, outcome == kCancelled)) return Word{0};
    destroyBody();
    return kExited;
  };
  const bool isFirstOutcome = publish(outcome | tryDestroyBody(), wakeups);
  // endRepeat may have released its claim between the failed claim above and the publication of the outcome.
  // It cannot do so any more, so one more attempt guarantees that some thread destroys the body.
  if (const Word exitFlag = tryDestroyBody()) publish(exitFlag, wakeups);
  return isFirstOutcome;
}

bool FutureCore::cancel(bool interrupt, WakeList& wakeups) noexcept {
  const bool isFirstOutcome = !hasAny(kOutcome) && completeExternally(kCancelled, wakeups);
  const Word word = word_.load();
  const bool mayBeRunning = (word & kExited) == 0 || (word & kNoCallable) != 0;
  if (interrupt && mayBeRunning && (word & kOutcome) == kCancelled) context_.requestStop(wakeups);
  return isFirstOutcome;
}

void FutureCore::cancelIfUnclaimed() noexcept {
  WakeList wakeups;
  if (!claimBody(wakeups, nullptr, /*isCancellation=*/true)) return;
  destroyBody();
  publish(kCancelled | kExited, wakeups);
}

bool FutureCore::tryLockResult() noexcept {
  for (Backoff backoff;; backoff.pause()) {
    Word current = word_.load();
    if ((current & kOutcome) != 0) return false;
    if ((current & kResultLocked) == 0 && word_.compare_exchange_strong(current, current | kResultLocked))
      return true;
  }
}

bool FutureCore::trySetException(std::exception_ptr failure) {
  if (!failure) throw std::invalid_argument("setException was called with a null exception_ptr");
  if (!tryLockResult()) return false;
  const TaskContext* setter = getCurrentContext();
  failure = getRootCause(failure);
  storeException(std::move(failure), setter != nullptr ? getServices(*setter).getReporter() : nullptr);
  WakeList wakeups;
  return completeExternally(kFailed | kResultLocked, wakeups);
}

void FutureCore::publishAndRelease(Word outcome) noexcept {
  WakeList wakeups;
  bool isReleased = false;
  const bool isCancelled = getState() == FutureState::Cancelled;
  if ((isCancelled || (outcome & kOutcome) == kFailed) && !hasAny(kSpawned)) {
    if (TaskStatistics* statistics = getServices(context_).statistics)
      statistics->recordUnsuccessfulOutcome(isCancelled ? FutureState::Cancelled : FutureState::Failed);
  }
  publish(outcome | kExited, wakeups, &isReleased);
  // Release before `wakeups` runs, so that a waiter, and not this thread, destroys the result.
  if (!isReleased) release();
}

void FutureCore::finishBody(std::exception_ptr failure) noexcept {
  if (TaskStatistics* statistics = getServices(context_).statistics)
    statistics->recordException(getRootCause(failure));
  publishException(std::move(failure));
}

void FutureCore::publishException(std::exception_ptr failure) noexcept {
  failure = getRootCause(failure);
  // Report a detached job's exception now, unless Runnable::run is blocked on the job and will rethrow it.
  // The destructor could be too late, because a timer's reference may outlive the pool.
  if (isDetached() && !context_.getScheduler().blocksThread()) {
    reportUnhandled(context_, failure);
    markExceptionHandled();
  }
  if (!tryLockResult()) {
    if (getState() != FutureState::Cancelled) reportUnhandled(context_, failure);
    finishBody(Word{0});
    return;
  }
  if (context_.isStoppedOrExpired() && isInterruption(failure)) markExceptionHandled();
  storeException(std::move(failure), getServices(context_).getReporter());
  finishBody(kFailed | kResultLocked);
}

void FutureCore::failWithoutRunning(TaskContext& parent, std::exception_ptr failure) noexcept {
  context_.attachTo(parent, TaskContext::kTask);
  destroyBody();
  publishException(std::move(failure));
}

bool FutureCore::markQueued(QueueOwner& owner) noexcept {
  const std::lock_guard guard(lock_);
  Word current = word_.load();
  do {
    if ((current & (kQueued | kClaimed | kOutcome)) != 0) return false;
    COEXEC_ASSERT((current & (kSpawned | kTombstone)) == 0);
  } while (!word_.compare_exchange_weak(current, current | kQueued));
  owner_.queueOwner = &owner;
  return true;
}

FutureCore::DequeueResult FutureCore::removeTombstone() noexcept {
  const std::lock_guard guard(lock_);  // waits until claimBody has notified the QueueOwner
  COEXEC_ASSERT(hasAnyRelaxed(kClaimed));
  return hasAny(kClaimedByPool) ? DequeueResult::ClaimedByPool : DequeueResult::Tombstone;
}

bool FutureCore::claimBody(WakeList& wakeups, const QueueOwner* expectedOwner, bool isCancellation) noexcept {
  if (hasAny(kClaimed)) return false;
  if (expectedOwner == nullptr && (word_.load() & (kDetached | kQueued)) == kDetached)
    return leaveQueue(true) == DequeueResult::Claimed;  // no lock, since there is no QueueOwner to notify
  const std::lock_guard guard(lock_);
  Word current = word_.load();
  Word claim = 0;
  do {
    const bool isQueued = (current & kQueued) != 0;
    if ((current & kClaimed) != 0 ||
        (expectedOwner != nullptr && (!isQueued || owner_.queueOwner != expectedOwner)))
      return false;
    claim = kClaimed | (isQueued ? kTombstone : 0) | (expectedOwner != nullptr ? kClaimedByPool : 0);
  } while (!word_.compare_exchange_weak(current, current | claim));
  COEXEC_ASSERT((current & (kTombstone | kExited)) == 0);
  if ((claim & kTombstone) != 0) owner_.queueOwner->onTombstoneCreated(isCancellation, wakeups);
  return true;
}

void FutureCore::tryRunSpawnedInline(const TaskContext& waiter) noexcept {
  COEXEC_ASSERT(waiter.getScheduler().blocksThread());
  if ((word_.load() & (kSpawned | kClaimed)) != kSpawned) return;
  {
    // Every claim of a spawned job is made under the lock, so `owner_.spawner` cannot be destroyed during
    // this block.
    const std::lock_guard guard(lock_);
    if (hasAny(kClaimed) || !owner_.spawner->canRunInline(waiter)) return;
    word_.fetch_or(kClaimed);
  }
  owner_.spawner->runInline(waiter);
}

bool FutureCore::beginRepeat(TaskContext& parent) noexcept {
  Word current = word_.load();
  do {
    if ((current & (kClaimed | kOutcome)) != 0) return false;
  } while (!word_.compare_exchange_weak(current, current | kClaimed));
  SnapshotContext* snapshotContext = getExtension() != nullptr ? &getExtension()->snapshotContext : nullptr;
  if (snapshotContext != nullptr) snapshotContext->enter(parent);
  context_.attachTo(snapshotContext != nullptr ? *snapshotContext : parent, TaskContext::kTask);
  return true;
}

bool FutureCore::endRepeat(std::exception_ptr failure) noexcept {
  COEXEC_ASSERT(isBodyInUse());
  context_.detach();
  for (Word current = word_.load(); !failure && (current & kOutcome) == 0;) {
    if (word_.compare_exchange_weak(current, current & ~kClaimed)) return true;
  }
  retain();  // for finishBody to drop
  destroyBody();
  failure ? finishBody(std::move(failure)) : finishBody(Word{0});
  return false;
}

void JobExtension::releaseBodyState() noexcept {
  snapshotContext.snapshot = {};
  exchangePermit(nullptr);
}

JobExtension& FutureCore::ensureExtension() {
  return getExtension() != nullptr ? *getExtension() : attachExtension(ContextSnapshot::capture());
}

JobExtension& FutureCore::attachExtension(ContextSnapshot snapshot) {
  JobExtension* existing = nullptr;
  auto created = std::make_unique<JobExtension>(std::move(snapshot));
  return extension_.compare_exchange_strong(existing, created.get()) ? *created.release() : *existing;
}

// Never inlined: see ThreadContext.
[[gnu::noinline]] void FutureCore::captureContext() {
  if (ContextSnapshot::isNeeded()) ensureExtension();
}

void FutureCore::runWithExtension(TaskContext& parent) noexcept {
  SnapshotContext& snapshotContext = getExtension()->snapshotContext;
  snapshotContext.runInside(parent, [&] { run(snapshotContext); });
}

void FutureCore::storeException(std::exception_ptr failure,
                                std::shared_ptr<UnhandledExceptionReporter> reporter) noexcept {
  COEXEC_ASSERT(failure && hasAnyRelaxed(kResultLocked));
  try {
    JobExtension& extension = getExtension() != nullptr ? *getExtension() : attachExtension({});
    extension.failure = std::move(failure);
    extension.reporter = std::move(reporter);
  } catch (const std::bad_alloc&) {
    if (!hasAny(kExceptionHandled))
      UnhandledExceptionReporter::report(reporter.get(),
                                         failure);  // the future will throw std::bad_alloc instead
  }
}

const std::exception_ptr& FutureCore::peekException() const noexcept {
  COEXEC_ASSERT(hasOutcome(kFailed));
  if (const JobExtension* extension = getExtension(); extension != nullptr && extension->failure)
    return extension->failure;
  // storeException could not allocate an extension. This substitute is never destroyed.
  static ManualLifetime<std::exception_ptr> outOfMemory;
  [[maybe_unused]] static const bool kIsInitialized =
      (outOfMemory.emplace([] { return std::make_exception_ptr(std::bad_alloc()); }), true);
  return outOfMemory.value();
}

void FutureCore::destroyExtension() noexcept {
  const std::unique_ptr<JobExtension> extension(getExtension());
  if (extension->failure && !hasAny(kExceptionHandled))
    UnhandledExceptionReporter::report(extension->reporter.get(), extension->failure);
}

}  // namespace coexec::detail
