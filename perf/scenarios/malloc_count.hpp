#pragma once

#include <cstdint>

namespace perf {

// Counts calls to malloc and its relatives, from every thread and library in the process.
// It is off at first, because the shared counter slows whoever allocates.
void countMallocs(bool enabled);
std::uint64_t mallocCount();

}  // namespace perf
