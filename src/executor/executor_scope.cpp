#include <coexec/executor/detail/executor_scope.hpp>

#include "compose/child_start_task.hpp"
#include "runtime/stop_state.hpp"

namespace coexec::detail {

ExecutorScope::ExecutorScope(TaskContext& parent, Continuation& done, ExecutorImpl* executor)
    : ScopeCore(parent, done, OnFailure::Stop),
      keepAlive_(executor->ownsContext(parent) ? KeepAlive::copy(*executor) : KeepAlive::acquire(*executor)),
      isBodyOnExecutor_(executor->ownsContext(parent) &&
                        getServices(parent).getExecutor() == executor->getServices().getExecutor()) {
  requireBlockingAllowed(parent);
  // Within the executor's root context, the body inherits its stop request. Otherwise this scope forwards it.
  if (parent.isWithin(executor->getRootContext())) return;
  WakeList wakeups;
  executorStopState_ = executor->getRootContext().getOrCreateStopState();
  if (executorStopState_ != nullptr) {
    executorStopState_->add(*this, wakeups);
  } else if (executor->getRootContext().stopRequested()) {
    notify(wakeups);
  }
}

ExecutorScope::~ExecutorScope() {
  if (executorStopState_ != nullptr) executorStopState_->remove(*this);
}

void ExecutorScope::scheduleChildStart(const CoreRef& job, TaskContext& childContext) {
  childContext.getScheduler().resume(
      *new ChildStartTask(keepAlive_->getRootContext(), job, childContext, KeepAlive::copy(*keepAlive_)));
}

InFlightJobQueue::~InFlightJobQueue() {
  for (const SpawnedJob& spawned : jobs_) spawned.job->cancelIfUnclaimed();
}

void InFlightJobQueue::spawn(CoreRef job) {
  this_task::throwIfStopRequested();
  SpawnedJob& spawned = jobs_.emplace_back(SpawnedJob{std::move(job)});
  spawned.childContext = scope_.spawn(spawned.job);
}

Wait<FutureWait> InFlightJobQueue::awaitOldest() {
  COEXEC_ASSERT(!jobs_.empty());
  const SpawnedJob& oldest = jobs_.front();
  scope_.tryRunInline(oldest.job, oldest.childContext);
  return makeWait<FutureWait>(*oldest.job, FutureCore::CompletionStage::Done);
}

CoreRef InFlightJobQueue::takeOldest() {
  COEXEC_ASSERT(!jobs_.empty());
  CoreRef job = std::move(jobs_.front().job);
  jobs_.pop_front();
  if (job->getState() == FutureState::Failed) std::rethrow_exception(job->readException());
  return job;
}

}  // namespace coexec::detail
