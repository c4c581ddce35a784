#include <coexec/executor/rejection_policy.hpp>

#include "base/text.hpp"
#include "executor/pool/thread_pool_impl.hpp"
#include "runtime/thread_state.hpp"

namespace coexec {
namespace {

using detail::ThreadPoolImpl;

void rejectIfBlockingIsForbidden(const ThreadPoolImpl& pool) {
  if (!detail::thisThread.isBlockingForbidden) return;
  throw RejectedExecutionException(pool.describeRejection(
      "it is full, and an I/O or timer thread can neither block nor run the task; use submitWhenRoom"));
}

void runOnCaller(Runnable& task, ThreadPoolExecutor& executor) {
  ThreadPoolImpl& pool = ThreadPoolImpl::from(executor);
  if (pool.isShutdown()) throw RejectedExecutionException(pool.describeRejection());
  rejectIfBlockingIsForbidden(pool);
  detail::RunnableAccess::runToCompletion(task, &pool);
}

}  // namespace

RejectionPolicy RejectionPolicy::abort() {
  return [](Runnable /*task*/, ThreadPoolExecutor& executor) {
    throw RejectedExecutionException(ThreadPoolImpl::from(executor).describeRejection());
  };
}

RejectionPolicy RejectionPolicy::callerRuns() {
  return [](Runnable task, ThreadPoolExecutor& executor) { runOnCaller(task, executor); };
}

RejectionPolicy RejectionPolicy::discard() {
  return [](Runnable /*task*/, ThreadPoolExecutor& /*executor*/) {};
}

RejectionPolicy RejectionPolicy::discardOldest() {
  return [](Runnable task, ThreadPoolExecutor& executor) {
    ThreadPoolImpl& pool = ThreadPoolImpl::from(executor);
    while (!pool.isShutdown()) {
      // Destroyed after the new task is queued, so that its callbacks cannot use the capacity that it frees.
      Runnable victim;
      const bool isEvicted = pool.getQueue().evict(victim);
      if (isEvicted) pool.releaseUnstartedTask(victim);
      if (pool.tryAdmit(task) != ThreadPoolImpl::Admission::Full || !isEvicted) return;
    }
  };
}

RejectionPolicy RejectionPolicy::block(Duration timeout) {
  return [timeout](Runnable task, ThreadPoolExecutor& executor) {
    ThreadPoolImpl& pool = ThreadPoolImpl::from(executor);
    if (pool.getCurrentWorker() != nullptr || pool.isShutdown()) {
      runOnCaller(task, executor);
      return;
    }
    rejectIfBlockingIsForbidden(pool);
    try {
      pool.getSubmitterWaitQueue().admitWhenCapacityAvailable(std::move(task)).get(timeout);
    } catch (const TimeoutException&) {
      throw RejectedExecutionException(pool.describeRejection("RejectionPolicy::block timed out after " +
                                                              detail::formatDuration(timeout.value())));
    }
  };
}

RejectionPolicy RejectionPolicy::logged(RejectionPolicy policy) {
  const auto nextLogTime = std::make_shared<detail::Atomic<Clock::time_point>>(Clock::time_point::min());
  return [policy, nextLogTime](Runnable task, ThreadPoolExecutor& executor) {
    const Clock::time_point now = Clock::now();
    Clock::time_point logTime = nextLogTime->load();
    if (now >= logTime && nextLogTime->compare_exchange_strong(logTime, now + std::chrono::seconds(1))) {
      detail::logLine(ThreadPoolImpl::from(executor).describeRejection());
    }
    policy(std::move(task), executor);
  };
}

}  // namespace coexec
