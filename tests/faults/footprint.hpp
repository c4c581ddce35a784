// What the kernel says that this process holds.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "support/process.hpp"

namespace coexec::test {

inline long descriptorCount() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

// Leaves out io_uring's helpers, which the kernel keeps for as long as it likes.
inline long threadCount() {
  return std::ranges::count_if(otherThreads(),
                               [](const auto& thread) { return !thread.name.starts_with("iou-"); });
}

inline long residentBytes() {
  long mappedPages = 0;
  long residentPages = 0;
  long filePages = 0;
  std::ifstream("/proc/self/statm") >> mappedPages >> residentPages >> filePages;
  return (residentPages - filePages) * sysconf(_SC_PAGESIZE);
}

}  // namespace coexec::test
