#pragma once

#include <coexec/executor/detail/batch.hpp>
#include <coexec/executor/scheduled_future.hpp>
#include <coexec/task/future_task.hpp>

#include <functional>
#include <memory>
#include <string>

#define COEXEC_ADVISE_REPEATING                                                                             \
  "a periodic task is a callable that needs no argument but a std::stop_token, followed by two durations; " \
  "a Task runs only once, so pass a function that returns one"

namespace coexec {

/// Receives an unhandled exception. It may be called from several threads concurrently.
using ExceptionHandler = std::function<void(std::exception_ptr)>;

namespace detail {
class CustomExecutorImpl;
ExecutorImpl& getImpl(const Executor& executor) noexcept;
}  // namespace detail

/// An object that runs work. All members may be called from any thread.
///
/// To write your own, override doExecute, and call close() first in your destructor.
class Executor {
  template <WorkRange Range>
  using InvokeAllWait = Wait<detail::InvokeAll<WorkResult<detail::ElementOf<Range>>>>;
  template <WorkRange Range>
  using InvokeAnyWait = Wait<detail::InvokeAny<WorkResult<detail::ElementOf<Range>>>>;

 public:
  Executor(Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  /// Does not wait for tasks, which is why a subclass's destructor calls close().
  virtual ~Executor();

  /// Runs `work` without a future. What it throws goes to onUnhandledException.
  /// @param work A callable, which may take a std::stop_token first and may return a Task, or a Task.
  /// @throws RejectedExecutionException If the executor is full or shut down, under the default rejection
  ///   policy.
  template <Work W>
    requires(!std::same_as<std::remove_cvref_t<W>, Runnable>)
  void execute(W&& work) {
    impl_->admitRunnable(Runnable(std::forward<W>(work)));
  }
  /// Runs a Runnable, such as a queued task that shutdownNow() returned.
  /// @param task The task, which the executor takes over.
  /// @throws RejectedExecutionException If the executor is full or shut down, under the default rejection
  ///   policy.
  /// @throws std::logic_error If `task` is empty.
  void execute(Runnable task);
  /// Runs a FutureTask.
  /// @param task The task, which stays usable and receives the outcome.
  /// @throws RejectedExecutionException If the executor is full or shut down, under the default rejection
  ///   policy.
  template <typename T>
  void execute(const FutureTask<T>& task) {
    execute(task.runnable());
  }
  COEXEC_OTHERWISE(execute, COEXEC_ADVISE_WORK);

  /// Runs `work` with `arguments`.
  /// @param work A callable, which may take a std::stop_token first and may return a Task, or a Task.
  /// @param arguments The arguments of `work`, which are stored by value.
  /// @returns The task's future.
  /// @throws RejectedExecutionException If the executor is full or shut down, under the default rejection
  ///   policy.
  /// @throws std::invalid_argument If `work` is a null pointer or an empty std::function.
  template <typename W, typename... Arguments>
    requires Work<W, Arguments...>
  Future<WorkResult<W, Arguments...>> submit(W&& work, Arguments&&... arguments) {
    detail::CoreRef job = detail::makeJob(std::forward<W>(work), std::forward<Arguments>(arguments)...);
    impl_->admitNewJob(*job);
    return Future<WorkResult<W, Arguments...>>(std::move(job));
  }
  COEXEC_OTHERWISE(submit, COEXEC_ADVISE_WORK_WITH_ARGUMENTS);

  /// Runs a range of tasks, and waits for all of them. The tasks are submitted, and `timeout` starts, when
  /// the wait starts.
  /// @param tasks The work items. An lvalue range is copied from.
  /// @param timeout Tasks that are unfinished after this time are cancelled.
  /// @param stragglers Whether the wait lasts until the tasks that it cancels have exited.
  /// @returns A waitable for a vector of futures, all done, in input order.
  /// @throws RejectedExecutionException From the wait, if the executor rejects a task.
  /// @throws InterruptedException From the wait, if the waiting task has a stop request.
  template <WorkRange Range>
  InvokeAllWait<Range> invokeAll(Range&& tasks, Duration timeout = Duration::forever(),
                                 Stragglers stragglers = Stragglers::Wait) {
    return makeBatchWait<detail::InvokeAll<WorkResult<detail::ElementOf<Range>>>>(
        detail::makeJobsFromRange(std::forward<Range>(tasks)), timeout, stragglers);
  }
  template <WorkRange Range>
  InvokeAllWait<Range> invokeAll(Range&& tasks, Stragglers stragglers) {
    return invokeAll(std::forward<Range>(tasks), Duration::forever(), stragglers);
  }
  /// Runs several tasks, which may have different result types, and waits for all of them.
  /// @param tasks The work items, which are submitted when the wait starts.
  /// @returns A waitable for a tuple of futures, all done.
  /// @throws RejectedExecutionException From the wait, if the executor rejects a task.
  /// @throws InterruptedException From the wait, if the waiting task has a stop request.
  template <Work... W>
  Wait<detail::InvokeEach<WorkResult<W>...>> invokeAll(W&&... tasks) {
    return makeBatchWait<detail::InvokeEach<WorkResult<W>...>>(
        detail::makeJobVector(detail::makeJob(std::forward<W>(tasks))...));
  }
  COEXEC_OTHERWISE(invokeAll, "invokeAll takes work items, or a range of them; " COEXEC_ADVISE_WORK);

  /// Runs tasks until one succeeds, and then cancels the others. The tasks are submitted, and `timeout`
  /// starts, when the wait starts.
  /// @param tasks A range of work items, or several work items with a common result type.
  /// @param timeout The longest time to wait for a success.
  /// @param stragglers Whether the wait lasts until the tasks that it cancels have exited.
  /// @returns A waitable for the value of the first task to succeed.
  /// @throws ExecutionException From the wait, with the last task's exception, if no task succeeds.
  /// @throws TimeoutException From the wait, if `timeout` expires first.
  /// @throws std::invalid_argument From the wait, if `tasks` is empty.
  /// @throws RejectedExecutionException From the wait, if the executor rejects a task.
  /// @throws InterruptedException From the wait, if the waiting task has a stop request.
  template <WorkRange Range>
  InvokeAnyWait<Range> invokeAny(Range&& tasks, Duration timeout = Duration::forever(),
                                 Stragglers stragglers = Stragglers::Wait) {
    return makeBatchWait<detail::InvokeAny<WorkResult<detail::ElementOf<Range>>>>(
        detail::makeJobsFromRange(std::forward<Range>(tasks)), timeout, stragglers);
  }
  template <WorkRange Range>
  InvokeAnyWait<Range> invokeAny(Range&& tasks, Stragglers stragglers) {
    return invokeAny(std::forward<Range>(tasks), Duration::forever(), stragglers);
  }
  template <Work... W, typename T = std::common_type_t<WorkResult<W>...>>
  Wait<detail::InvokeAny<T>> invokeAny(W&&... tasks) {
    return makeBatchWait<detail::InvokeAny<T>>(
        detail::makeJobVector(detail::makeJobWithResult<T>(std::forward<W>(tasks))...));
  }
  COEXEC_OTHERWISE(
      invokeAny,
      "invokeAny takes work items with a common result type, or a range of them; " COEXEC_ADVISE_WORK);

  /// Runs `work` once, after `delay`. The task is accepted or rejected now, and is neither rejected nor
  /// evicted when the delay expires.
  /// @param work A callable, which may take a std::stop_token first and may return a Task, or a Task.
  /// @param delay The time until it runs, on the executor's clock.
  /// @returns The task's future.
  /// @throws RejectedExecutionException If the executor is shut down, or is a pool at maxLiveTasks.
  template <Work W>
  ScheduledFuture<WorkResult<W>> schedule(W&& work, Duration delay) {
    return scheduleJob<WorkResult<W>>(detail::makeJob(std::forward<W>(work)), delay, {});
  }
  COEXEC_OTHERWISE(schedule, "schedule takes work and then a duration; " COEXEC_ADVISE_WORK);

  /// Runs `callable` periodically, catching up if it falls behind. Executions never overlap. An exception
  /// ends them, and goes to onUnhandledException immediately.
  /// @param callable A callable, which may take a std::stop_token and may return a Task.
  /// @param initialDelay The time until the first execution.
  /// @param period The time between the starts of consecutive executions.
  /// @returns A future that stays pending until the task fails or is cancelled.
  /// @throws RejectedExecutionException If the executor is shut down, or is a pool at maxLiveTasks.
  /// @throws std::invalid_argument If `period` is not above zero.
  template <RepeatableWork W>
  ScheduledFuture<void> scheduleAtFixedRate(W&& callable, Duration initialDelay, Duration period) {
    return scheduleJob<void>(detail::makeSettableJob<void>(std::forward<W>(callable)), initialDelay,
                             {detail::Repetition::Kind::FixedRate, period});
  }
  COEXEC_OTHERWISE(scheduleAtFixedRate, COEXEC_ADVISE_REPEATING);

  /// Runs `callable` periodically, with a fixed pause between executions. An exception ends them, and goes to
  /// onUnhandledException immediately.
  /// @param callable A callable, which may take a std::stop_token and may return a Task.
  /// @param initialDelay The time until the first execution.
  /// @param delay The time between the end of one execution and the start of the next.
  /// @returns A future that stays pending until the task fails or is cancelled.
  /// @throws RejectedExecutionException If the executor is shut down, or is a pool at maxLiveTasks.
  /// @throws std::invalid_argument If `delay` is not above zero.
  template <RepeatableWork W>
  ScheduledFuture<void> scheduleWithFixedDelay(W&& callable, Duration initialDelay, Duration delay) {
    return scheduleJob<void>(detail::makeSettableJob<void>(std::forward<W>(callable)), initialDelay,
                             {detail::Repetition::Kind::FixedDelay, delay});
  }
  COEXEC_OTHERWISE(scheduleWithFixedDelay, COEXEC_ADVISE_REPEATING);

  /// Rejects new tasks, cancels periodic tasks and scheduled tasks whose delay has not expired, and waits for
  /// all other tasks, ignoring stop requests. Called from one of this executor's own tasks, it does not wait.
  void close() noexcept { impl_->close(); }

 protected:
  /// Constructs the base of a user's executor.
  /// @param name Appears in errors and reports.
  /// @param onUnhandledException Receives unhandled exceptions. If it is empty, they go to stderr.
  explicit Executor(std::string name, ExceptionHandler onUnhandledException = {});
  Executor() : Executor("executor") {}
  explicit Executor(std::shared_ptr<detail::ExecutorImpl> impl) noexcept : impl_(std::move(impl)) {}

  /// Arranges for `task.run()` to be called, or throws to reject the task.
  /// @param task A new task. Destroying it without running it cancels it.
  virtual void doExecute(Runnable task) = 0;

  /// Arranges for `resumption.run()` to be called. By default, calls doExecute.
  /// @param resumption Continues a coroutine that was accepted earlier. If it is destroyed without running,
  ///   the coroutine gets a stop request and continues on the library's fallback thread.
  virtual void doResume(Runnable resumption) { doExecute(std::move(resumption)); }

 private:
  friend class detail::CustomExecutorImpl;
  friend detail::ExecutorImpl& detail::getImpl(const Executor& executor) noexcept;

  template <typename Op>
  Wait<Op> makeBatchWait(std::vector<detail::CoreRef> jobs, Duration timeout = Duration::forever(),
                         Stragglers stragglers = Stragglers::Wait) {
    return detail::makeWait<Op>(detail::Batch{impl_.get(), std::move(jobs), timeout, stragglers});
  }

  template <typename T>
  ScheduledFuture<T> scheduleJob(detail::CoreRef job, Duration delay, detail::Repetition repetition) {
    std::shared_ptr<const detail::DueTime> dueTime = impl_->getSchedule().add(job, delay, repetition);
    return {std::move(job), std::move(dueTime)};
  }

  std::shared_ptr<detail::ExecutorImpl> impl_;
};

inline detail::ExecutorImpl& detail::getImpl(const Executor& executor) noexcept { return *executor.impl_; }

}  // namespace coexec
