#pragma once

#include <coexec/base/count.hpp>
#include <coexec/task/runnable.hpp>

#include <functional>
#include <memory>
#include <optional>

namespace coexec {

/// A task's level in a WorkQueue::priority: from 0, which is the lowest and the default, to `levels - 1`.
class Priority {
 public:
  /// Constructs a priority.
  /// @param level The level. A higher level runs first.
  /// @throws std::invalid_argument If `level` is negative.
  explicit Priority(Count level) : level_(level.requireAtLeast(0, "Priority level")) {}

  /// The number given to the constructor. Higher runs first.
  [[nodiscard]] std::size_t level() const noexcept { return level_; }

 private:
  std::size_t level_;
};

/// The interface of a queue of your own, for WorkQueue::custom. Every member is called from many threads
/// concurrently, and none should block. The pool implements waiting, waking and shutdown.
class TaskQueue {
 public:
  virtual ~TaskQueue() = default;

  /// Adds a task, unless the queue is full.
  /// @param task The task, which must be moved from if it is added, and left intact otherwise.
  /// @returns False if the queue is full.
  virtual bool tryPush(Runnable& task) = 0;
  /// Removes the next task. Must not throw. Workers retry for as long as size() is not zero.
  /// @returns The task, or an empty optional if none is available.
  virtual std::optional<Runnable> tryPop() = 0;
  /// Must not throw, and must count every task whose tryPush has returned and that has not been popped.
  [[nodiscard]] virtual std::size_t size() const = 0;
  /// WorkQueue::kUnbounded if there is no limit.
  [[nodiscard]] virtual std::size_t capacity() const = 0;
  /// Implements ThreadPoolExecutor::setQueueCapacity.
  /// @param capacity The new capacity, which is at least 1.
  /// @throws std::logic_error If it is not overridden.
  virtual void setCapacity(std::size_t capacity);
};

namespace detail {
class PoolQueue;
}

/// Selects the queue in which a pool's tasks wait. It is a factory: each pool creates its own queue from it.
class WorkQueue {
 public:
  /// The capacity that a queue without a limit reports.
  static constexpr std::size_t kUnbounded = SIZE_MAX;

  /// The default: like bounded(1 << 20).
  WorkQueue() = default;

  /// A FIFO queue. Its memory follows its length, not its capacity.
  /// @param capacity The maximum number of queued tasks.
  /// @throws std::invalid_argument If `capacity` is below 1.
  static WorkQueue bounded(Count capacity);
  /// A FIFO queue that is never full. So it applies no back-pressure, and under Growth::QueueFirst the pool
  /// stays at its core size.
  static WorkQueue unbounded();
  /// A queue with no capacity, which accepts a task only if a worker is waiting for one.
  static WorkQueue handoff();
  /// A queue with one FIFO for each priority level. A higher level runs first, however long a lower one has
  /// waited.
  /// @param levels The number of levels, from 1 to 64.
  /// @param capacity The maximum number of queued tasks, over all levels.
  /// @throws std::invalid_argument If `levels` is out of range, or `capacity` is below 1.
  static WorkQueue priority(Count levels, Count capacity);

  /// Boost.Lockfree's queue, in which a stalled thread blocks no other. It is slower than bounded.
  /// @param capacity The maximum number of queued tasks.
  /// @throws std::invalid_argument If `capacity` is below 1.
  static WorkQueue lockFreeLinked(Count capacity);
  /// A queue of your own.
  /// @param make Creates the queue. Each pool calls it once, and throws std::invalid_argument if it returns
  ///   null.
  /// @throws std::invalid_argument If `make` is empty.
  static WorkQueue custom(std::function<std::unique_ptr<TaskQueue>()> make);

  /// For the library: creates a pool's queue.
  [[nodiscard]] std::unique_ptr<detail::PoolQueue> createQueue() const;
  /// For the library: true if no queue was chosen.
  [[nodiscard]] bool isDefault() const noexcept { return !factory_; }

 private:
  using Factory = std::function<std::unique_ptr<detail::PoolQueue>()>;

  explicit WorkQueue(Factory factory) noexcept : factory_(std::move(factory)) {}

  Factory factory_;
};

}  // namespace coexec
