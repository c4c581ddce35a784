// Replaces operator new, which unlike wrapping it also reaches inside the standard library.
#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

#include "faults/injector.hpp"

namespace coexec::test {
namespace {

thread_local long allocations = 0;

void* allocate(std::size_t size, std::size_t alignment = alignof(std::max_align_t)) {
  ++allocations;
  void* block = nullptr;
  if (errorFor("new") != 0 || posix_memalign(&block, std::max(alignment, sizeof block), size) != 0)
    throw std::bad_alloc();
  ++resourcesInUse().blocks;
  return block;
}

void release(void* block) noexcept {
  if (block != nullptr) --resourcesInUse().blocks;
  std::free(block);
}

}  // namespace

long allocationsByThisThread() { return allocations; }

}  // namespace coexec::test

using coexec::test::allocate;
using coexec::test::release;

void* operator new(std::size_t size) { return allocate(size); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}

// The library's caches are the only large blocks that it asks for this way. Without them, each of its objects
// is an allocation that can fail, and one that leaks cannot pass for a cached block.
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept try {
  return size < 32768 ? allocate(size) : nullptr;
} catch (const std::bad_alloc&) {
  return nullptr;
}

void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { release(block); }
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  release(block);
}
