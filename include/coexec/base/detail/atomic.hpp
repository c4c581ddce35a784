#pragma once

#include <coexec/base/detail/assert.hpp>

#include <atomic>
#include <cstddef>
#include <type_traits>

// Every atomic in the library is a detail::Atomic, so that the model checker can substitute its own type.
#ifdef COEXEC_ATOMICS_HEADER
#include COEXEC_ATOMICS_HEADER
#else
namespace coexec::detail {
template <typename T>
using Atomic = std::atomic<T>;
}  // namespace coexec::detail
#endif

namespace coexec::detail {

inline constexpr auto kRelaxed = std::memory_order_relaxed;
inline constexpr auto kAcquire = std::memory_order_acquire;
inline constexpr auto kRelease = std::memory_order_release;

/// Returns `normalValue`, or in a model-checking build `modelValue`, which is small enough for the checker to
/// reach the boundary cases in a few steps.
constexpr unsigned selectForModelCheck([[maybe_unused]] unsigned normalValue,
                                       [[maybe_unused]] unsigned modelValue) noexcept {
#ifdef COEXEC_TINY_SIZES
  return modelValue;
#else
  return normalValue;
#endif
}

/// Two cache lines, because processors fetch them in pairs.
inline constexpr std::size_t kFalseSharingRange = 128;

/// Adds to a counter that has one writer. Relaxed: other threads only sample it, and it publishes no data.
template <typename T>
void addSingleWriter(Atomic<T>& counter, std::type_identity_t<T> amount) noexcept {
  counter.store(counter.load(kRelaxed) + amount, kRelaxed);
}

// Asymmetric fences. When each of two threads stores to one variable and then loads the other, both normally
// need a full fence. If one side runs far more often, it can use a light fence, which restrains only the
// compiler. The other side then issues a heavy fence, for which the kernel fences every running thread of the
// process.

/// Returns false if the kernel has no heavy fence. Both sides then need sequentially consistent accesses.
bool enableHeavyFence() noexcept;

/// Returns false if the system call failed, in which case no other thread was fenced.
bool issueHeavyFence() noexcept;

/// A release store that is ordered before later loads, as observed by a thread that calls issueHeavyFence.
template <typename T>
void storeWithLightFence(Atomic<T>& target, T value) noexcept {
  // Release: pairs with the other side's load of `target`.
  target.store(value, kRelease);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace coexec::detail
