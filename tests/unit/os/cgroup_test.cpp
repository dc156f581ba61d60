#include "os/posix/cgroup.h"

#include <gtest/gtest.h>

#include <fstream>
#include <map>

namespace ingot::os {
namespace {

CgroupLimits limits_with(const std::map<std::string, std::string>& files) {
  const Path root = Path(testing::TempDir()) / testing::UnitTest::GetInstance()->current_test_info()->name();
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const CgroupLimits limits = cgroup_limits(root);
  std::filesystem::remove_all(root);
  return limits;
}

constexpr const char* kUnified = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw\n";

TEST(Cgroup, AParentLimitsItsChildren) {
  const CgroupLimits limits =
      limits_with({{"proc/self/cgroup", "0::/team.slice/ingot.service\n"},
                   {"proc/self/mountinfo", kUnified},
                   {"sys/fs/cgroup/team.slice/memory.max", "9000\n"},
                   {"sys/fs/cgroup/team.slice/memory.stat", "anon 4000\nfile 3000\n"},
                   {"sys/fs/cgroup/team.slice/cpu.max", "250000 100000\n"},
                   {"sys/fs/cgroup/team.slice/ingot.service/memory.max", "max\n"},
                   {"sys/fs/cgroup/team.slice/ingot.service/memory.high", "6000\n"},
                   {"sys/fs/cgroup/team.slice/ingot.service/cpu.max", "max 100000\n"}});
  EXPECT_EQ(limits.free_bytes, 5000);
  EXPECT_EQ(limits.cores, 3);
}

TEST(Cgroup, AContainerSeesItsOwnGroupAtTheTop) {
  const CgroupLimits limits = limits_with({{"proc/self/cgroup", "0::/\n"},
                                           {"proc/self/mountinfo", kUnified},
                                           {"sys/fs/cgroup/memory.max", "700\n"}});
  EXPECT_EQ(limits.free_bytes, 700);
  EXPECT_EQ(limits.cores, std::nullopt);
}

TEST(Cgroup, VersionOneHasAHierarchyForEachController) {
  const CgroupLimits limits = limits_with(
      {{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/a1\n3:memory:/docker/a1/job\n0::/\n"},
       {"proc/self/mountinfo",
        "40 39 0:31 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "41 39 0:32 /docker/a1 /sys/fs/cgroup/cpu,cpuacct ro master:1 - cgroup cgroup rw,cpu,cpuacct\n"
        "42 39 0:33 /docker/a1 /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"},
       {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n"},
       {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
       {"sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n"},
       {"sys/fs/cgroup/memory/memory.stat", "rss 10\ntotal_rss 500\n"},
       {"sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9223372036854771712\n"}});
  EXPECT_EQ(limits.free_bytes, 7500);
  EXPECT_EQ(limits.cores, 2);
}

}  // namespace
}  // namespace ingot::os
