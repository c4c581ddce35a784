#pragma once

#include <coexec/base/detail/function_ref.hpp>
#include <coexec/base/detail/prefetch.hpp>
#include <coexec/base/detail/synchronization.hpp>

#include <array>
#include <concepts>
#include <cstdint>
#include <vector>

namespace coexec::detail {

inline constexpr std::size_t kEntryWords = 5;
inline constexpr std::uint64_t kSegmentSlots = selectForModelCheck(1024, 2);

struct QueueSlot {
  Atomic<std::uint64_t> sequence;  // the position of the entry in `words` plus 1, or 0 if unused
  std::array<Atomic<std::uintptr_t>, kEntryWords> words;
};

struct Segment {
  QueueSlot* slots = nullptr;
  Atomic<std::uint64_t> base{0};  // the position of its first slot
  Atomic<Segment*> next{nullptr};
  Segment* nextFree = nullptr;

  [[nodiscard]] QueueSlot& getSlot(std::uint64_t position) const noexcept {
    return slots[position % kSegmentSlots];
  }
};

/// Allocates a queue's segments, without a lock. A segment stays mapped until the pool is destroyed, so a
/// thread with a stale pointer to it can still read it safely.
class SegmentPool {
 public:
  SegmentPool() = default;
  /// Every segment must have been deallocated.
  ~SegmentPool();

  /// Throws std::bad_alloc.
  Segment& allocate();
  void deallocate(Segment& segment) noexcept;

  /// Returns true if more than a few free segments are resident in memory.
  [[nodiscard]] bool hasSurplus() const noexcept;
  /// Releases the pages of the surplus segments to the system. They then read as zero.
  void trim() noexcept;

 private:
  /// A stack of free segments that is immune to the ABA problem, because `top_` changes in only two ways: an
  /// exchange takes the whole chain, and a CAS from null installs one. Neither depends on a link that was
  /// read earlier, and only the thread that has taken a chain accesses its `nextFree` links.
  ///
  /// To pop one segment, a thread takes the chain and puts the remainder back, so `top_` may be null while
  /// the list is not empty. `count_` distinguishes the two cases. It is updated after `top_`, so it may be
  /// briefly too high, which causes a retry, or too low (even negative), which causes an extra allocation.
  class FreeList {
   public:
    Segment* takeAll() noexcept { return top_.exchange(nullptr); }
    Segment* takeOne() noexcept;
    void putOne(Segment& segment) noexcept;
    [[nodiscard]] std::int64_t getCount() const noexcept { return count_.load(); }

   private:
    void putChain(Segment* chain) noexcept;

    Atomic<Segment*> top_{nullptr};
    Atomic<std::int64_t> count_{0};
  };

  FreeList resident_;
  FreeList released_;
};

using QueueEntry = std::array<std::uintptr_t, kEntryWords>;

enum class PushResult : std::uint8_t { Pushed, Full, Closed };

/// A FIFO of plain words for many producers and consumers, whose memory use follows its length. Entries have
/// consecutive positions, which map to slots in a linked list of segments.
///
/// - `tail_` is the next position to push, and contains the closed flag. A producer claims a position with
///   one CAS, so a push is ordered wholly before or after close(). It then writes the slot, and publishes it
///   by storing `sequence`.
/// - `head_` is the next position to pop. A consumer first copies the slot and then claims it with one CAS.
///   It writes to no slot, so a segment is free as soon as `head_` has passed it.
/// - The thread that claims a segment's last position advances `tailSegment_` or `headSegment_`.
/// - `cachedHead_` is an earlier value of `head_`, which keeps producers off the consumers' cache line.
///
/// A thread may load a segment pointer that is stale, or whose segment has since been reused. That is safe
/// because segments stay mapped and positions never repeat. A producer uses a segment only if its `base`
/// covers the position, and a consumer uses a slot only if its `sequence` matches the position. If the slot
/// is overwritten while a consumer copies it, `head_` has changed, so the CAS fails and the copy is
/// discarded.
///
/// No call takes a lock, but a thread that stalls just after its CAS delays those behind it. PushResult::Full
/// and length() depend only on `head_` and `tail_`, so a stall never makes the queue appear full or of length
/// 0.
class SegmentedQueue {
 public:
  /// Starts closed.
  SegmentedQueue();
  ~SegmentedQueue();

  /// Pushes `entry` if the queue is open and `hasCapacity(length)`. Throws std::bad_alloc with nothing
  /// changed.
  PushResult push(const QueueEntry& entry, std::predicate<std::uint64_t> auto hasCapacity) {
    for (Backoff backoff;; backoff.pause()) {
      std::uint64_t position = tail_.load();
      if ((position & kClosed) != 0) return PushResult::Closed;
      // Relaxed: an old value only overstates the length, and is then refreshed.
      if (!hasCapacity(position - cachedHead_.load(kRelaxed))) {
        const std::uint64_t head = head_.load();
        if (head > position) continue;  // `position` is stale, or the queue is frozen
        cachedHead_.store(head, kRelaxed);
        if (!hasCapacity(position - head)) {
          if (head_.load() == head) return PushResult::Full;
          continue;  // a compaction may have changed the tombstone count that hasCapacity uses
        }
      }
      Segment& segment = *tailSegment_.load();
      const std::uint64_t offset = position - segment.base.load();
      if (offset < kSegmentSlots - 1) {
        if (!tail_.compare_exchange_strong(position, position + 1)) continue;
        prefetchForWrite(&segment.getSlot(position + kPrefetchDistance));
      } else if (offset != kSegmentSlots - 1 || !claimLastSlot(segment, position)) {
        continue;
      }
      writeSlot(segment.getSlot(position), position, entry);
      return PushResult::Pushed;
    }
  }

  /// Copies the first `Words` words of the front entry to `entry`, and pops it if `shouldPop(entry)`. Also
  /// returns false if the queue is empty or frozen, or the front entry is still being written.
  template <std::size_t Words>
  bool popIf(std::array<std::uintptr_t, Words>& entry,
             std::predicate<const std::array<std::uintptr_t, Words>&> auto shouldPop) noexcept {
    for (Backoff backoff;; backoff.pause()) {
      std::uint64_t position = head_.load();
      Segment& segment = *headSegment_.load();
      const QueueSlot& slot = segment.getSlot(position);
      // Acquire: pairs with the release in writeSlot. A frozen or stale position matches no slot.
      if (slot.sequence.load(kAcquire) != position + 1) return false;
      readSlot(slot, entry);
      if (!shouldPop(entry)) return false;
      if (!head_.compare_exchange_strong(position, position + 1)) continue;
      if (position % kSegmentSlots == kSegmentSlots - 1) retireHeadSegment(segment);
      return true;
    }
  }

  /// Returns the first two words of an entry shortly behind the front, or zeros. Relaxed: they are only
  /// prefetch hints, and may be stale.
  [[nodiscard]] std::array<std::uintptr_t, 2> peekAhead() const noexcept {
    constexpr std::uint64_t kDistance = 4;
    const std::uint64_t position = head_.load(kRelaxed) + kDistance;
    const Segment& segment = *headSegment_.load();
    __builtin_prefetch(&segment.getSlot(position + 2 * kDistance));
    const QueueSlot& slot = segment.getSlot(position);
    if (slot.sequence.load(kRelaxed) != position + 1) return {};
    return {slot.words[0].load(kRelaxed), slot.words[1].load(kRelaxed)};
  }

  /// Returns true if the front entry is published. It is cheap to poll, since it does not read `tail_`.
  [[nodiscard]] bool isFrontReady() const noexcept {
    const std::uint64_t position = head_.load();
    return headSegment_.load()->getSlot(position).sequence.load() == position + 1;
  }

  /// Removes each entry for which `discard` returns true, and keeps the others in order. It freezes `head_`,
  /// so pops fail until it returns; pushes continue. Does nothing if another compaction is in progress.
  void compactQueue(FunctionRef<bool(const QueueEntry&)> discard) noexcept;

  void open() noexcept { tail_.fetch_and(~kClosed); }
  void close() noexcept { tail_.fetch_or(kClosed); }
  void trim() noexcept { segmentPool_.trim(); }

  [[nodiscard]] bool hasSurplus() const noexcept { return segmentPool_.hasSurplus(); }
  [[nodiscard]] std::uint64_t getDequeueCount() const noexcept { return head_.load() & ~kFrozen; }
  [[nodiscard]] std::uint64_t length() const noexcept {
    const std::uint64_t dequeueCount = getDequeueCount();
    const std::uint64_t enqueueCount = tail_.load() & ~kClosed;
    COEXEC_ASSERT(dequeueCount <= enqueueCount);
    return enqueueCount - dequeueCount;
  }

 private:
  static constexpr std::uint64_t kClosed = std::uint64_t{1} << 63;  // in tail_
  static constexpr std::uint64_t kFrozen = std::uint64_t{1} << 63;  // in head_, during a compaction
  static constexpr std::size_t kPrefetchDistance = 24;

  static void writeSlot(QueueSlot& slot, std::uint64_t position, const QueueEntry& entry) noexcept {
#pragma GCC unroll 8
    for (std::size_t word = 0; word < kEntryWords; ++word) slot.words[word].store(entry[word], kRelaxed);
    // Release: pairs with the acquire in popIf, which then sees the words.
    slot.sequence.store(position + 1, kRelease);
  }

  template <std::size_t Words>
  static void readSlot(const QueueSlot& slot, std::array<std::uintptr_t, Words>& entry) noexcept {
    // Relaxed: the caller has acquired `sequence`, which pairs with the release in writeSlot.
#pragma GCC unroll 8
    for (std::size_t word = 0; word < Words; ++word) entry[word] = slot.words[word].load(kRelaxed);
  }

  bool claimLastSlot(Segment& segment, std::uint64_t position);
  void retireHeadSegment(Segment& segment) noexcept;
  std::vector<Segment*> collectSegments(std::uint64_t first, std::uint64_t end) const;

  alignas(kFalseSharingRange) Atomic<std::uint64_t> tail_{kClosed};
  Atomic<Segment*> tailSegment_;
  Atomic<std::uint64_t> cachedHead_{0};
  alignas(kFalseSharingRange) Atomic<std::uint64_t> head_{0};
  Atomic<Segment*> headSegment_;
  alignas(kFalseSharingRange) SegmentPool segmentPool_;
};

}  // namespace coexec::detail
