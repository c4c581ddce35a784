#include "checker/heap.hpp"

#include <algorithm>
#include <cstring>

#include "checker/arena.hpp"
#include "checker/report.hpp"

namespace model::heap {
namespace {

constexpr std::size_t kGrain = 16;
constexpr std::size_t kBytes = std::size_t{1} << 20;

struct Block {
  std::byte* start;
  std::uint32_t bytes;
  Site allocatedAt;
  Site releasedAt;
  bool kept;
};

alignas(4096) std::array<std::byte, kBytes> space;
std::array<Block*, kBytes / kGrain> owners;
Arena<Block, 1 << 12> blocks;
std::size_t used = 0;

Block* ownerOf(const void* address) noexcept {
  return owners[(static_cast<const std::byte*>(address) - space.data()) / kGrain];
}

std::size_t roundUp(std::size_t bytes, std::size_t step) noexcept { return (bytes + step - 1) / step * step; }

}  // namespace

void* allocate(std::size_t bytes, std::size_t alignment, Site site) noexcept {
  const std::size_t start = roundUp(used + kGrain, alignment);
  used = start + roundUp(std::max(bytes, kGrain), kGrain);
  if (used > kBytes) fail("the model has used up the checker's heap", site);
  Block& block = blocks.add(Block{&space[start], static_cast<std::uint32_t>(bytes), site, 0, false});
  std::fill(owners.begin() + start / kGrain, owners.begin() + used / kGrain, &block);
  return std::memset(block.start, 0xa5, bytes);
}

void release(void* block, Site site) noexcept {
  requireLive({block, 1, site});
  Block& owner = *ownerOf(block);
  noteWrite({block, static_cast<std::uint32_t>(roundUp(owner.bytes, 8)), site});
  owner.releasedAt = site;
}

bool contains(const void* address) noexcept {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(space.data()) < kBytes;
}

void requireLive(Access access) noexcept {
  const Block* owner = ownerOf(access.address);
  if (owner == nullptr) fail("access out of bounds", access.site);
  if (owner->releasedAt != 0) fail("use after free", access.site, owner->releasedAt);
}

void keep(const void* pointer) noexcept {
  Block* owner = contains(pointer) ? ownerOf(pointer) : nullptr;
  if (owner == nullptr || owner->releasedAt != 0 || std::exchange(owner->kept, true)) return;
  for (const void* word : std::span(reinterpret_cast<void**>(owner->start), owner->bytes / sizeof(void*)))
    keep(word);
}

void endSchedule() noexcept {
  for (const Block& block : blocks.items()) {
    if (block.releasedAt == 0 && !block.kept) fail("leak of what was allocated", block.allocatedAt);
  }
  std::fill_n(owners.begin(), std::exchange(used, 0) / kGrain, nullptr);
  blocks.clear();
}

}  // namespace model::heap

namespace {

void* allocate(std::size_t bytes, std::align_val_t alignment, model::Site site) noexcept {
  const auto step = static_cast<std::size_t>(alignment);
  return model::running ? model::heap::allocate(bytes, step, site) : std::aligned_alloc(step, bytes);
}

void release(void* block, model::Site site) noexcept {
  model::heap::contains(block) ? model::heap::release(block, site) : std::free(block);
}

constexpr std::align_val_t kUsual{alignof(std::max_align_t)};

}  // namespace

// The standard library's other forms call these.
void* operator new(std::size_t bytes) { return allocate(bytes, kUsual, model::callersSite()); }
void* operator new[](std::size_t bytes) { return allocate(bytes, kUsual, model::callersSite()); }
void* operator new(std::size_t bytes, std::align_val_t step) {
  return allocate(bytes, step, model::callersSite());
}
void operator delete(void* block) noexcept { release(block, model::callersSite()); }
void operator delete[](void* block) noexcept { release(block, model::callersSite()); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { release(block, model::callersSite()); }
void operator delete[](void* block, std::size_t /*bytes*/) noexcept { release(block, model::callersSite()); }
void operator delete(void* block, std::align_val_t /*step*/) noexcept {
  release(block, model::callersSite());
}
