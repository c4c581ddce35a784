// Stands in front of glibc's allocator, which is therefore the one that every native contestant uses.
#include "scenarios/malloc_count.hpp"

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace perf {
namespace {

constinit std::atomic<bool> counting{false};
constinit std::atomic<std::uint64_t> calls{0};

void noteCall() {
  if (counting) [[unlikely]]
    ++calls;
}

}  // namespace

void countMallocs(bool enabled) { counting = enabled; }
std::uint64_t mallocCount() { return calls; }

// The C library dictates these names, and those of the parameters.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t nmemb, std::size_t size);
void* __libc_realloc(void* ptr, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept {
  noteCall();
  return __libc_malloc(size);
}

void* calloc(std::size_t nmemb, std::size_t size) noexcept {
  noteCall();
  return __libc_calloc(nmemb, size);
}

void* realloc(void* ptr, std::size_t size) noexcept {
  noteCall();
  return __libc_realloc(ptr, size);
}

void* memalign(std::size_t alignment, std::size_t size) noexcept {
  noteCall();
  return __libc_memalign(alignment, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept { return memalign(alignment, size); }

int posix_memalign(void** memptr, std::size_t alignment, std::size_t size) noexcept {
  void* ptr = memalign(alignment, size);
  if (!ptr) return ENOMEM;
  *memptr = ptr;
  return 0;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace perf
