#include <coexec/executor/executor_service.hpp>

namespace coexec {

using detail::getImpl;

ExecutorService::~ExecutorService() {
  if (std::uncaught_exceptions() > exceptionsAtConstruction_) getImpl(*this).shutdownNow(detail::kDropTask);
  close();
}

void ExecutorService::shutdown() noexcept {
  if (!getImpl(*this).isInForkedProcess()) getImpl(*this).shared_from_this()->shutdown();
}

std::vector<Runnable> ExecutorService::shutdownNow() {
  std::vector<Runnable> unstarted;
  getImpl(*this).shutdownNow([&](Runnable task) {
    try {
      unstarted.push_back(std::move(task));
    } catch (const std::bad_alloc&) {
      getImpl(*this).reportException(std::current_exception());  // destroying `task` then cancels it
    }
  });
  return unstarted;
}

bool ExecutorService::isShutdown() const noexcept { return getImpl(*this).isShutdown(); }
bool ExecutorService::isTerminated() const noexcept { return getImpl(*this).getTerminatedEvent().isSet(); }

bool ExecutorService::awaitTermination(Duration timeout) {
  try {
    whenTerminated().get(timeout);
    return true;
  } catch (const TimeoutException&) {
    return false;
  }
}

bool detail::TerminationWait::start(Continuation& done, TaskContext& context) {
  if (isReady()) return true;
  executor_->requireSameProcess();
  if (executor_->ownsContext(context) ||
      (context.getScheduler().blocksThread() && executor_->currentThreadBlocksTermination())) {
    throw DeadlockException("a task of " + executor_->getName() +
                            " is waiting for it to terminate, which it cannot do until that task ends");
  }
  return EventWait::start(done, context);
}

}  // namespace coexec
