#pragma once

#include <coexec/base/detail/assert.hpp>
#include <coexec/base/detail/atomic.hpp>
#include <coexec/base/time.hpp>
#include <coexec/executor/pool_stats.hpp>
#include <coexec/runtime/detail/label.hpp>
#include <coexec/runtime/detail/thread_context.hpp>

#include <sys/types.h>

#include <optional>

namespace coexec::detail {

/// A Histogram that one thread writes while others read it.
class HistogramRecorder {
 public:
  static constexpr std::size_t kBucketCount = Histogram::kBucketCount;

  void record(std::chrono::nanoseconds duration) noexcept;
  void addTo(Histogram& total) const noexcept;

 private:
  // Written with relaxed stores, which publish nothing. A reader may see a duration in some fields and not
  // yet in others.
  std::array<Atomic<std::uint64_t>, kBucketCount> counts_{};
  Atomic<std::int64_t> sum_{0};
  Atomic<std::int64_t> max_{0};
};

/// One run: an uninterrupted period that a task spent on a worker.
struct RunRecord {
  Label label;
  Clock::time_point start;
  Clock::duration duration;
  Clock::duration queuedFor;  // negative for a resumption, or if it is not known
};

/// Receives the runs of one worker, on that worker's thread.
class TaskObserver {
 public:
  virtual ~TaskObserver() = default;
  virtual void record(const RunRecord& run) noexcept = 0;
};

/// The interface through which a pool reports to a trace.
class TaskObserverFactory {
 public:
  virtual ~TaskObserverFactory() = default;
  /// Called on the thread of the worker with `index`. Returns null if allocation fails, and is then called
  /// again after the next run.
  virtual TaskObserver* getObserver(std::size_t index) noexcept = 0;

  /// Identifies this factory. Unlike its address, it is never reused.
  const std::uint64_t id = ++createdCount;

 private:
  static inline constinit Atomic<std::uint64_t> createdCount{0};
};

/// The state of one worker, for dumps and watchdogs. Its fields are read one after another while the worker
/// runs.
struct WorkerSnapshot {
  std::size_t index;
  const ThreadContext* threadContext;  // only for comparison, since the thread may have exited
  std::string name;                    // such as "db-1 (thread 4711)"
  bool isActive;
  Clock::time_point blockedSince;

  // The task or resumption that it is running, if it is active.
  std::uint64_t tick;
  Label label;
  Clock::time_point earliestStart;
  bool isStartExact;

  [[nodiscard]] std::string formatTaskName() const {
    return label ? formatLabel(label) : "a resumption or a hook";
  }
};

class ThreadPoolImpl;

/// What one worker publishes for statistics, traces, dumps and watchdogs. Only its own thread writes to it.
///
/// Current task. `tick_` counts the tasks and resumptions that the worker has begun. Reading the clock for
/// each would cost too much, so only some ticks get a timestamp. If the current tick has one, its start time
/// is exact, and otherwise the latest timestamp is a lower bound. Readers do not stop the worker, so their
/// result is a sample that may mix consecutive ticks.
///
/// Thread. attachThread writes the name and ID and then stores `threadContext_`, which publishes them. That
/// points to thread-local storage, so detachThread clears it under the WorkerManager's mutex, and readers
/// lock that mutex.
///
/// Tracing. A trace is destroyed once ThreadPoolImpl::stopTrace returns. The worker sets `isRecording_` and
/// then loads the pool's factory; stopTrace clears the factory and then waits until `isRecording_` is false.
/// These four operations are sequentially consistent, so either the worker sees no factory, or stopTrace
/// waits for it. `observer_` may dangle between traces, and is used only if the current factory has
/// `observerFactoryId_`.
class WorkerMetrics {
 public:
  explicit WorkerMetrics(std::size_t index) noexcept : index_(index) {}
  ~WorkerMetrics() { delete timings_.load(); }

  // --- For the worker's thread

  void attachThread() noexcept;
  /// Under the WorkerManager's mutex.
  void detachThread() noexcept { threadContext_ = nullptr; }

  /// Called before each task or resumption that does not run inline.
  void beginTask() noexcept {
    // Relaxed: only this thread writes it, and it publishes nothing.
    const std::uint64_t tick = tick_.load(kRelaxed) + 1;
    tick_.store(tick, kRelaxed);
    if ((tick & timestampMask_) == 0) [[unlikely]]
      recordTimestamp(tick);
  }
  /// Called after an idle period, which has made the latest timestamp a poor lower bound.
  void timestampNextTask() noexcept { timestampMask_ = 0; }

  void record(ThreadPoolImpl& pool, const RunRecord& run) noexcept;

  // --- For any thread

  [[nodiscard]] std::size_t getIndex() const noexcept { return index_; }
  /// True while the worker may be using a TaskObserverFactory or its observer.
  [[nodiscard]] bool isRecording() const noexcept { return isRecording_.load(); }
  void addTo(PoolStats& stats) const noexcept;

  /// Under the WorkerManager's mutex. Empty unless a thread is attached.
  [[nodiscard]] std::optional<WorkerSnapshot> takeSnapshot(bool isActive,
                                                           Clock::time_point blockedSince) const;

 private:
  struct Timings {
    HistogramRecorder queueWait;
    HistogramRecorder runTime;
  };

  void recordTimestamp(std::uint64_t tick) noexcept;
  void recordTiming(const RunRecord& run) noexcept;
  void notifyObserver(ThreadPoolImpl& pool, const RunRecord& run) noexcept;

  Atomic<std::uint64_t> tick_{0};
  std::uint64_t timestampMask_ = 0;  // 2^n - 1: one tick in 2^n gets a timestamp
  Atomic<std::uint64_t> timestampedTick_{0};
  Atomic<Clock::time_point> timestamp_{Clock::time_point()};

  const std::size_t index_;
  Atomic<const ThreadContext*> threadContext_{nullptr};
  std::array<char, 16> threadName_{};
  pid_t threadId_ = 0;

  Atomic<Timings*> timings_{nullptr};  // allocated at the first timed run, and kept until destruction
  Atomic<bool> isRecording_{false};
  std::uint64_t observerFactoryId_ = 0;
  TaskObserver* observer_ = nullptr;
};

}  // namespace coexec::detail
