#include <coexec/task/detail/future_wait.hpp>

#include <coexec/runtime/detail/thread_context.hpp>

#include <ranges>

namespace coexec::detail {
namespace {

std::string describeFuture(const void* core) { return static_cast<const FutureCore*>(core)->describe(); }

constexpr WaitSubject::Kind kFutureKind{"a future", describeFuture};
constexpr WaitSubject::Kind kExitKind{"a cancelled task to exit", describeFuture};

}  // namespace

void cancelAll(std::span<const CoreRef> jobs, WakeList& wakeups) noexcept {
  for (const CoreRef& job : jobs | std::views::reverse) job->cancel(/*interrupt=*/true, wakeups);
}

bool FutureWait::startSlowPath(Continuation& done, TaskContext& context) {
  COEXEC_ASSERT(!suspension_.hasValue());
  if (!context.isStoppedOrExpired()) {
    BlockingWaitScheduler* blockingWait = context.getScheduler().getBlockingWait();
    if (!context.hasAny(TaskContext::kTimed | TaskContext::kConcurrent) && blockingWait != nullptr)
      core_->tryRunSpawnedInline(context);
    if (isReady()) return true;
    throwIfDeadlocked(context);
    if (!context.hasAny(TaskContext::kConcurrent) && blockingWait != nullptr)
      core_->spinFor(stage_, *blockingWait);
    if (isReady()) return true;
  }
  try {
    requireBlockingAllowed(context);
  } catch (...) {
    if (isOwner_) core_->cancel(true);  // nobody else can read its result
    throw;
  }
  suspension_.emplace([this] { return Suspension(*this); });
  return suspension_.value().start(done, context);
}

void FutureWait::throwIfDeadlocked(const TaskContext& context) const {
  const TaskContext& awaited = core_->getContext();
  if (context.isWithin(awaited) ||
      (context.getScheduler().blocksThread() && CurrentTaskGuard::isOnStack(awaited))) {
    throw DeadlockException(
        "a task is waiting for itself, or for a task that is blocked lower on the same thread's stack");
  }
}

bool FutureWait::Suspension::start(Continuation& done, TaskContext& context) {
  BlockingWaitScheduler* blockingWait = context.getScheduler().getBlockingWait();
  if (blockingWait != nullptr && context.hasAny(TaskContext::kConcurrent) &&
      !context.hasAny(TaskContext::kTimed | TaskContext::kTentative) && !context.isStoppedOrExpired()) {
    candidate_.awaited = wait_.core_;
    blockingWait->runInlineWhenIdle(candidate_);
  }
  try {
    if (!suspend(done, context, {&kFutureKind, wait_.core_})) return false;
    if (!isInterrupted()) return true;
  } catch (const std::bad_alloc&) {
    isOutOfMemory_ = true;  // handled like an interruption; the wait for the exit does not allocate
  }
  {
    WakeList wakeups;  // must run before tryAwaitExit, after which the running context may be destroyed
    cancelOwnedJobs(wakeups);
  }
  return !tryAwaitExit();
}

void FutureWait::Suspension::finish() {
  candidate_.withdraw();
  if (!hasCancelled_ && wait_.isReady()) return;
  if (isOutOfMemory_) throw std::bad_alloc();
  throwInterrupted();
}

void FutureWait::Suspension::cancelOwnedJobs(WakeList& wakeups) noexcept {
  if (wait_.dependentJobs_ != nullptr) cancelAll(*wait_.dependentJobs_, wakeups);
  hasCancelled_ = wait_.isOwner_ ? wait_.core_->cancel(true, wakeups) : wait_.dependentJobs_ != nullptr;
}

// Begins the second phase, if one is needed. If it returns true, another thread may have destroyed this
// object.
bool FutureWait::Suspension::tryAwaitExit() noexcept {
  COEXEC_ASSERT(!isAwaitingExit_ && !Listener::isLinked());
  if (!wait_.isOwner_ || wait_.stage_ != CompletionStage::Exited || wait_.isReady()) return false;
  isAwaitingExit_ = true;
  getRecord().withdraw();
  getRecord().subject = {&kExitKind, wait_.core_};
  getRecord().registerAsUninterruptible();
  return wait_.core_->addListener(*this, wait_.stage_);
}

void FutureWait::Suspension::notify(WakeList& wakeups) noexcept {
  if (isAwaitingExit_) {
    wakeups.add(*this);
  } else {
    signal(wakeups);
  }
}

void FutureWait::Suspension::wake(WakeList& wakeups) noexcept {
  if (!isAwaitingExit_ && isInterrupted()) {
    cancelOwnedJobs(wakeups);
    if (tryAwaitExit()) return;
  }
  Waiter::wake(wakeups);
}

}  // namespace coexec::detail
