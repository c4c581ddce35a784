#pragma once

#include <coexec/base/count.hpp>
#include <coexec/base/detail/manual_lifetime.hpp>
#include <coexec/base/detail/misuse.hpp>
#include <coexec/base/detail/synchronization.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>

namespace coexec {

/// A FIFO of exact capacity for any number of producers and consumers. No call takes a lock or blocks.
///
/// A thread that stalls inside a call makes its one slot unavailable: until it continues, tryPop may report
/// empty, or tryPush full, on reaching that slot. To wait for an item or for capacity, use Channel.
/// @tparam T The type of the items.
template <std::move_constructible T>
class MpmcQueue {
 public:
  /// Allocates every slot.
  /// @param capacity The maximum number of items.
  /// @throws std::invalid_argument If `capacity` is below 1.
  explicit MpmcQueue(Count capacity)
      : capacity_(capacity.requireAtLeast(1, "MpmcQueue's capacity")),
        lapStride_(std::bit_ceil(capacity_ | 3)),
        slots_(std::make_unique<Slot[]>(capacity_)) {}

  MpmcQueue(const MpmcQueue&) = delete;
  MpmcQueue& operator=(const MpmcQueue&) = delete;

  /// Destroys the remaining items.
  ~MpmcQueue() {
    // Relaxed: no other thread uses it now.
    for (std::size_t index = 0; index < capacity_; ++index) {
      if ((slots_[index].sequence.load(detail::kRelaxed) & (lapStride_ - 1)) == kFilled)
        slots_[index].item.destroy();
    }
  }

  /// Adds an item at the back, unless the queue is full. If the item's constructor throws, the exception
  /// propagates and no item is added.
  /// @param value What the item is constructed from.
  /// @returns False if the queue is full, in which case `value` is not moved from.
  template <typename Value = T>
    requires detail::kCanMake<T, Value>
  [[nodiscard]] bool tryPush(Value&& value) {
    std::uint64_t lap = 0;
    Slot* slot = claimSlot(tail_, lap, [](std::uint64_t phase) { return phase == kVacant; });
    if (slot == nullptr) return false;
    COEXEC_ASSERT(slot->sequence.load(detail::kRelaxed) == lap + kVacant);
    SlotGuard slotGuard{*slot, lap + kPoisoned};
    slot->item.emplace([&]() -> T { return T(std::forward<Value>(value)); });
    slotGuard.sequence = lap + kFilled;
    return true;
  }

  /// Removes the item at the front. If moving it throws, the item is destroyed and the exception propagates.
  /// @returns The item, or std::nullopt if the queue is empty.
  [[nodiscard]] std::optional<T> tryPop() {
    std::uint64_t lap = 0;
    while (Slot* slot = claimSlot(head_, lap, [](std::uint64_t phase) { return phase - kFilled <= 1; })) {
      const SlotGuard slotGuard{*slot, lap + lapStride_};
      // Relaxed: claimSlot has acquired this value, and only this thread may change it.
      if (slot->sequence.load(detail::kRelaxed) == lap + kPoisoned) continue;
      const std::unique_ptr<T, ItemDestroyer> item(std::addressof(slot->item.value()));
      return std::optional<T>(std::in_place, std::move(*item));
    }
    return std::nullopt;
  }

  /// Returns the capacity that was passed to the constructor. It is not rounded up.
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

 private:
  // This is Vyukov's bounded queue. A position, in `head_` or `tail_`, is a lap plus a slot index. A lap is a
  // multiple of `lapStride_`, a power of two that exceeds every phase and is at least the capacity. A slot's
  // `sequence` is a lap plus one of the phases below, and says which call may use the slot next:
  //
  // - lap + kVacant: the push at that lap, which then stores lap + kFilled, or lap + kPoisoned.
  // - lap + kFilled or lap + kPoisoned: the pop at that lap, which then stores the next lap + kVacant.
  //
  // A thread that finds the expected sequence claims the position by a CAS on `head_` or `tail_`. Positions
  // never repeat, so exactly one thread succeeds, and it has exclusive access to the item until it stores the
  // next sequence. That release store and the acquire load in claimSlot order all accesses to the item, so
  // `head_` and `tail_` can be relaxed.
  //
  // An unexpected sequence means either that the position is stale or that the previous user of the slot has
  // not released it. Reloading the position distinguishes them: if it is unchanged, the queue is full or
  // empty.
  static constexpr std::uint64_t kVacant = 0;
  static constexpr std::uint64_t kFilled = 1;
  static constexpr std::uint64_t kPoisoned = 2;  // its item's constructor threw

  struct Slot {
    detail::Atomic<std::uint64_t> sequence{kVacant};
    detail::ManualLifetime<T> item;
  };

  /// Releases a claimed slot by storing its next sequence, even during stack unwinding.
  struct SlotGuard {
    Slot& slot;
    std::uint64_t sequence;
    // Release: pairs with the acquire in claimSlot.
    ~SlotGuard() { slot.sequence.store(sequence, detail::kRelease); }
  };

  struct ItemDestroyer {
    void operator()(T* item) const noexcept { std::destroy_at(item); }
  };

  /// Claims the slot at `cursor` and sets `lap`. Returns null if that slot is not in an expected phase.
  Slot* claimSlot(detail::Atomic<std::uint64_t>& cursor, std::uint64_t& lap,
                  std::predicate<std::uint64_t> auto isExpectedPhase) {
    for (detail::Backoff backoff;; backoff.pause()) {
      // Relaxed, here and below: `cursor` only selects the slot, whose sequence orders accesses to the item.
      std::uint64_t position = cursor.load(detail::kRelaxed);
      const std::uint64_t index = position & (lapStride_ - 1);
      lap = position - index;
      COEXEC_ASSERT(index < capacity_);
      Slot& slot = slots_[index];
      // Acquire: pairs with the release in ~SlotGuard.
      if (isExpectedPhase(slot.sequence.load(detail::kAcquire) - lap)) {
        const std::uint64_t nextPosition = index + 1 == capacity_ ? lap + lapStride_ : position + 1;
        if (cursor.compare_exchange_strong(position, nextPosition, detail::kRelaxed)) return &slot;
      } else if (cursor.load(detail::kRelaxed) == position) {
        return nullptr;
      }
    }
  }

  const std::size_t capacity_;
  const std::uint64_t lapStride_;
  const std::unique_ptr<Slot[]> slots_;
  // Padded, not aligned, so that the queue may live in a coroutine frame.
  [[maybe_unused]] std::array<std::byte, detail::kFalseSharingRange> paddingBeforeTail_{};
  detail::Atomic<std::uint64_t> tail_{0};
  [[maybe_unused]] std::array<std::byte, detail::kFalseSharingRange> paddingBeforeHead_{};
  detail::Atomic<std::uint64_t> head_{0};
  [[maybe_unused]] std::array<std::byte, detail::kFalseSharingRange> paddingAfterHead_{};
};

}  // namespace coexec
