#include <coexec/base/detail/pool_allocator.hpp>

#include <coexec/base/detail/synchronization.hpp>

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <thread>
#include <utility>

#include "base/native_thread.hpp"
#include "base/sanitizers.hpp"

namespace coexec::detail {

namespace {

constexpr std::size_t kPermanentlyRetainedBytes = std::size_t{2} << 20;
constexpr std::size_t kMaxRetainedBytes = std::size_t{128} << 20;

void freeEach(std::span<void* const> blocks) noexcept {
  for (void* block : blocks) ::operator delete(block);
}

/// The free blocks of one size class, which threads take and return in batches. `lock` guards every member.
/// It has no destructor, since threads may free blocks until the process has exited.
class alignas(kFalseSharingRange) CentralFreeList {
 public:
  /// Moves up to `output.size()` blocks to `output`, and returns their number.
  std::uint32_t takeBlocks(std::span<void*> output) noexcept {
    const std::lock_guard guard(lock);
    COEXEC_ASSERT(count_ <= capacity_);
    const std::size_t takenCount = std::min(output.size(), count_);
    count_ -= takenCount;
    std::copy_n(blocks_ + count_, takenCount, output.begin());
    return static_cast<std::uint32_t>(takenCount);
  }

  /// Stores `blocks`, or frees them if the list is full. Returns true if freeSurplus should be scheduled.
  bool putBlocks(std::span<void* const> blocks, std::size_t blockBytes) noexcept {
    {
      const std::lock_guard guard(lock);
      const std::size_t total = count_ + blocks.size();
      if (total * blockBytes <= kMaxRetainedBytes && tryReserve(total)) {
        std::ranges::copy(blocks, blocks_ + std::exchange(count_, total));
        hasHadSurplus_ = hasHadSurplus_ || total * blockBytes > kPermanentlyRetainedBytes;
        return hasHadSurplus_;
      }
    }
    freeEach(blocks);
    return false;
  }

  /// Frees the blocks beyond kPermanentlyRetainedBytes, outside the lock.
  void freeSurplus(std::size_t blockBytes) noexcept {
    std::span<void*> blocks;
    {
      const std::lock_guard guard(lock);
      if (!std::exchange(hasHadSurplus_, false)) return;
      blocks = {std::exchange(blocks_, nullptr), std::exchange(count_, 0)};
      capacity_ = 0;
    }
    const std::size_t retainedCount = std::min(blocks.size(), kPermanentlyRetainedBytes / blockBytes);
    putBlocks(blocks.first(retainedCount), blockBytes);
    freeEach(blocks.subspan(retainedCount));
    std::free(static_cast<void*>(blocks.data()));
  }

  SpinLock lock;

 private:
  bool tryReserve(std::size_t count) noexcept {
    if (count <= capacity_) return true;
    void* grown = std::realloc(static_cast<void*>(blocks_), 2 * count * sizeof(void*));
    if (grown == nullptr) return false;
    blocks_ = static_cast<void**>(grown);
    capacity_ = 2 * count;
    return true;
  }

  bool hasHadSurplus_ = false;
  void** blocks_ = nullptr;
  std::size_t count_ = 0;
  std::size_t capacity_ = 0;
};

constexpr std::size_t getBlockBytes(std::size_t sizeClass) {
  if (sizeClass <= 32) return sizeClass * 16 + 8;
  return (sizeClass <= 40 ? (sizeClass - 24) * 64 : (sizeClass - 36) * 256) + 8;
}

static_assert([] {
  for (std::size_t sizeClass = 0; sizeClass < kSizeClassCount; ++sizeClass) {
    if (getSizeClass(getBlockBytes(sizeClass)) != sizeClass ||
        getSizeClass(getBlockBytes(sizeClass) + 1) != sizeClass + 1)
      return false;
  }
  return true;
}());

constinit std::array<CentralFreeList, kSizeClassCount> centralFreeLists;
constinit Atomic<bool> isTrimScheduled{false};

void trimCentralFreeLists() noexcept {
  isTrimScheduled = false;  // first, so that a surplus that this pass misses schedules another
  for (std::size_t sizeClass = 0; sizeClass < kSizeClassCount; ++sizeClass)
    centralFreeLists[sizeClass].freeSurplus(getBlockBytes(sizeClass));
}

// Trims on a dedicated thread: the burst's threads may all have parked or exited by then, and the timer
// thread must not be delayed by a million calls to free.
void scheduleTrim() noexcept {
  if (isTrimScheduled.load() || isTrimScheduled.exchange(true)) return;
  try {
    ServiceThread().ensureStarted("coexec-trim", [] {
      std::this_thread::sleep_for(kSurplusLifetime);
      trimCentralFreeLists();
    });
  } catch (const std::exception&) {
    trimCentralFreeLists();
  }
}

/// Moves all but `retainedCount` blocks of `sizeClass` from the thread's cache to the central list.
void flushCache(std::size_t sizeClass, std::uint32_t retainedCount) noexcept {
  std::uint32_t& count = threadCache->counts[sizeClass];
  if (count <= retainedCount) return;
  const auto excess =
      std::span(threadCache->freeBlocks[sizeClass]).subspan(retainedCount, count - retainedCount);
  count = retainedCount;
  if (centralFreeLists[sizeClass].putBlocks(excess, getBlockBytes(sizeClass))) scheduleTrim();
}

void destroyCache(void* /*cache*/) {
  for (std::size_t sizeClass = 0; sizeClass < kSizeClassCount; ++sizeClass) flushCache(sizeClass, 0);
  delete threadCache;
  threadCache = nullptr;
}

// A pthread key's destructor runs after those of thread_local objects, which may still free blocks.
pthread_key_t createCacheKey() {
  static constexpr auto kLockAll = [] {
    for (CentralFreeList& freeList : centralFreeLists) freeList.lock.lock();
  };
  static constexpr auto kUnlockAll = [] {
    for (CentralFreeList& freeList : centralFreeLists) freeList.lock.unlock();
  };
  pthread_atfork(kLockAll, kUnlockAll, [] {
    kUnlockAll();
    isTrimScheduled = false;  // the child has no trim thread
  });
  pthread_key_t key{};
  pthread_key_create(&key, destroyCache);
  return key;
}

bool ensureCache() noexcept {
  if (threadCache != nullptr) return true;
  if (isAddressSanitizerActive() || isThreadSanitizerActive()) return false;
  static const pthread_key_t kCacheKey = createCacheKey();
  threadCache = new (std::nothrow) ThreadCache;
  pthread_setspecific(kCacheKey, threadCache);
  return threadCache != nullptr;
}

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadCache* threadCache = nullptr;

[[gnu::noinline]] void* allocateBlockSlow(std::size_t sizeClass) {
  COEXEC_ASSERT(sizeClass < kSizeClassCount);
  if (ensureCache()) {
    const std::span freeBlocks(threadCache->freeBlocks[sizeClass]);
    std::uint32_t& count = threadCache->counts[sizeClass];
    COEXEC_ASSERT(count == 0);
    count = centralFreeLists[sizeClass].takeBlocks(freeBlocks.first(getCacheCapacity(sizeClass) / 2));
    if (count > 0) return freeBlocks[--count];
  }
  return ::operator new(getBlockBytes(sizeClass));
}

[[gnu::noinline]] void deallocateBlockSlow(void* block, std::size_t sizeClass) noexcept {
  if (!ensureCache()) {
    ::operator delete(block);
    return;
  }
  flushCache(sizeClass, getCacheCapacity(sizeClass) / 2);
  COEXEC_ASSERT(threadCache->counts[sizeClass] < getCacheCapacity(sizeClass));
  threadCache->freeBlocks[sizeClass][threadCache->counts[sizeClass]++] = block;
}

}  // namespace coexec::detail
