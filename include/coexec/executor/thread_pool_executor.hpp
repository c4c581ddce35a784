#pragma once

#include <coexec/base/cpus.hpp>
#include <coexec/executor/detail/deferred_callable.hpp>
#include <coexec/executor/executor_service.hpp>
#include <coexec/executor/pool_stats.hpp>
#include <coexec/executor/thread_pool_options.hpp>

namespace coexec {
namespace detail {

class ThreadPoolImpl;

Task<> admitWhenCapacityAvailable(ThreadPoolImpl& pool, FutureCore& job, Priority priority);

/// The operation behind submitWhenRoom.
template <typename T>
class SubmitWhenRoom : public CoroutineOperation<SubmitWhenRoom<T>> {
 public:
  SubmitWhenRoom(ThreadPoolImpl& pool, CoreRef job, Priority priority) noexcept
      : pool_(pool), job_(std::move(job)), priority_(priority) {}
  SubmitWhenRoom(SubmitWhenRoom&&) noexcept = default;

  Task<> run(const TaskContext& /*context*/) { return admitWhenCapacityAvailable(pool_, *job_, priority_); }
  Future<T> finish() {
    this->takeTaskResult();
    return Future<T>(std::move(job_));
  }

 private:
  ThreadPoolImpl& pool_;
  CoreRef job_;
  Priority priority_;
};

}  // namespace detail

/// A pool of worker threads, sized and bounded like Java's. Threads start when work arrives.
///
/// A new task starts a worker if there are fewer than the core size, and is otherwise queued. If the queue is
/// full, it starts a worker, up to the maximum size. Otherwise it goes to the rejection policy.
class ThreadPoolExecutor : public ExecutorService {
  template <typename W, typename... Arguments>
  using SubmitWait = Wait<detail::SubmitWhenRoom<WorkResult<W, Arguments...>>>;

 public:
  /// The settings.
  using Options = ThreadPoolOptions;

  /// Constructs a pool with no threads yet.
  /// @param options The settings.
  /// @throws std::invalid_argument If a setting is out of range or contradicts another.
  explicit ThreadPoolExecutor(Options options);
  ThreadPoolExecutor() : ThreadPoolExecutor(Options{}) {}
  ThreadPoolExecutor(ThreadPoolExecutor&) = delete;
  /// See ~ExecutorService.
  ~ThreadPoolExecutor() override;

  // --- Priorities.

  using Executor::execute;
  using Executor::submit;

  /// Like Executor::execute, with a priority.
  /// @param priority The task's level in a WorkQueue::priority.
  /// @param work A callable, which may take a std::stop_token first and may return a Task, or a Task.
  /// @throws RejectedExecutionException If the executor is full or shut down, under the default rejection
  ///   policy.
  /// @throws std::invalid_argument If the queue does not have the level `priority`.
  template <Work W>
  void execute(Priority priority, W&& work) {
    admitTask(priority, Runnable(std::forward<W>(work)));
  }
  /// Runs a FutureTask with a priority.
  /// @param priority The task's level in a WorkQueue::priority.
  /// @param task The task, which stays usable and receives the outcome.
  /// @throws RejectedExecutionException If the executor is full or shut down, under the default rejection
  ///   policy.
  /// @throws std::invalid_argument If the queue does not have the level `priority`.
  template <typename T>
  void execute(Priority priority, const FutureTask<T>& task) {
    admitTask(priority, task.runnable());
  }

  /// Like Executor::submit, with a priority.
  /// @param priority The task's level in a WorkQueue::priority.
  /// @param work A callable, which may take a std::stop_token first and may return a Task, or a Task.
  /// @param arguments The arguments of `work`, which are stored by value.
  /// @returns The task's future.
  /// @throws RejectedExecutionException If the executor is full or shut down, under the default rejection
  ///   policy.
  /// @throws std::invalid_argument If the queue does not have the level `priority`.
  template <typename W, typename... Arguments>
    requires Work<W, Arguments...>
  Future<WorkResult<W, Arguments...>> submit(Priority priority, W&& work, Arguments&&... arguments) {
    detail::CoreRef job = detail::makeJob(std::forward<W>(work), std::forward<Arguments>(arguments)...);
    admitTask(priority, detail::RunnableAccess::createFirstEntry(*job));
    return Future<WorkResult<W, Arguments...>>(std::move(job));
  }

  // --- Back-pressure.

  /// Submits a task unless the pool is full. It never calls the rejection policy.
  /// @param priority The task's level in a WorkQueue::priority.
  /// @param work A callable, which may take a std::stop_token first and may return a Task, or a Task. It is
  ///   left intact if the pool is full, as are `arguments`.
  /// @param arguments The arguments of `work`, which are stored by value.
  /// @returns The task's future, or an empty optional if the pool is full.
  /// @throws RejectedExecutionException If the pool is shut down.
  /// @throws std::invalid_argument If the queue does not have the level `priority`.
  template <typename W, typename... Arguments>
    requires Work<W, Arguments...>
  [[nodiscard]] std::optional<Future<WorkResult<W, Arguments...>>> trySubmit(W&& work,
                                                                             Arguments&&... arguments) {
    return trySubmit(Priority(0), std::forward<W>(work), std::forward<Arguments>(arguments)...);
  }
  template <typename W, typename... Arguments>
    requires Work<W, Arguments...>
  [[nodiscard]] std::optional<Future<WorkResult<W, Arguments...>>> trySubmit(Priority priority, W&& work,
                                                                             Arguments&&... arguments) {
    using T = WorkResult<W, Arguments...>;
    using Body = detail::DeferredCallable<detail::BoundWork<W, Arguments...>>;
    auto* job = new detail::Job<T, Body, std::decay_t<W>>(std::in_place, [] { return Body(); });
    Future<T> future{detail::CoreRef(job)};
    Body& body = job->getBody();
    Runnable entry = detail::RunnableAccess::createFirstEntry(*job);
    // Every path must fill `body` or leave it empty before `entry` is destroyed. See DeferredCallable.
    try {
      if (tryAdmitTask(priority, entry)) {
        body.emplace(
            [&] { return detail::bindWork(std::forward<W>(work), std::forward<Arguments>(arguments)...); });
        return future;
      }
    } catch (...) {
      job->markExceptionHandled();  // the caller gets this exception, so the job reports nothing
      body.leaveEmpty();
      throw;
    }
    body.leaveEmpty();
    return std::nullopt;
  }
  COEXEC_OTHERWISE(trySubmit, COEXEC_ADVISE_WORK_WITH_ARGUMENTS);

  /// Waits until the pool has capacity, and then submits a task. Waiting submitters are served in FIFO order.
  /// It never calls the rejection policy.
  /// @param priority The task's level in a WorkQueue::priority. It applies once the task is queued.
  /// @param work A callable, which may take a std::stop_token first and may return a Task, or a Task.
  /// @param arguments The arguments of `work`, which are stored by value.
  /// @returns A waitable for the task's future.
  /// @throws RejectedExecutionException From the wait, if the pool is shut down.
  /// @throws InterruptedException From the wait, if the waiting task has a stop request.
  /// @throws std::invalid_argument From the wait, if the queue does not have the level `priority`.
  template <typename W, typename... Arguments>
    requires Work<W, Arguments...>
  SubmitWait<W, Arguments...> submitWhenRoom(W&& work, Arguments&&... arguments) {
    return submitWhenRoom(Priority(0), std::forward<W>(work), std::forward<Arguments>(arguments)...);
  }
  template <typename W, typename... Arguments>
    requires Work<W, Arguments...>
  SubmitWait<W, Arguments...> submitWhenRoom(Priority priority, W&& work, Arguments&&... arguments) {
    return detail::makeWait<detail::SubmitWhenRoom<WorkResult<W, Arguments...>>>(
        pool_, detail::makeJob(std::forward<W>(work), std::forward<Arguments>(arguments)...), priority);
  }
  COEXEC_OTHERWISE(submitWhenRoom, COEXEC_ADVISE_WORK_WITH_ARGUMENTS);

  // --- Settings of a running pool. A call that throws changes nothing.

  /// Changes the core size.
  /// @param size The new corePoolSize.
  /// @throws std::invalid_argument If `size` is negative or above the maximum size.
  void setCorePoolSize(Count size);
  /// Changes the maximum size.
  /// @param size The new maximumPoolSize.
  /// @throws std::invalid_argument If `size` is below 1 or below the core size.
  void setMaximumPoolSize(Count size);
  /// Changes both sizes in one step, so that the order of the changes does not matter.
  /// @param corePoolSize The new core size.
  /// @param maximumPoolSize The new maximum size.
  /// @throws std::invalid_argument If `corePoolSize` is negative, or `maximumPoolSize` is below 1 or below
  ///   `corePoolSize`.
  void resize(Count corePoolSize, Count maximumPoolSize);
  /// Changes the keep-alive time immediately, also for workers that are already idle.
  /// @param time The new keepAliveTime.
  /// @throws std::invalid_argument If `time` is negative, or is zero while core workers may time out.
  void setKeepAliveTime(Duration time);
  /// Sets whether core workers exit when they have been idle for keepAliveTime.
  /// @param allow True to apply keepAliveTime to every worker.
  /// @throws std::invalid_argument If `allow` is true and keepAliveTime is zero.
  void setAllowCoreThreadTimeOut(bool allow);
  /// Changes the queue's capacity. Reducing it keeps the tasks that are already queued.
  /// @param capacity The new capacity, in tasks.
  /// @throws std::invalid_argument If `capacity` is below 1.
  /// @throws std::logic_error If the queue cannot be resized.
  void setQueueCapacity(Count capacity);
  /// Changes the rejection policy. A call of the old policy that is in progress continues.
  /// @param policy The policy for later rejections.
  void setRejectionPolicy(const RejectionPolicy& policy);
  /// Changes the thread factory.
  /// @param factory The factory for workers that start later.
  void setThreadFactory(ThreadFactory factory);

  /// Enables or disables the clock reads that fill the histograms of stats().
  /// @param on True to enable them. Disabling them keeps what the histograms have recorded.
  void setTiming(bool on) noexcept;

  /// Whether the histograms of stats() are being filled.
  [[nodiscard]] bool timing() const noexcept;
  /// The name in its options, or the "pool-N" that it was given.
  [[nodiscard]] const std::string& name() const noexcept;
  /// Up to this many workers, each new task starts one.
  [[nodiscard]] std::size_t corePoolSize() const noexcept;
  /// The maximum number of workers.
  [[nodiscard]] std::size_t maximumPoolSize() const noexcept;
  /// How long a worker beyond the core size stays idle before it exits.
  [[nodiscard]] std::chrono::nanoseconds keepAliveTime() const noexcept;
  /// Whether keepAliveTime applies to every worker.
  [[nodiscard]] bool allowCoreThreadTimeOut() const noexcept;
  /// WorkQueue::kUnbounded if there is no limit, and 0 for a handoff.
  [[nodiscard]] std::size_t queueCapacity() const;
  /// The current policy, which a new one can wrap.
  [[nodiscard]] RejectionPolicy rejectionPolicy() const;
  /// A copy of the current factory.
  [[nodiscard]] ThreadFactory threadFactory() const;

  /// Starts an idle worker if there are fewer than the core size.
  /// @returns True if it started one.
  bool prestartCoreThread();
  /// Starts idle workers up to the core size.
  /// @returns The number of workers that it started.
  std::size_t prestartAllCoreThreads();

  // --- Counts. Each is a snapshot.

  /// All the counts, and the histograms.
  [[nodiscard]] PoolStats stats() const;

  /// Workers that exist, busy or idle.
  [[nodiscard]] std::size_t poolSize() const noexcept;
  /// Workers that are running a task or its hooks.
  [[nodiscard]] std::size_t activeCount() const noexcept;
  /// The largest number of workers that have existed simultaneously.
  [[nodiscard]] std::size_t largestPoolSize() const noexcept;
  /// Tasks in the queue. A lockFreeLinked or custom one counts cancelled tasks until a worker reaches them.
  [[nodiscard]] std::size_t queueSize() const noexcept;
  /// Tasks that are queued, running, suspended or completed.
  [[nodiscard]] std::uint64_t taskCount() const noexcept;
  /// Tasks that workers have finished with, however they ended. It can lag behind their futures.
  [[nodiscard]] std::uint64_t completedTaskCount() const noexcept;
  /// Calls to the rejection policy.
  [[nodiscard]] std::uint64_t rejectedCount() const noexcept;

 private:
  friend class detail::ThreadPoolImpl;

  ThreadPoolExecutor(std::in_place_t tag, const std::shared_ptr<detail::ThreadPoolImpl>& impl);

  void admitTask(Priority priority, Runnable task);
  bool tryAdmitTask(Priority priority, Runnable& task);

  detail::ThreadPoolImpl& pool_;
};

/// Creates a pool with a fixed number of workers and an unbounded queue.
/// @param threads The core size and the maximum size.
/// @throws std::invalid_argument If `threads` is below 1.
[[nodiscard]] ThreadPoolExecutor fixedThreadPool(Count threads);
/// Creates a pool with one worker and an unbounded queue.
[[nodiscard]] ThreadPoolExecutor singleThreadExecutor();
/// Creates a pool with no queue. A task goes to an idle worker or starts a new one, and a worker exits after
/// it has been idle for 60 s.
[[nodiscard]] ThreadPoolExecutor cachedThreadPool();

}  // namespace coexec
