#include <coexec/executor/detail/executor_impl.hpp>

#include <coexec/compose/shield.hpp>

#include "runtime/thread_state.hpp"
#include "runtime/unhandled_exception_reporter.hpp"

namespace coexec::detail {

ExecutorImpl::ExecutorImpl(Executor& executor, std::string name,
                           std::function<void(std::exception_ptr)> onUnhandledException,
                           TaskContext::Traits rootTraits)
    : name_(std::move(name)),
      identity_{&executor,
                std::make_shared<UnhandledExceptionReporter>(name_, std::move(onUnhandledException))},
      root_(*this, nullptr, rootTraits),
      schedule_(*this, nullptr) {
  services_.identity = &identity_;
}

ExecutorImpl::ExecutorImpl(Executor& executor, std::string name, ExecutorImpl& parent)
    : name_(std::move(name)),
      identity_{&executor, parent.identity_.reporter},
      root_(*this, &parent.root_, TaskContext::kPassive),
      schedule_(*this, &parent.schedule_) {
  services_ = {.identity = &identity_, .virtualClock = parent.services_.virtualClock};
}

// This function, close() and ExecutorService::shutdown() keep the implementation alive, because a thread that
// sees the termination that they cause may destroy the Executor before they return.
void ExecutorImpl::shutdownNow(TaskConsumer consumer) noexcept {
  if (isInForkedProcess()) return;
  const std::shared_ptr<ExecutorImpl> self = shared_from_this();
  // Tasks are withdrawn before the stop request, so that a thread which the request unblocks starts none.
  withdrawQueuedTasks(consumer);
  schedule_.withdrawAll(consumer);
  // This interrupts every unshielded wait. A suspended coroutine resumes with InterruptedException, and
  // termination waits for it to end.
  requestStopNow(root_);
  shutdown();
}

void ExecutorImpl::close() noexcept {
  if (isInForkedProcess()) return;
  const std::shared_ptr<ExecutorImpl> self = shared_from_this();
  shutdown();
  schedule_.cancelNotYetDue();
  if (!currentThreadBlocksTermination()) waitAndJoinThreads();
}

void ExecutorImpl::detachExecutor() noexcept {
  // Only a user's executor that omits close() from its destructor is still running.
  if (!isInForkedProcess() && !isShutdown()) {
    shutdown();
    schedule_.cancelNotYetDue();
  }
  identity_.executor = nullptr;
  // A reporter that is shared belongs to the parent. After a fork, retire() could wait for a thread that no
  // longer exists.
  if (root_.getParent() == nullptr && !isInForkedProcess()) identity_.reporter->retire();
}

bool ExecutorImpl::currentThreadBlocksTermination() const noexcept {
  return CurrentTaskGuard::isOnStack(root_);
}

void ExecutorImpl::blockUntilSet(Event& event) noexcept {
  // A destructor cannot suspend, so it has to block even on an I/O or timer thread.
  const bool wasBlockingForbidden = std::exchange(thisThread.isBlockingForbidden, false);
  shield(event.wait()).get();
  thisThread.isBlockingForbidden = wasBlockingForbidden;
}

void ExecutorImpl::recordThreadStart() {
  registerForkHandler();
  generation_ = processGeneration;
}

void ExecutorImpl::requireSameProcess() const {
  if (!isInForkedProcess()) return;
  throw RejectedExecutionException(
      name_ + " was started before fork(), so its threads do not exist in this process; create a new one");
}

void ExecutorImpl::reportException(const std::exception_ptr& exception) const noexcept {
  UnhandledExceptionReporter::report(identity_.reporter.get(), exception);
}

bool ExecutorImpl::ownsContext(const TaskContext& context) const noexcept {
  for (const TaskContext* ancestor = &context; ancestor != nullptr; ancestor = ancestor->getParent()) {
    if (ancestor == &root_) return true;
    if (ancestor->hasAny(TaskContext::kScope) && !ancestor->getScheduler().blocksThread() &&
        detail::getServices(*ancestor).identity == &identity_)
      return true;
  }
  return false;
}

}  // namespace coexec::detail
