#pragma once

#include <coexec/executor/histogram.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace coexec {

/// A snapshot of a pool. It is read without stopping the pool, so under load its counts may differ by the few
/// tasks that were changing state.
struct PoolStats {
  /// The pool's name.
  std::string name;

  /// Workers that exist.
  std::size_t poolSize = 0;
  /// Workers that are running a task or its hooks.
  std::size_t activeCount = 0;
  /// The largest number of workers that have existed simultaneously.
  std::size_t largestPoolSize = 0;
  /// The setting: up to this many workers, each new task starts one.
  std::size_t corePoolSize = 0;
  /// The setting: the maximum number of workers.
  std::size_t maximumPoolSize = 0;

  /// Tasks in the queue.
  std::size_t queueSize = 0;
  /// WorkQueue::kUnbounded if there is no limit.
  std::size_t queueCapacity = 0;

  /// Tasks that are queued, scheduled, running or suspended. Children are part of their parent.
  std::uint64_t liveTasks = 0;
  /// The setting, or empty if there is no limit.
  std::optional<std::size_t> maxLiveTasks;

  /// Tasks that workers have finished with, however they ended. It can lag behind their futures.
  std::uint64_t completed = 0;
  /// Tasks that threw, or that failed without running.
  std::uint64_t failed = 0;
  /// Of those, the ones that were queued for longer than maxQueueTime.
  std::uint64_t expired = 0;
  /// Accepted tasks that were cancelled, evicted, or withdrawn by shutdownNow.
  /// A running one counts once it ends.
  std::uint64_t cancelled = 0;
  /// Calls to the rejection policy.
  std::uint64_t rejected = 0;
  /// Resumptions and children that one worker stole from another.
  std::uint64_t stolen = 0;

  /// From submission to start, for tasks that were submitted and started with timing on.
  Histogram queueWait;
  /// The duration of each run while timing was on. A coroutine starts a new run at each resumption.
  Histogram runTime;
};

}  // namespace coexec
