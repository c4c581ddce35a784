#pragma once

#include <coexec/compose/scope.hpp>
#include <coexec/executor/detail/executor_impl.hpp>

#include <deque>

namespace coexec::detail {

/// A scope whose children run on a given executor, wherever its body runs. The stop requests of both the body
/// and that executor reach the children. It has a keep-alive reference to the executor, and its children are
/// dispatched as resumptions, so they are never rejected.
class ExecutorScope final : public ScopeCore, Listener {
 public:
  /// Throws RejectedExecutionException if `executor` is shut down, unless `parent` is within one of its
  /// tasks.
  ExecutorScope(TaskContext& parent, Continuation& done, ExecutorImpl* executor);
  ~ExecutorScope() override;

  /// Runs `job` on this thread if it has not started and the body runs on the same executor. So a body that
  /// blocks a worker makes progress without a second worker.
  void tryRunInline(const CoreRef& job, TaskContext* childContext) noexcept {
    if (isBodyOnExecutor_) tryRunChildInline(job, childContext);
  }

  [[nodiscard]] std::size_t getParallelism() const noexcept { return keepAlive_->getParallelism(); }

 private:
  Scheduler& selectChildScheduler() noexcept override { return keepAlive_->selectChildScheduler(); }
  void scheduleChildStart(const CoreRef& job, TaskContext& childContext) override;
  void notify(WakeList& wakeups) noexcept override { getBodyContext().requestStop(wakeups); }

  void acceptVisitor(WaitVisitor& visitor) override {
    // If the body is one of the executor's tasks, the visitor reaches the scope through that task instead.
    if (StopState* stopState = getBodyContext().findStopState(); stopState != nullptr && !isBodyOnExecutor_)
      visitor.visit(*stopState);
  }

  KeepAlive keepAlive_;
  StopState* executorStopState_ = nullptr;  // not null while this scope listens to it
  bool isBodyOnExecutor_;
};

/// The jobs that the body of an ExecutorScope has spawned and not yet taken, oldest first. The destructor
/// cancels those that have not started, since the scope would otherwise wait for a worker to reach them.
class InFlightJobQueue {
 public:
  explicit InFlightJobQueue(ExecutorScope& scope) : scope_(scope) {}
  InFlightJobQueue(const InFlightJobQueue&) = delete;
  InFlightJobQueue& operator=(const InFlightJobQueue&) = delete;
  ~InFlightJobQueue();

  [[nodiscard]] std::size_t size() const noexcept { return jobs_.size(); }
  void spawn(CoreRef job);

  /// Waits until the oldest job is done.
  Wait<FutureWait> awaitOldest();
  /// Removes the oldest job, which must be done. If it failed, rethrows its exception unwrapped.
  CoreRef takeOldest();

 private:
  struct SpawnedJob {
    CoreRef job;
    TaskContext* childContext = nullptr;
  };

  ExecutorScope& scope_;
  std::deque<SpawnedJob> jobs_;
};

template <typename Body>
using ExecutorScopeOperation =
    ScopeOperation<Body, ExecutorScope, ExecutorImpl*, std::reference_wrapper<ExecutorScope>>;

}  // namespace coexec::detail
