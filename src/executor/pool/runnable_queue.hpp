#pragma once

#include "executor/pool/pool_queue.hpp"

namespace coexec::detail {

/// A SegmentedQueue of Runnables. An entry is a Runnable's words: its vtable, and then its storage, which for
/// a job starts with the FutureCore's address. A successful push or pop transfers ownership.
class RunnableQueue : public SegmentedQueue {
 public:
  PushResult pushIf(Runnable& task, std::predicate<std::uint64_t> auto hasCapacity) {
    const PushResult result = push(RunnableAccess::getWords(task), hasCapacity);
    if (result == PushResult::Pushed) RunnableAccess::setVtable(task, nullptr);
    return result;
  }

  bool popFront(Runnable& task) noexcept {
    COEXEC_ASSERT(!task);
    QueueEntry entry;
    if (!popIf(entry, [](const QueueEntry&) { return true; })) return false;
    RunnableAccess::setWords(task, entry);
    return true;
  }

  bool popIfNext(const FutureCore& job) noexcept {
    std::array<std::uintptr_t, 2> prefix;
    return popIf(prefix, [&job](const auto& words) {
      return isQueuedJob(words[0]) && words[1] == reinterpret_cast<std::uintptr_t>(&job);
    });
  }

  /// The entry may be stale and its job destroyed, which is harmless since a prefetch cannot fault.
  void prefetch() const noexcept {
    const auto [vtable, job] = peekAhead();
    if (isQueuedJob(vtable) || vtable == reinterpret_cast<std::uintptr_t>(&kJobVtable))
      FutureCore::prefetch(reinterpret_cast<void*>(job));
  }

  /// Moves tombstones to `removed` while that has unused capacity, and calls `onRemoved` with each. No entry
  /// can be popped during the compaction, so each job that it examines is alive.
  void removeTombstones(std::vector<Runnable>& removed, FunctionRef<void(Runnable&)> onRemoved) noexcept {
    const auto discard = [&](const QueueEntry& entry) {
      if (removed.size() == removed.capacity() || !isQueuedJob(entry[0]) ||
          !reinterpret_cast<FutureCore*>(entry[1])->isTombstone())
        return false;
      RunnableAccess::setWords(removed.emplace_back(), entry);
      onRemoved(removed.back());
      return true;
    };
    compactQueue(discard);
  }

 private:
  static bool isQueuedJob(std::uintptr_t vtable) noexcept {
    return vtable == reinterpret_cast<std::uintptr_t>(&kQueuedJobVtable);
  }
};

/// The base of the bounded and priority queues: a capacity against which tombstones do not count.
///
/// A push compacts the queue once there are many tombstones and at least as many as live entries. So they use
/// bounded memory, and a compaction costs amortized constant time per tombstone.
///
/// A popped tombstone stays in the tombstone count until its consumer calls unmark(). During that interval
/// the number of live entries is understated by one.
class CountedQueue : public PoolQueue {
 public:
  [[nodiscard]] std::size_t capacity() const final { return capacity_.load(); }
  void setCapacity(std::size_t capacity) final { capacity_.store(capacity); }

 protected:
  explicit CountedQueue(std::size_t capacity) noexcept : capacity_(capacity) {}

  [[nodiscard]] bool hasCapacity(std::uint64_t entryCount) const noexcept {
    const std::size_t limit = capacity_.load();
    return entryCount < limit || entryCount - limit < getTombstoneCount();
  }

  [[nodiscard]] std::size_t subtractTombstones(std::uint64_t entryCount) const noexcept {
    return entryCount - std::min(entryCount, getTombstoneCount());
  }

  [[nodiscard]] bool hasPoppableEntries() const noexcept final { return hasWork(); }

  void compactIfNeeded() noexcept {
    constexpr std::uint64_t kMinTombstonesToCompact = selectForModelCheck(1024, 2);
    if (getTombstoneCount() >= kMinTombstonesToCompact) compactIfMostlyTombstones();
  }

  /// Moves tombstones to `removed`, within its capacity, and unmarks them.
  virtual void compactQueue(std::vector<Runnable>& removed) noexcept = 0;

 private:
  [[gnu::noinline]] void compactIfMostlyTombstones() noexcept {
    if (getTombstoneCount() < size()) return;
    // Releasing a job may run a user's destructor, so it is deferred until pops can proceed again.
    std::vector<Runnable> removed;
    try {
      removed.reserve(getTombstoneCount());
    } catch (const std::bad_alloc&) {
      return;  // a later push tries again
    }
    compactQueue(removed);
  }

  Atomic<std::size_t> capacity_;
};

}  // namespace coexec::detail
