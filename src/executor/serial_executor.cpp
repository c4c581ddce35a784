#include <coexec/executor/serial_executor.hpp>

#include <mutex>

#include "executor/ref_counted_executor_impl.hpp"

namespace coexec {
namespace detail {
namespace {

/// Queues tasks and resumptions in one FIFO, and runs them in batches. A batch is a continuation on the
/// parent: this object itself. Each keep-alive reference to this executor includes one to the parent, so the
/// parent runs batches even after its own shutdown.
///
/// Invariant: while the queue is not empty, a batch is scheduled or running. At most one is scheduled and at
/// most one is running, which is what serializes the tasks. Both conditions are decided with the push or pop
/// under `lock_`, which is why the queue is not an Inbox.
///
/// `lock_` guards the fields after it. New tasks share `queueKeepAlive_`, which lasts until the queue is next
/// found empty, so that most submissions touch no reference count.
class SerialExecutorImpl final : public RefCountedExecutorImpl, Continuation {
 public:
  SerialExecutorImpl(Executor& executor, ExecutorImpl& parent)
      : RefCountedExecutorImpl(executor, parent.getName() + " (serial)", parent),
        Continuation{runScheduledBatch, &parent.getRootContext()},
        parent_(parent) {}

  void admitRunnable(Runnable&& task) override {
    auto queued = std::make_unique<QueuedTask>(getRootContext(), KeepAlive(), std::move(task));
    if (!isShutdown() && !parent_.isInForkedProcess()) {
      const std::lock_guard guard(lock_);
      if (queueKeepAlive_) {
        queue_.push(*queued.release());
        return;
      }
    }
    KeepAlive keepAlive = KeepAlive::acquire(*this);
    enqueue(*queued.release(), std::move(keepAlive));
  }

  void resume(Continuation& continuation) noexcept override { enqueue(continuation, {}); }

  void acquireKeepAlive() override {
    const KeepAlive parentKeepAlive = KeepAlive::acquire(parent_);
    RefCountedExecutorImpl::acquireKeepAlive();
    parent_.copyKeepAlive();
  }
  void copyKeepAlive() noexcept override {
    parent_.copyKeepAlive();
    RefCountedExecutorImpl::copyKeepAlive();
  }
  void releaseKeepAlive() noexcept override {
    const KeepAlive parentKeepAlive(&parent_);   // takes over the reference to the parent
    RefCountedExecutorImpl::releaseKeepAlive();  // may destroy this object
  }

  [[nodiscard]] bool isShutdown() const noexcept override {
    return RefCountedExecutorImpl::isShutdown() || parent_.isShutdown();
  }
  void blockUntilSet(Event& event) noexcept override { parent_.blockUntilSet(event); }

 private:
  /// Keeps this object and its parent alive for a batch. close() does not wait for these references.
  struct BatchReferences {
    std::shared_ptr<ExecutorImpl> self;
    KeepAlive parent;
  };

  /// `keepAlive` becomes the queue's, unless it is null or the queue has one.
  void enqueue(Continuation& continuation, KeepAlive keepAlive) noexcept {
    {
      const std::lock_guard guard(lock_);
      queue_.push(continuation);
      if (!queueKeepAlive_) queueKeepAlive_ = std::move(keepAlive);
      if (isRunning_ || !tryReserveBatch()) return;
    }
    parent_.resume(*this);
  }

  /// Under the lock. Returns false if a batch is scheduled already; otherwise the caller must schedule one.
  bool tryReserveBatch() noexcept {
    if (scheduledBatch_.self) return false;
    scheduledBatch_ = {shared_from_this(), KeepAlive::copy(parent_)};
    return true;
  }

  static void runScheduledBatch(Continuation& continuation) noexcept {
    auto& self = static_cast<SerialExecutorImpl&>(continuation);
    std::unique_lock guard(self.lock_);
    const BatchReferences references = std::move(self.scheduledBatch_);
    guard.unlock();
    COEXEC_ASSERT(references.self != nullptr);
    self.runBatch();
  }

  /// Runs a bounded number of continuations, so that the parent's other work is not starved. Returns true if
  /// more are queued, and false if none is or another thread is running them.
  bool runBatch() noexcept {
    constexpr unsigned kMaxBatchSize = 64;
    KeepAlive released;  // destroyed after the lock is released
    std::unique_lock guard(lock_);
    if (std::exchange(isRunning_, true)) return false;
    for (unsigned count = 0; count < kMaxBatchSize && !(dequeued_.empty() && queue_.empty());) {
      if (dequeued_.empty()) dequeued_.append(queue_);
      guard.unlock();
      for (; count < kMaxBatchSize && !dequeued_.empty(); ++count) runContinuation(*dequeued_.pop());
      guard.lock();
    }
    isRunning_ = false;
    if (dequeued_.empty() && queue_.empty()) {
      released = std::move(queueKeepAlive_);
      return false;
    }
    if (!tryReserveBatch()) return true;
    guard.unlock();
    parent_.resumeLast(*this);
    return true;
  }

  void waitAndJoinThreads() noexcept override {
    // The caller may be blocking the only thread on which the parent could run a batch.
    if (CurrentTaskGuard::isOnStack(parent_.getRootContext())) {
      while (runBatch()) {
      }
    }
    RefCountedExecutorImpl::waitAndJoinThreads();
  }

  ExecutorImpl& parent_;
  alignas(kFalseSharingRange)
      IntrusiveQueue<Continuation> dequeued_;  // owned by the thread that set isRunning_
  alignas(kFalseSharingRange) SpinLock lock_;
  IntrusiveQueue<Continuation> queue_;
  KeepAlive queueKeepAlive_;
  BatchReferences scheduledBatch_;
  bool isRunning_ = false;
};

}  // namespace
}  // namespace detail

SerialExecutor::SerialExecutor(Executor& parent)
    : Executor(detail::RefCountedExecutorImpl::create<detail::SerialExecutorImpl>(*this,
                                                                                  detail::getImpl(parent))) {}

}  // namespace coexec
