#include "executor/ref_counted_executor_impl.hpp"

namespace coexec::detail {

QueuedTask::QueuedTask(TaskContext& root, KeepAlive reference, Runnable&& work)
    : Continuation{runUnlessStopped, &root}, keepAlive(std::move(reference)), task(std::move(work)) {
  RunnableAccess::captureContext(task);
}

void QueuedTask::runUnlessStopped(Continuation& continuation) noexcept {
  COEXEC_ASSERT(continuation.proceed == runUnlessStopped);
  const std::unique_ptr<QueuedTask> self(static_cast<QueuedTask*>(&continuation));
  if (!self->context->stopRequested()) self->runTask();
}

void QueuedTask::runTask() noexcept {
  const CurrentTaskGuard currentTaskGuard(*context);
  try {
    RunnableAccess::runInContext(task, *context);
  } catch (...) {
    reportUnhandled(*context, std::current_exception());
  }
}

void RefCountedExecutorImpl::acquireKeepAlive() {
  std::uint64_t count = keepAliveCount_.load();
  do {
    if ((count & kShutdown) != 0)
      throw RejectedExecutionException(getName() + " rejected a task: it is shut down");
  } while (!keepAliveCount_.compare_exchange_weak(count, count + 1));
}

void RefCountedExecutorImpl::copyKeepAlive() noexcept {
  const std::uint64_t previous = keepAliveCount_++;
  COEXEC_ASSERT((previous & ~kShutdown) != 0);
}

void RefCountedExecutorImpl::releaseKeepAlive() noexcept {
  const std::uint64_t previous = keepAliveCount_--;
  COEXEC_ASSERT(previous > 1 && previous != kShutdown);
  if (previous != kShutdown + 1) return;
  const std::shared_ptr<ExecutorImpl> self = std::move(self_);
  onTerminated();
  getTerminatedEvent().set();
}

void RefCountedExecutorImpl::rejectNewTasks() noexcept {
  // Not the override: the initial count stands for nothing outside this class.
  if ((keepAliveCount_.fetch_or(kShutdown) & kShutdown) == 0) RefCountedExecutorImpl::releaseKeepAlive();
}

void RefCountedExecutorImpl::shutdown() noexcept {
  rejectNewTasks();
  getSchedule().cancelPeriodic();
}

}  // namespace coexec::detail
