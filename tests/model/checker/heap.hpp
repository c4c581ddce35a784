#pragma once

#include <cstddef>

#include "checker/access.hpp"

/// The memory that a schedule allocates. None is reused until the next, so every use after free is seen.
namespace model::heap {

void* allocate(std::size_t bytes, std::size_t alignment, Site site) noexcept;
/// Counts as a write to the whole block.
void release(void* block, Site site) noexcept;

bool contains(const void* address) noexcept;
/// Fails if the access is to a block that has been released, or to no block.
void requireLive(Access access) noexcept;

/// Excuses the block that `pointer` leads into, if any, and whatever that leads to, from being released.
void keep(const void* pointer) noexcept;
/// Fails if a block has leaked, and then starts afresh.
void endSchedule() noexcept;

}  // namespace model::heap
