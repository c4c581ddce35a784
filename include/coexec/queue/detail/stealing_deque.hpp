#pragma once

#include <coexec/base/detail/atomic.hpp>

#include <array>
#include <cstdint>

namespace coexec::detail {

/// A Chase-Lev deque of fixed capacity. Its owner thread pushes and pops at the bottom, and any thread may
/// steal from the top. The items are at positions [top_, bottom_).
///
/// - Only the owner writes `bottom_` and the slots, so it reads them relaxed.
/// - `top_` only increases, by CAS. The thread that advances it gets the item at the old position.
/// - A slot is published by the following store to `bottom_`, which is at least a release and pairs with the
///   load in stealOldest.
///
/// No item is taken twice. To pop, the owner decrements `bottom_` and then reads `top_`, while a thief reads
/// `top_` and then `bottom_`. These accesses are sequentially consistent, so if both are after the same
/// position, either the thief sees the decrement and fails, or the owner sees that `top_` has reached that
/// position and competes in the CAS.
///
/// A thief reads the slot before its CAS. The owner reuses a slot only after `top_` has passed it, so if the
/// thief read an overwritten slot, its CAS fails.
///
/// With asymmetric fences, the owner's store to `bottom_` has only a light fence, and a thief issues a heavy
/// one between reading `top_` and rereading `bottom_`. If the owner's store precedes that fence, the thief
/// sees it. If not, the owner's load follows the fence, and sees a `top_` at least as new as the thief's.
template <typename T>
class StealingDeque {
 public:
  /// With `useAsymmetricFence`, the owner's calls execute no fence, and each steal issues a heavy one.
  explicit StealingDeque(bool useAsymmetricFence = false) noexcept
      : useAsymmetricFence_(useAsymmetricFence) {}

  /// Owner only. Returns false if the deque is full.
  [[gnu::always_inline]] bool push(T& item) noexcept {
    const std::int64_t bottom = bottom_.load(kRelaxed);
    COEXEC_ASSERT(top_.load(kRelaxed) <= bottom);
    if (bottom - top_.load() >= kCapacity) return false;
    getSlot(bottom).store(&item, kRelaxed);
    storeBottom(bottom + 1);  // fenced, so that it precedes the owner's next check for sleepers
    return true;
  }

  /// Owner only.
  T* popNewest() noexcept {
    const std::int64_t last = bottom_.load(kRelaxed) - 1;
    return top_.load(kRelaxed) <= last && claimNewest(last) ? getSlot(last).load(kRelaxed) : nullptr;
  }

  /// Owner only. Pops `item` and returns true if it is still the newest.
  [[gnu::always_inline]] bool popIfNewest(const T& item) noexcept {
    const std::int64_t last = bottom_.load(kRelaxed) - 1;
    return getSlot(last).load(kRelaxed) == &item && claimNewest(last);
  }

  /// Returns null if the deque is empty or another thread took the item first.
  T* stealOldest() noexcept {
    std::int64_t top = top_.load();
    if (top >= bottom_.load()) return nullptr;
    if (useAsymmetricFence_ && (!issueHeavyFence() || top >= bottom_.load())) return nullptr;
    T* item = getSlot(top).load(kRelaxed);
    return top_.compare_exchange_strong(top, top + 1) ? item : nullptr;
  }

  [[nodiscard]] bool usesAsymmetricFence() const noexcept { return useAsymmetricFence_; }
  [[nodiscard]] std::uint64_t getDequeueCount() const noexcept {
    return static_cast<std::uint64_t>(top_.load());
  }
  [[nodiscard]] std::uint64_t size() const noexcept {
    const std::int64_t top = top_.load();
    const std::int64_t bottom = bottom_.load();
    return bottom > top ? static_cast<std::uint64_t>(bottom - top) : 0;
  }

 private:
  static constexpr std::int64_t kCapacity = selectForModelCheck(256, 4);

  [[gnu::always_inline]] bool claimNewest(std::int64_t last) noexcept {
    storeBottom(last);
    std::int64_t top = top_.load();
    if (top < last) [[likely]]
      return true;
    COEXEC_ASSERT(top <= last + 1);
    // At most one item was left, and a thief may be taking it. The CAS on `top_` decides.
    const bool isClaimed = top == last && top_.compare_exchange_strong(top, top + 1);
    // Release: pairs with the load of bottom_ in stealOldest.
    bottom_.store(last + 1, kRelease);
    return isClaimed;
  }

  void storeBottom(std::int64_t bottom) noexcept {
    useAsymmetricFence_ ? storeWithLightFence(bottom_, bottom) : bottom_.store(bottom);
  }

  Atomic<T*>& getSlot(std::int64_t position) noexcept {
    return slots_[static_cast<std::size_t>(position & (kCapacity - 1))];
  }

  alignas(kFalseSharingRange) Atomic<std::int64_t> top_{0};
  Atomic<std::int64_t> bottom_{0};
  const bool useAsymmetricFence_;
  std::array<Atomic<T*>, kCapacity> slots_{};
};

}  // namespace coexec::detail
