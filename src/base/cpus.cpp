#include <coexec/base/cpus.hpp>

#include <coexec/base/detail/atomic.hpp>
#include <coexec/base/time.hpp>

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>

namespace coexec {
namespace {

constexpr std::size_t kNoQuota = SIZE_MAX;

// "max" and -1 both mean no quota, and neither reads as a positive number.
std::size_t readQuota(const std::string& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream unified(group + "/cpu.max"); unified) {
    unified >> quota >> period;
  } else {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<std::size_t>((quota - 1) / period + 1) : kNoQuota;
}

// A container often mounts its own group as the root, so the walk includes the mount itself.
std::size_t readMinQuota(const std::string& mount, std::string path) {
  std::size_t limit = readQuota(mount + path);
  for (auto slash = path.rfind('/'); slash != std::string::npos; slash = path.rfind('/')) {
    path.resize(slash);
    limit = std::min(limit, readQuota(mount + path));
  }
  return limit;
}

// Cached for a second, because reading the files takes longer than creating and destroying a pool.
std::size_t getCachedQuota() {
  static constinit detail::Atomic<std::size_t> quota{0};
  static constinit detail::Atomic<Clock::time_point> expiryTime{Clock::time_point::min()};
  if (const Clock::time_point now = Clock::now(); now >= expiryTime.load()) {
    quota = detail::readCgroupCpuLimit("").value_or(kNoQuota);
    expiryTime = now + std::chrono::seconds(1);
  }
  return quota.load();
}

}  // namespace

std::optional<std::size_t> detail::readCgroupCpuLimit(const std::string& root) {
  std::ifstream memberships(root + "/proc/self/cgroup");
  std::size_t limit = kNoQuota;
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(memberships >> std::ws, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    if (path.ends_with('\r')) path.pop_back();
    if (controllers.empty()) {
      limit = std::min(limit, readMinQuota(root + "/sys/fs/cgroup", path));
    } else if (("," + controllers + ",").contains(",cpu,")) {
      limit = std::min(limit, readMinQuota(root + "/sys/fs/cgroup/cpu", path));
    }
  }
  return limit != kNoQuota ? std::optional(limit) : std::nullopt;
}

std::size_t availableCpus() {
  std::array<cpu_set_t, 8> mask{};  // enough for the 8,192 CPUs that Linux supports
  sched_getaffinity(0, sizeof mask, mask.data());
  const auto affinityCount = static_cast<std::size_t>(CPU_COUNT_S(sizeof mask, mask.data()));
  return std::max<std::size_t>(1, std::min(affinityCount, getCachedQuota()));
}

}  // namespace coexec
