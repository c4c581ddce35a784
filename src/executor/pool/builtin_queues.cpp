// The queues behind WorkQueue::bounded, unbounded, priority and handoff.

#include <ranges>

#include "base/text.hpp"
#include "executor/pool/runnable_queue.hpp"

namespace coexec {
namespace detail {
namespace {

/// One FIFO. The SegmentedQueue's tail contains the closed flag, so one CAS checks the closed flag, confirms
/// the length and reserves a slot.
class BoundedQueue final : public CountedQueue {
 public:
  explicit BoundedQueue(std::size_t capacity) : CountedQueue(capacity) {}

  PushResult push(Runnable& task) override {
    compactIfNeeded();
    return entries_.pushIf(task, [this](std::uint64_t length) { return hasCapacity(length); });
  }

  bool pop(Runnable& task) noexcept override { return entries_.popFront(task); }
  bool popIfNext(const FutureCore& job) noexcept override { return entries_.popIfNext(job); }
  void prefetch() const noexcept override { entries_.prefetch(); }

  void open() noexcept override { entries_.open(); }
  void close() noexcept override { entries_.close(); }
  void trim() noexcept override { entries_.trim(); }

  [[nodiscard]] bool hasSurplus() const noexcept override { return entries_.hasSurplus(); }
  [[nodiscard]] bool hasWork() const noexcept override { return entries_.length() != 0; }
  [[nodiscard]] bool isFrontReady() const noexcept override { return entries_.isFrontReady(); }
  [[nodiscard]] bool hasBacklog() const noexcept override {
    return detectBacklog([this] { return entries_.length(); });
  }
  [[nodiscard]] std::uint64_t getDequeueCount() const noexcept override { return entries_.getDequeueCount(); }
  [[nodiscard]] std::size_t size() const noexcept override { return subtractTombstones(entries_.length()); }

 private:
  void compactQueue(std::vector<Runnable>& removed) noexcept override {
    entries_.removeTombstones(removed, [this](Runnable& task) { unmark(task); });
  }

  RunnableQueue entries_;
};

/// One FIFO per level, with a shared closed flag and capacity. The FIFOs themselves are always open and
/// unbounded.
///
/// `pushCount_` contains the closed flag. A push increments it with a CAS, which fails if the closed flag or
/// the count has changed since the capacity check, and then adds its entry to a level. `popCount_` is
/// incremented after an entry has left its level, or if adding it throws. So their difference is never below
/// the number of entries in the levels, and hasWork() is true from the CAS until the entry has been popped.
class PriorityQueue final : public CountedQueue {
 public:
  PriorityQueue(std::size_t levelCount, std::size_t capacity) : CountedQueue(capacity), levels_(levelCount) {
    for (RunnableQueue& level : levels_) level.open();
  }

  PushResult push(Runnable& task) override {
    compactIfNeeded();
    if (const PushResult result = reserveSlot(); result != PushResult::Pushed) return result;
    // A rejection policy may pass on a task from a pool with more levels.
    const std::size_t levelIndex = std::min(RunnableAccess::getPriority(task), levels_.size() - 1);
    try {
      return levels_[levelIndex].pushIf(task, [](std::uint64_t) { return true; });
    } catch (...) {
      ++popCount_;
      throw;
    }
  }

  bool pop(Runnable& task) noexcept override {
    return popFromFirstLevel(std::views::reverse(levels_),
                             [&](RunnableQueue& level) { return level.popFront(task); });
  }

  bool popIfNext(const FutureCore& job) noexcept override {
    return popFromFirstLevel(std::views::reverse(levels_),
                             [&](RunnableQueue& level) { return level.popIfNext(job); });
  }

  void open() noexcept override { pushCount_.fetch_and(~kClosed); }
  void close() noexcept override { pushCount_.fetch_or(kClosed); }
  void trim() noexcept override {
    for (RunnableQueue& level : levels_) level.trim();
  }

  [[nodiscard]] bool hasSurplus() const noexcept override {
    return std::ranges::any_of(levels_, &RunnableQueue::hasSurplus);
  }
  [[nodiscard]] bool hasWork() const noexcept override { return getLength() != 0; }
  [[nodiscard]] bool isFrontReady() const noexcept override {
    return std::ranges::any_of(levels_, &RunnableQueue::isFrontReady);
  }
  [[nodiscard]] bool hasBacklog() const noexcept override {
    return detectBacklog([this] { return getLength(); });
  }
  [[nodiscard]] std::uint64_t getDequeueCount() const noexcept override { return popCount_.load(); }
  [[nodiscard]] std::size_t size() const noexcept override { return subtractTombstones(getLength()); }
  [[nodiscard]] std::size_t getPriorityLevelCount() const noexcept override { return levels_.size(); }

 private:
  static constexpr std::uint64_t kClosed = std::uint64_t{1} << 63;

  // Reads `popCount_` first, so that the difference cannot be negative.
  [[nodiscard]] std::uint64_t getLength() const noexcept {
    const std::uint64_t popCount = popCount_.load();
    const std::uint64_t pushCount = pushCount_.load() & ~kClosed;
    COEXEC_ASSERT(popCount <= pushCount);
    return pushCount - popCount;
  }

  bool popForEviction(Runnable& task) noexcept override {
    return popWithRetry([&] {
      return popFromFirstLevel(levels_, [&](RunnableQueue& level) { return level.popFront(task); });
    });
  }

  PushResult reserveSlot() noexcept {
    for (Backoff backoff;; backoff.pause()) {
      std::uint64_t pushCount = pushCount_.load();
      if ((pushCount & kClosed) != 0) return PushResult::Closed;
      // Relaxed: a stale value only overstates the length, and is then refreshed. The cache keeps producers
      // off the consumers' cache line.
      if (!hasCapacity(pushCount - cachedPopCount_.load(kRelaxed))) {
        const std::uint64_t popCount = popCount_.load();
        if (popCount > pushCount) continue;  // `pushCount` is stale
        cachedPopCount_.store(popCount, kRelaxed);
        if (!hasCapacity(pushCount - popCount)) {
          if (compactionCount_.load() == 0 && popCount_.load() == popCount) return PushResult::Full;
          continue;
        }
      }
      if (pushCount_.compare_exchange_strong(pushCount, pushCount + 1)) return PushResult::Pushed;
    }
  }

  /// Tries only the first level that is not empty. If that fails because a push or a compaction is in
  /// progress, a later level must not overtake it.
  bool popFromFirstLevel(std::ranges::range auto&& levels,
                         std::predicate<RunnableQueue&> auto tryPop) noexcept {
    for (RunnableQueue& level : levels) {
      if (!level.isFrontReady() && level.length() == 0) continue;
      if (!tryPop(level)) return false;
      ++popCount_;
      return true;
    }
    return false;
  }

  // A removed entry leaves the tombstone count before it is added to `popCount_`, and in between it looks
  // live. So reserveSlot reports Full only if no compaction is in progress and `popCount_` has not changed.
  void compactQueue(std::vector<Runnable>& removed) noexcept override {
    ++compactionCount_;
    for (RunnableQueue& level : levels_) {
      level.removeTombstones(removed, [this](Runnable& task) {
        unmark(task);
        ++popCount_;
      });
    }
    --compactionCount_;
  }

  std::vector<RunnableQueue> levels_;
  alignas(kFalseSharingRange) Atomic<std::uint64_t> pushCount_{kClosed};
  Atomic<std::uint64_t> cachedPopCount_{0};
  Atomic<unsigned> compactionCount_{0};
  alignas(kFalseSharingRange) Atomic<std::uint64_t> popCount_{0};
};

/// A queue with no capacity, which accepts a task only for a worker that is waiting.
///
/// Invariant: waiting workers = `offerCount_` + pushes that own an offer + entries in `inTransit_`. A push
/// takes an offer, and then either adds an entry or returns the offer. A worker stops waiting only by taking
/// an entry or an offer, not necessarily its own. So every accepted task has a worker that must take it, and
/// withdrawOffer spins only while a push is in progress. pop() always fails, since a worker that is not
/// waiting would take an entry that another depends on. `inTransit_` contains the closed flag.
class HandoffQueue final : public PoolQueue {
 public:
  PushResult push(Runnable& task) override {
    if (!tryTakeOffer()) return PushResult::Full;
    PushResult result = PushResult::Full;
    try {
      result = inTransit_.pushIf(task, [](std::uint64_t) { return true; });
    } catch (...) {
      ++offerCount_;
      throw;
    }
    if (result != PushResult::Pushed) ++offerCount_;
    return result;
  }

  bool offerWorker() noexcept override {
    ++offerCount_;
    return true;
  }

  void withdrawOffer(Runnable& task) noexcept override {
    for (Backoff backoff; !inTransit_.popFront(task) && !tryTakeOffer();) backoff.pause();
  }

  bool pop(Runnable& /*task*/) noexcept override { return false; }
  void open() noexcept override { inTransit_.open(); }
  void close() noexcept override { inTransit_.close(); }

  [[nodiscard]] bool hasWork() const noexcept override { return inTransit_.length() != 0; }
  [[nodiscard]] bool isFrontReady() const noexcept override { return inTransit_.isFrontReady(); }
  [[nodiscard]] std::size_t size() const noexcept override { return 0; }
  [[nodiscard]] std::size_t capacity() const override { return 0; }
  void setCapacity(std::size_t /*capacity*/) override {
    throwLogicError("setQueueCapacity: a handoff queue has no capacity; use WorkQueue::bounded");
  }

 private:
  bool tryTakeOffer() noexcept {
    std::size_t count = offerCount_.load();
    while (count > 0) {
      if (offerCount_.compare_exchange_weak(count, count - 1)) return true;
    }
    return false;
  }

  RunnableQueue inTransit_;
  alignas(kFalseSharingRange) Atomic<std::size_t> offerCount_{0};
};

}  // namespace
}  // namespace detail

WorkQueue WorkQueue::bounded(Count capacity) {
  const std::size_t limit =
      capacity.requireAtLeast(1, "WorkQueue::bounded: capacity (for no queue, use WorkQueue::handoff())");
  return WorkQueue([limit] { return std::make_unique<detail::BoundedQueue>(limit); });
}

WorkQueue WorkQueue::unbounded() {
  return WorkQueue([] { return std::make_unique<detail::BoundedQueue>(kUnbounded); });
}

WorkQueue WorkQueue::handoff() {
  return WorkQueue([] { return std::make_unique<detail::HandoffQueue>(); });
}

WorkQueue WorkQueue::priority(Count levels, Count capacity) {
  constexpr std::size_t kMaxLevelCount = 64;
  const std::size_t levelCount = levels.requireAtLeast(1, "WorkQueue::priority: levels");
  const std::size_t limit = capacity.requireAtLeast(1, "WorkQueue::priority: capacity");
  if (levelCount > kMaxLevelCount)
    detail::throwInvalidArgument("WorkQueue::priority supports at most {} levels, not {}", kMaxLevelCount,
                                 levelCount);
  return WorkQueue(
      [levelCount, limit] { return std::make_unique<detail::PriorityQueue>(levelCount, limit); });
}

std::unique_ptr<detail::PoolQueue> WorkQueue::createQueue() const {
  return factory_ ? factory_() : std::make_unique<detail::BoundedQueue>(std::size_t{1} << 20);
}

}  // namespace coexec
