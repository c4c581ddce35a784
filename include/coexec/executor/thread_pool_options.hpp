#pragma once

#include <coexec/executor/executor.hpp>
#include <coexec/executor/rejection_policy.hpp>
#include <coexec/executor/thread_factory.hpp>
#include <coexec/executor/work_queue.hpp>

namespace coexec {

/// When a pool starts workers beyond its core size.
enum class Growth : std::uint8_t {
  /// Once the queue is full, as in Java.
  QueueFirst,
  /// Whenever waiting tasks outnumber idle workers. The queue fills only at the maximum size.
  ThreadsFirst,
};

/// A ThreadPoolExecutor's settings, meant for designated initializers.
struct ThreadPoolOptions {
  /// Appears in thread names, errors and reports. By default, "pool-N".
  std::string name{};
  /// Up to this many workers, each new task starts one. By default availableCpus(), or
  /// maximumPoolSize if only that is given.
  std::optional<Count> corePoolSize{};
  /// Workers beyond the core size start as `growth` says. By default, corePoolSize and at least 1.
  std::optional<Count> maximumPoolSize{};
  /// How long a worker beyond the core size stays idle before it exits.
  Duration keepAliveTime = std::chrono::seconds(60);
  /// Applies keepAliveTime to every worker.
  bool allowCoreThreadTimeOut = false;
  /// Where tasks wait for a worker. By default, its capacity is 1,048,576 tasks.
  WorkQueue workQueue{};
  /// The threads' names, stacks, niceness and CPUs, or your own way to start them.
  ThreadFactory threadFactory{};
  /// Receives each task that arrives when the pool is full or shut down.
  RejectionPolicy rejectionPolicy = RejectionPolicy::abort();

  /// When workers beyond the core size start.
  Growth growth = Growth::QueueFirst;

  /// The pool is full once this many tasks are queued, scheduled, running or suspended. This is what
  /// bounds coroutines, which leave the queue when they start. By default there is no limit.
  std::optional<Count> maxLiveTasks{};
  /// Called on the worker before each run of a task. If it throws, a task that has not started fails with
  /// that exception.
  std::function<void()> beforeExecute{};
  /// Called after each run, with the exception that the task threw, or null.
  std::function<void(std::exception_ptr)> afterExecute{};
  /// Called once, just before the pool counts as terminated.
  std::function<void()> terminated{};
  /// Receives unhandled exceptions, including those of the hooks. By default, each is logged to stderr.
  ExceptionHandler onUnhandledException{};

  /// A task that has been queued for this long never runs: it fails with QueueTimeoutException.
  Duration maxQueueTime = Duration::forever();

  /// Fills the histograms of stats(). See ThreadPoolExecutor::setTiming.
  bool timing = false;
};

}  // namespace coexec
