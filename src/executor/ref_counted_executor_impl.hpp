#pragma once

#include <coexec/executor/detail/executor_impl.hpp>

namespace coexec::detail {

/// A new task, as a continuation that an executor queues together with resumptions. Running it deletes it.
struct QueuedTask final : Continuation, IntrusiveListNode, PoolAllocated {
  /// The task runs in `root`, with the calling thread's context snapshot. `reference` is null if the executor
  /// has one keep-alive reference for its whole queue. Throws what capturing the snapshot throws.
  QueuedTask(TaskContext& root, KeepAlive reference, Runnable&& work);

  /// The default step: runs the task unless the executor has a stop request, and deletes this object.
  static void runUnlessStopped(Continuation& continuation) noexcept;
  /// Runs the task, and reports what it throws.
  void runTask() noexcept;

  KeepAlive keepAlive;  // before `task`, so that termination follows the destruction of its captures
  Runnable task;
};

/// The base of every executor but the thread pool, which tracks its outstanding work per worker instead.
///
/// `keepAliveCount_` counts queued tasks, running tasks, suspended coroutines and other keep-alive
/// references, plus one until shutdown. It shares its word with the shutdown flag, so acquireKeepAlive either
/// precedes shutdown and delays termination, or fails. The count cannot rise from zero, so exactly one thread
/// lowers it to zero, and that thread terminates the executor. `self_` keeps this object alive until then.
class RefCountedExecutorImpl : public ExecutorImpl {
 public:
  template <std::derived_from<RefCountedExecutorImpl> Derived, typename... Arguments>
  static std::shared_ptr<Derived> create(Arguments&&... arguments) {
    auto executor = std::make_shared<Derived>(std::forward<Arguments>(arguments)...);
    executor->self_ = executor;
    return executor;
  }

  void acquireKeepAlive() override;
  void copyKeepAlive() noexcept override;
  void releaseKeepAlive() noexcept override;
  void onCoroutineStarted() noexcept final { copyKeepAlive(); }
  void onCoroutineEnded() noexcept final { releaseKeepAlive(); }

  void shutdown() noexcept final;
  [[nodiscard]] bool isShutdown() const noexcept override {
    return (keepAliveCount_.load() & kShutdown) != 0;
  }

 protected:
  using ExecutorImpl::ExecutorImpl;
  ~RefCountedExecutorImpl() = default;

  void rejectNewTasks() noexcept;
  /// Called just before the terminated event is set.
  virtual void onTerminated() noexcept {}

 private:
  static constexpr std::uint64_t kShutdown = std::uint64_t{1} << 63;

  Atomic<std::uint64_t> keepAliveCount_{1};
  std::shared_ptr<ExecutorImpl> self_;
};

}  // namespace coexec::detail
