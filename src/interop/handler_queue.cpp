#include <coexec/interop/detail/handler_queue.hpp>

namespace coexec::detail {

struct HandlerQueue::Dispatch final : Continuation, PoolAllocated {
  Dispatch(HandlerQueue& owner, SharedKeepAlive reference)
      : Continuation{run, reference ? &owner.executor_.getRootContext() : &owner.rejectedContext_},
        queue(owner.shared_from_this()),
        keepAlive(std::move(reference)) {}

  static void run(Continuation& continuation) noexcept {
    const std::unique_ptr<Dispatch> self(static_cast<Dispatch*>(&continuation));
    self->queue->runOldest(*self->context);
  }

  std::shared_ptr<HandlerQueue> queue;
  SharedKeepAlive keepAlive;
};

HandlerQueue::HandlerQueue(ExecutorImpl& executor) noexcept
    : executor_(executor), rejectedContext_(getFallbackContext().getScheduler(), nullptr, 0) {
  requestStopNow(rejectedContext_);
}

HandlerQueue::SharedKeepAlive HandlerQueue::acquireKeepAlive() noexcept {
  std::unique_lock guard(mutex_);
  SharedKeepAlive keepAlive = keepAlive_.lock();
  if (keepAlive || isClosed_) return keepAlive;
  guard.unlock();
  try {
    const SharedKeepAlive acquired = std::make_shared<const KeepAlive>(KeepAlive::acquire(executor_));
    const std::lock_guard secondGuard(mutex_);
    keepAlive = keepAlive_.lock();  // another thread may have acquired one meanwhile
    if (!keepAlive) keepAlive_ = keepAlive = acquired;
  } catch (...) {
    guard.lock();
    const bool wasReported = std::exchange(hasReportedRejection_, true);
    guard.unlock();
    if (!wasReported) reportUnhandled(executor_.getRootContext(), std::current_exception());
  }
  return keepAlive;
}

void HandlerQueue::post(Runnable handler) {
  const SharedKeepAlive keepAlive =
      acquireKeepAlive();  // outlasts resumeLast, during which the Dispatch may end
  auto dispatch = std::make_unique<Dispatch>(*this, keepAlive);
  {
    const std::lock_guard guard(mutex_);
    handlers_.push_back(std::move(handler));
    if (isClosed_) return;
  }
  Scheduler& scheduler = dispatch->context->getScheduler();
  scheduler.resumeLast(*dispatch.release());
}

void HandlerQueue::runOldest(TaskContext& context) noexcept {
  std::unique_lock guard(mutex_);
  if (isClosed_) return;
  COEXEC_ASSERT(!handlers_.empty());
  Runnable handler = std::move(handlers_.front());
  handlers_.pop_front();
  ++runningCount_;
  guard.unlock();
  if (const auto failure = captureException([&] { RunnableAccess::runInContext(handler, context); }))
    reportUnhandled(executor_.getRootContext(), failure);
  guard.lock();
  COEXEC_ASSERT(runningCount_ > 0);
  if (--runningCount_ == 0) idle_.notify_all();
}

void HandlerQueue::close() noexcept {
  std::unique_lock guard(mutex_);
  isClosed_ = true;
  idle_.wait(guard, [this] { return runningCount_ == 0; });
}

void HandlerQueue::destroyPendingHandlers() noexcept {
  for (;;) {
    Runnable dropped;  // destroyed after the lock is released, since its destructor may post
    const std::lock_guard guard(mutex_);
    COEXEC_ASSERT(isClosed_);
    if (handlers_.empty()) return;
    dropped = std::move(handlers_.front());
    handlers_.pop_front();
  }
}

}  // namespace coexec::detail
