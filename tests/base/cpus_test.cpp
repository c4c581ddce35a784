#include <sched.h>
#include <unistd.h>

#include <coexec/base/cpus.hpp>
#include <filesystem>
#include <fstream>

#include "support/support.hpp"

namespace coexec::test {
namespace {

// A directory laid out like /proc and /sys for a process in the given control groups.
class FakeRoot {
 public:
  explicit FakeRoot(const std::string& membership) { write("proc/self/cgroup", membership); }
  ~FakeRoot() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  void setV2(const std::string& group, const std::string& text) {
    write("sys/fs/cgroup" + group + "/cpu.max", text);
  }
  void setV1(const std::string& group, const std::string& quota, const std::string& period) {
    write("sys/fs/cgroup/cpu" + group + "/cpu.cfs_quota_us", quota);
    write("sys/fs/cgroup/cpu" + group + "/cpu.cfs_period_us", period);
  }

  // -1 stands for no limit.
  long limit() const {
    const auto cpus = detail::readCgroupCpuLimit(root_);
    return cpus ? static_cast<long>(*cpus) : -1;
  }

 private:
  void write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }

  std::filesystem::path root_ =
      std::filesystem::temp_directory_path() / ("coexec-cgroup-" + std::to_string(getpid()));
};

TEST_CASE(v2_quota_is_rounded_up_to_at_least_one) {
  FakeRoot root("0::/app");
  root.setV2("/app", "400000 100000");
  BOOST_CHECK_EQUAL(root.limit(), 4);
  root.setV2("/app", "250000 100000");
  BOOST_CHECK_EQUAL(root.limit(), 3);
  root.setV2("/app", "1000 100000");
  BOOST_CHECK_EQUAL(root.limit(), 1);
  root.setV2("/app", "max 100000");
  BOOST_CHECK_EQUAL(root.limit(), -1);
}

TEST_CASE(tightest_v2_ancestor_wins) {
  FakeRoot root("0::/slice/service/app");
  root.setV2("/slice/service/app", "max 100000");
  root.setV2("/slice/service", "800000 100000");
  root.setV2("/slice", "300000 100000");
  BOOST_CHECK_EQUAL(root.limit(), 3);
  root.setV2("/slice/service/app", "200000 100000");
  BOOST_CHECK_EQUAL(root.limit(), 2);
}

TEST_CASE(container_sees_its_quota_at_the_root) {
  FakeRoot root("0::/");
  root.setV2("", "150000 100000");
  BOOST_CHECK_EQUAL(root.limit(), 2);
}

TEST_CASE(v1_quota_comes_from_the_cpu_controller_and_its_ancestors) {
  FakeRoot root("5:cpuset:/other\n4:cpu,cpuacct:/jobs/app\n3:memory:/other");
  root.setV1("/other", "100000", "100000");
  root.setV1("/jobs/app", "-1", "100000");
  BOOST_CHECK_EQUAL(root.limit(), -1);
  root.setV1("/jobs/app", "275000", "50000");
  BOOST_CHECK_EQUAL(root.limit(), 6);
  root.setV1("/jobs", "200000", "100000");
  BOOST_CHECK_EQUAL(root.limit(), 2);
}

TEST_CASE(missing_or_malformed_files_mean_no_limit) {
  FakeRoot root("0::/app");
  BOOST_CHECK_EQUAL(root.limit(), -1);
  for (const char* text : {"", "nonsense", "100000 0"}) {
    root.setV2("/app", text);
    BOOST_CHECK_EQUAL(root.limit(), -1);
  }
}

TEST_CASE(available_cpus_is_the_smaller_of_affinity_and_quota) {
  cpu_set_t mask;
  BOOST_REQUIRE_EQUAL(sched_getaffinity(0, sizeof mask, &mask), 0);
  const auto allowed = static_cast<std::size_t>(CPU_COUNT(&mask));
  BOOST_CHECK_EQUAL(availableCpus(), std::min(allowed, detail::readCgroupCpuLimit("").value_or(allowed)));
}

TEST_CASE(narrow_affinity_mask_narrows_the_default_pool) {
  checkInChildProcess([] {
    cpu_set_t mask{};
    CPU_SET(sched_getcpu(), &mask);
    BOOST_REQUIRE_EQUAL(sched_setaffinity(0, sizeof mask, &mask), 0);
    BOOST_CHECK_EQUAL(availableCpus(), 1U);
    BOOST_CHECK_EQUAL(ThreadPoolExecutor(ThreadPoolExecutor::Options{}).corePoolSize(), 1U);
  });
}

}  // namespace
}  // namespace coexec::test
