#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace coexec {

/// Returns the number of CPUs that the calling thread can use.
/// @returns The smaller of the number of CPUs in its affinity mask and its cgroup's CPU quota rounded up; at
///   least 1.
std::size_t availableCpus();

namespace detail {

/// Returns the smallest CPU quota of this process's cgroup and its ancestors, read from the file system under
/// `root`.
std::optional<std::size_t> readCgroupCpuLimit(const std::string& root);

}  // namespace detail
}  // namespace coexec
