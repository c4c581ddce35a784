#pragma once

#include <cstddef>
#include <initializer_list>

namespace coexec::detail {

/// Starts fetching a cache line that this thread is about to write.
inline void prefetchForWrite(const void* address) noexcept {
#if defined(__x86_64__)
  // The builtin emits a read prefetch unless the whole program is built for a newer processor.
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

/// Prefetches up to three cache lines from the start of `object`, whose size is `bytes`.
inline void prefetchForWrite(const void* object, std::size_t bytes) noexcept {
  const std::size_t last = (bytes < 129 ? bytes : 129) - 1;
  for (const std::size_t offset : {std::size_t{0}, last / 2, last})
    prefetchForWrite(static_cast<const char*>(object) + offset);
}

}  // namespace coexec::detail
