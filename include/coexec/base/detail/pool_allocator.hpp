#pragma once

#include <coexec/base/detail/atomic.hpp>
#include <coexec/base/detail/prefetch.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace coexec::detail {

// Small blocks are reused through a cache in each thread, which exchanges batches with a CentralFreeList for
// each size class. Under a sanitizer nothing is reused, so that it still detects every use after free.

inline constexpr std::size_t kMaxPooledBytes = 4104;

/// Size classes are 16 bytes apart up to 520 bytes, 64 apart up to 1032, and then 256 apart. Each size is 8
/// more than a multiple of 16, which exactly fills a malloc chunk.
constexpr std::size_t getSizeClass(std::size_t bytes) noexcept {
  if (bytes <= 520) return (bytes + 7) / 16;
  return bytes <= 1032 ? 25 + (bytes - 9) / 64 : 37 + (bytes - 9) / 256;
}

inline constexpr std::size_t kSizeClassCount = getSizeClass(kMaxPooledBytes) + 1;

/// Returns the maximum number of blocks of `sizeClass` in a thread's cache.
constexpr std::size_t getCacheCapacity(std::size_t sizeClass) noexcept {
  return sizeClass <= getSizeClass(1032) ? 128 : 32;
}

// Free blocks are listed in arrays, not linked through their own memory, so that a block that another core
// wrote is not touched until it is allocated. The array of an unused size class is never touched either.
struct ThreadCache {
  std::array<std::uint32_t, kSizeClassCount> counts{};
  std::array<std::array<void*, getCacheCapacity(0)>, kSizeClassCount> freeBlocks;
};

/// Null until the thread first needs it. No function below keeps the pointer across a co_await.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadCache* threadCache;

void* allocateBlockSlow(std::size_t sizeClass);
void deallocateBlockSlow(void* block, std::size_t sizeClass) noexcept;

// In a large translation unit GCC stops inlining even the smallest functions, so hot paths use always_inline.

/// If `prefetchedBytes` is not 0, also prefetches a block that will be allocated soon, in case another core
/// wrote to it last.
[[gnu::always_inline]] inline void* allocateBlock(std::size_t sizeClass, std::size_t prefetchedBytes = 0) {
  constexpr std::size_t kPrefetchDistance = 4;
  ThreadCache* cache = threadCache;
  const std::uint32_t count = cache != nullptr ? cache->counts[sizeClass] : 0;
  if (count == 0) [[unlikely]]
    return allocateBlockSlow(sizeClass);
  if (prefetchedBytes != 0 && count >= kPrefetchDistance)
    prefetchForWrite(cache->freeBlocks[sizeClass][count - kPrefetchDistance], prefetchedBytes);
  cache->counts[sizeClass] = count - 1;
  return cache->freeBlocks[sizeClass][count - 1];
}

[[gnu::always_inline]] inline void deallocateBlock(void* block, std::size_t sizeClass) noexcept {
  ThreadCache* cache = threadCache;
  if (cache == nullptr || cache->counts[sizeClass] == getCacheCapacity(sizeClass)) [[unlikely]] {
    deallocateBlockSlow(block, sizeClass);
    return;
  }
  cache->freeBlocks[sizeClass][cache->counts[sizeClass]++] = block;
}

/// A base class whose objects, or coroutine frames, are allocated from the thread's cache.
struct PoolAllocated {
  // NOLINTNEXTLINE(misc-new-delete-overloads): its partner is the sized delete
  [[gnu::always_inline]] static void* operator new(std::size_t bytes) {
    return bytes <= kMaxPooledBytes ? allocateBlock(getSizeClass(bytes)) : ::operator new(bytes);
  }
  [[gnu::always_inline]] static void operator delete(void* block, std::size_t bytes) noexcept {
    bytes <= kMaxPooledBytes ? deallocateBlock(block, getSizeClass(bytes)) : ::operator delete(block);
  }
};

/// Like PoolAllocated, for objects that move between threads and contain a user's type, which may be
/// over-aligned.
struct AlignedPoolAllocated : PoolAllocated {
  [[gnu::always_inline]] static void* operator new(std::size_t bytes) {
    return bytes <= kMaxPooledBytes ? allocateBlock(getSizeClass(bytes), bytes) : ::operator new(bytes);
  }

  [[gnu::always_inline]] static void operator delete(void* block, std::size_t bytes) noexcept {
    PoolAllocated::operator delete(block, bytes);
  }
  static void* operator new(std::size_t bytes, std::align_val_t alignment) {
    return ::operator new(bytes, alignment);
  }
  static void operator delete(void* block, std::align_val_t alignment) noexcept {
    ::operator delete(block, alignment);
  }
};

/// A standard allocator for short-lived containers that are usually small.
template <typename T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() noexcept = default;
  template <typename Other>
  PoolAllocator(const PoolAllocator<Other>& /*other*/) noexcept {}

  static T* allocate(std::size_t count) {
    return isPooled(count) ? static_cast<T*>(PoolAllocated::operator new(count * sizeof(T)))
                           : std::allocator<T>().allocate(count);
  }
  static void deallocate(T* items, std::size_t count) noexcept {
    isPooled(count) ? PoolAllocated::operator delete(items, count * sizeof(T))
                    : std::allocator<T>().deallocate(items, count);
  }

  friend bool operator==(PoolAllocator, PoolAllocator) noexcept = default;

 private:
  static constexpr bool isPooled(std::size_t count) noexcept {
    return alignof(T) <= alignof(std::max_align_t) && count <= kMaxPooledBytes / sizeof(T);
  }
};

/// How long the memory of a large burst is kept for the next one. Faulting it in again costs more than
/// running the burst's tasks.
inline constexpr std::chrono::microseconds kSurplusLifetime{selectForModelCheck(1'000'000, 20)};

}  // namespace coexec::detail
