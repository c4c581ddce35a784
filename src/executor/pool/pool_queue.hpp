#pragma once

#include <coexec/executor/work_queue.hpp>

#include <algorithm>

#include "queue/segmented_queue.hpp"

namespace coexec::detail {

/// Pauses long enough for a busy worker to dequeue work that it has just produced, and for far less time than
/// a wake-up takes.
inline void pauseToObserveProgress() noexcept { pauseCpu(48); }

/// A pool's queue of new tasks. All members may be called from any thread.
///
/// Closing. While the queue is closed, pushes fail and pops continue. It starts closed. The WorkerManager
/// opens it when a worker starts, and closes it at shutdown and before the last worker exits. Every
/// implementation keeps the closed flag in a word that each push updates with a sequentially consistent
/// read-modify-write, before its task becomes visible. So a push either follows close() and fails, or
/// precedes it, and then hasWork() is true until the task is popped. A worker that calls close() and then
/// finds no work can therefore exit without leaving a task that no worker will run. The same ordering serves
/// rules 1 and 2 of IdleWorkerSet.
///
/// Tombstones. A job that is cancelled, expires or runs inline cannot be removed from the middle of the
/// queue. Its entry stays as a tombstone, which stands for no work. Only a marked entry, one with
/// kQueuedJobVtable, can become a tombstone. The thread that claims the job sets the job's tombstone flag and
/// calls recordTombstone(), both under the job's lock. The thread that removes the entry calls unmark(),
/// which takes that lock if it sees the flag, before it decrements the count. So each decrement follows its
/// increment, and the pool outlives the call to recordTombstone().
class PoolQueue {
 public:
  virtual ~PoolQueue() = default;

  /// Moves from `task` only if it is pushed.
  virtual PushResult push(Runnable& task) = 0;
  /// Moves the next entry into `task`, which must be empty. May fail while a push or a compaction is in
  /// progress, in which case hasWork() is true.
  virtual bool pop(Runnable& task) noexcept = 0;
  /// Removes `job`'s entry if it is the next one. The caller then owns that entry's reference.
  virtual bool popIfNext(const FutureCore& /*job*/) noexcept { return false; }
  /// Prefetches an upcoming job, for a worker that is processing a backlog.
  virtual void prefetch() const noexcept {}
  /// Like pop, but retries while an entry is in the queue. For a thread that is not a worker.
  bool popReliably(Runnable& task) noexcept {
    return popWithRetry([&] { return pop(task); });
  }
  /// Like popReliably, but removes the oldest entry of the lowest priority.
  bool evict(Runnable& task) noexcept {
    // Relaxed and not a read-modify-write: detectBacklog only checks whether the value has changed, as a
    // hint.
    evictionCount_.store(evictionCount_.load(kRelaxed) + 1, kRelaxed);
    return popForEviction(task);
  }

  [[nodiscard]] virtual std::size_t getPriorityLevelCount() const noexcept { return 1; }

  virtual void open() noexcept = 0;
  virtual void close() noexcept = 0;

  /// True if the queue contains an entry, even a tombstone, or a push is in progress.
  [[nodiscard]] virtual bool hasWork() const noexcept = 0;
  /// A hint that pop would succeed, which is cheap to poll.
  [[nodiscard]] virtual bool isFrontReady() const noexcept { return hasWork(); }
  /// True if there is work that the running workers are not keeping up with. May pause to measure that.
  [[nodiscard]] virtual bool hasBacklog() const noexcept { return hasWork(); }
  /// The number of entries removed so far, or 0 if the queue does not count them.
  [[nodiscard]] virtual std::uint64_t getDequeueCount() const noexcept { return 0; }

  [[nodiscard]] virtual std::size_t size() const noexcept = 0;
  [[nodiscard]] virtual std::size_t capacity() const = 0;
  virtual void setCapacity(std::size_t capacity) = 0;
  /// True if it has much unused memory, which trim releases.
  [[nodiscard]] virtual bool hasSurplus() const noexcept { return false; }
  virtual void trim() noexcept {}

  /// Called when a worker becomes idle. Returns true if that adds capacity, and the worker must then call
  /// withdrawOffer when it stops waiting.
  virtual bool offerWorker() noexcept { return false; }
  /// Fills `task` if a push has used the offer.
  virtual void withdrawOffer(Runnable& /*task*/) noexcept {}

  void recordTombstone() noexcept { ++tombstoneCount_; }
  /// Marks the job of `task` as no longer queued, if it is marked. Called after a pop, or instead of a
  /// successful push. Returns what the entry was.
  FutureCore::DequeueResult unmark(Runnable& task) noexcept { return releaseEntry(task, /*claim=*/false); }
  /// Like unmark, and claims the job's body in the same atomic step if it is unclaimed.
  FutureCore::DequeueResult unmarkAndClaim(Runnable& task) noexcept {
    return releaseEntry(task, /*claim=*/true);
  }

 protected:
  [[nodiscard]] std::uint64_t getTombstoneCount() const noexcept { return tombstoneCount_.load(); }

  virtual bool popForEviction(Runnable& task) noexcept { return popReliably(task); }

  /// True if a pop that has failed should be retried.
  [[nodiscard]] virtual bool hasPoppableEntries() const noexcept { return size() != 0; }

  /// Implements hasBacklog for a queue that has a getDequeueCount, by measuring the dequeue rate. Evictions
  /// raise that count too, so any eviction during the measurement counts as a backlog.
  [[nodiscard]] bool detectBacklog(std::invocable auto countEntries) const noexcept {
    // In dequeues per pause. Above this rate, another worker would only contend for the head of the queue.
    constexpr std::uint64_t kSaturatedRate = 8;
    const std::uint64_t initialDequeueCount = getDequeueCount();
    const std::uint64_t initialEvictionCount = evictionCount_.load(kRelaxed);
    const std::uint64_t entryCount = countEntries();
    if (entryCount == 0) return false;
    // Reading the counts takes their cache lines from the workers, which slows them. So a rate that is only
    // somewhat too low is measured again, over a longer time.
    for (const unsigned pauseCount : {1, 3}) {
      for (unsigned count = 0; count < pauseCount; ++count) pauseToObserveProgress();
      const std::uint64_t progress = getDequeueCount() - initialDequeueCount;
      if (progress >= std::min(entryCount, pauseCount * kSaturatedRate))
        return evictionCount_.load(kRelaxed) != initialEvictionCount;
      if (progress < kSaturatedRate / 4) break;
    }
    return true;
  }

  bool popWithRetry(std::predicate auto tryPop) noexcept {
    for (Backoff backoff; !tryPop(); backoff.pause()) {
      if (!hasPoppableEntries()) return false;
    }
    return true;
  }

 private:
  FutureCore::DequeueResult releaseEntry(Runnable& task, bool claim) noexcept {
    if (RunnableAccess::getVtable(task) != &kQueuedJobVtable) return FutureCore::DequeueResult::Unclaimed;
    RunnableAccess::setVtable(task, &kJobVtable);
    const FutureCore::DequeueResult entry = RunnableAccess::getJob(task)->leaveQueue(claim);
    if (entry == FutureCore::DequeueResult::Tombstone || entry == FutureCore::DequeueResult::ClaimedByPool) {
      COEXEC_ASSERT(tombstoneCount_.load(kRelaxed) > 0);
      --tombstoneCount_;
    }
    return entry;
  }

  alignas(kFalseSharingRange) Atomic<std::uint64_t> tombstoneCount_{0};
  alignas(kFalseSharingRange) Atomic<std::uint64_t> evictionCount_{0};
};

}  // namespace coexec::detail
