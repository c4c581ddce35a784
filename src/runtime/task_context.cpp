#include <coexec/runtime/detail/task_context.hpp>

#include <coexec/runtime/detail/timeout_operation.hpp>
#include <coexec/runtime/this_task.hpp>

#include "runtime/stop_state.hpp"

namespace coexec::detail {
namespace {

StopState* extractStopState(std::uintptr_t stop) noexcept {
  return reinterpret_cast<StopState*>(stop & ~std::uintptr_t{3});
}

/// Owns the StopStates that are allocated but not yet published, outermost first.
struct UnpublishedStopStates : IntrusiveList<StopState> {
  ~UnpublishedStopStates() {
    while (StopState* stopState = popFront()) delete stopState;
  }
};

}  // namespace

void StopState::wake(WakeList& wakeups) noexcept {
  std::stop_source tokenSource(std::nostopstate);
  {
    const std::lock_guard guard(lock);
    COEXEC_ASSERT(!isStopped);
    isStopped = true;
    tokenSource = source;
    while (Listener* listener = listeners.popFront()) listener->notify(wakeups);
  }
  release();
  tokenSource.request_stop();  // runs the user's stop callbacks, so it is outside the lock
}

void StopState::listenTo(StopState& parentState, WakeList& wakeups) noexcept {
  COEXEC_ASSERT(parent == nullptr && &parentState != this);
  parent = &parentState;
  parentState.add(*this, wakeups);
}

std::stop_token StopState::getToken() {
  const std::lock_guard guard(lock);
  if (!source.stop_possible()) {
    source = std::stop_source();
    if (isStopped) source.request_stop();
  }
  return source.get_token();
}

void StopState::release() noexcept {
  COEXEC_ASSERT(referenceCount.load(kRelaxed) > 0);
  if (referenceCount.load() == 1 || referenceCount.fetch_sub(1) == 1) delete this;
}

void TaskContext::requestStop(WakeList& wakeups) noexcept {
  const std::uintptr_t previous = stop_.fetch_or(kRequested);
  if (extractStopState(previous) == nullptr || (previous & kRequested) != 0) return;
  StopState& stopState = *extractStopState(previous);
  COEXEC_ASSERT(stopState.referenceCount.load(kRelaxed) == 1);
  ++stopState.referenceCount;
  wakeups.add(stopState);
}

StopState* TaskContext::getOrCreateStopState() {
  // Allocate them all first, so that std::bad_alloc leaves the tree unchanged.
  UnpublishedStopStates unpublished;
  StopState* found = nullptr;
  for (TaskContext* context = this; context != nullptr; context = context->getStopParent()) {
    const std::uintptr_t stop = context->stop_.load();
    if ((stop & kStopped) != 0 && markObservedBelow(*context)) return nullptr;
    if (context->hasAny(kExpired)) return nullptr;
    found = extractStopState(stop);
    if (found != nullptr) break;
    if (!context->hasAny(kPassive)) unpublished.pushFront(*new StopState(*context));
    if (context->hasAny(kShielded)) found = context->findUninterruptibleWaits();
  }
  while (StopState* stopState = unpublished.popFront()) {
    TaskContext& owner = stopState->context;
    found = owner.publishStopState(*stopState, found);
    if (found == nullptr && markObservedBelow(owner)) return nullptr;
  }
  return found;
}

StopState* TaskContext::findUninterruptibleWaits() const noexcept {
  for (const TaskContext* context = this; context != nullptr; context = context->parent_) {
    if (StopState* stopState = getServices(*context).uninterruptibleWaits) return stopState;
  }
  return nullptr;
}

StopState* TaskContext::findStopState() const noexcept { return extractStopState(stop_.load()); }

bool TaskContext::markObservedBelow(const TaskContext& stopped) const noexcept {
  COEXEC_ASSERT(isWithin(stopped));
  for (const TaskContext* context = this; context != &stopped; context = context->parent_)
    context->stop_.fetch_or(kObserved);
  return true;
}

// Links `created` before publishing it, so that it misses no request. Returns the context's StopState, or
// null if the context has a stop request.
StopState* TaskContext::publishStopState(StopState& created, StopState* parentState) noexcept {
  COEXEC_ASSERT(&created.context == this && !hasAny(kPassive));
  WakeList wakeups;
  if (parentState != nullptr) created.listenTo(*parentState, wakeups);
  std::uintptr_t stop = 0;
  if (stop_.compare_exchange_strong(stop, reinterpret_cast<std::uintptr_t>(&created))) return &created;
  // Another child published a StopState first, or a stop request arrived.
  if (parentState != nullptr) parentState->remove(created);
  delete &created;
  return (stop & kStopped) != 0 ? nullptr : extractStopState(stop);
}

void TaskContext::relink() {
  // A context hook may have created and linked the StopState during this run.
  if (!hasStopState() || findStopState()->parent != nullptr) return;
  WakeList wakeups;
  if (StopState* parentState = parent_->getOrCreateStopState()) {
    extractStopState(stop_.load())->listenTo(*parentState, wakeups);
  } else if (parent_->stopRequested()) {
    requestStop(wakeups);
  }
}

void TaskContext::unlinkStopState() noexcept {
  COEXEC_ASSERT(hasStopState());
  StopState& stopState = *extractStopState(stop_.load());
  if (StopState* parentState = std::exchange(stopState.parent, nullptr)) parentState->remove(stopState);
}

void TaskContext::releaseStopState() noexcept {
  unlinkStopState();
  extractStopState(stop_.load())->release();
}

bool TaskContext::isWithin(const TaskContext& ancestor) const noexcept {
  const TaskContext* context = this;
  while (context != nullptr && context != &ancestor) context = context->parent_;
  return context != nullptr;
}

TaskContext& TimeoutContext::begin(TaskContext& parent) {
  COEXEC_ASSERT(context_.getParent() == nullptr);
  if (getDeadline().isNever()) {
    context_.nestIn(parent, TaskContext::kPassive);
    return context_;
  }
  const Clock::time_point now = getServices(parent).now();
  const Clock::time_point deadline = getDeadline().resolve(now);
  context_.nestIn(parent, TaskContext::kTimed | (deadline <= now ? TaskContext::kExpired : 0));
  if (deadline > now) getServices(parent).getTimerQueue().arm(*this, deadline);
  return context_;
}

void TimeoutContext::throwIfExpired() const {
  if (context_.isStoppedOrExpired() && !context_.getParent()->isStoppedOrExpired()) throw TimeoutException();
}

std::stop_token getStopToken(TaskContext& context) {
  if (StopState* stopState = context.getOrCreateStopState()) return stopState->getToken();
  if (!context.isStoppedOrExpired()) return {};
  std::stop_source source;
  source.request_stop();
  return source.get_token();
}

}  // namespace coexec::detail

namespace coexec::this_task {

bool stopRequested() noexcept {
  const detail::TaskContext* context = detail::getCurrentContext();
  return context != nullptr && context->isStoppedOrExpired();
}

std::stop_token stopToken() {
  detail::TaskContext* context = detail::getCurrentContext();
  return context != nullptr ? detail::getStopToken(*context) : std::stop_token();
}

void throwIfStopRequested() {
  if (stopRequested()) detail::throwInterrupted();
}

Executor& executor() {
  const detail::TaskContext* context = detail::getCurrentContext();
  Executor* found = context != nullptr ? getServices(*context).getExecutor() : nullptr;
  if (found == nullptr)
    detail::throwLogicError("this_task::executor(): this code is not running on an executor");
  return *found;
}

Clock::time_point now() noexcept {
  const detail::TaskContext* context = detail::getCurrentContext();
  return context != nullptr ? getServices(*context).now() : Clock::now();
}

}  // namespace coexec::this_task
