#include "base/resources.hpp"

#include <gtest/gtest.h>

#include "base/rdma_ports.hpp"
#include "support/temp_folder.hpp"

namespace farside {
namespace {

/// A host with 1,024,000 bytes available.
class HostResources : public testing::Test {
 protected:
  HostResources() {
    root.write("proc/meminfo", "MemTotal:  4000 kB\nMemFree:  10 kB\nMemAvailable:  1000 kB\n");
  }

  void join(const std::string& lines) { root.write("proc/self/cgroup", lines); }
  void set(const std::string& file, const std::string& value) {
    root.write("sys/fs/cgroup/" + file, value + "\n");
  }
  void expect_room(std::uint64_t bytes, std::uint64_t cgroup_limit) {
    const MemoryRoom room = Resources(root.path()).memory_room();
    EXPECT_EQ(room.bytes, bytes);
    EXPECT_EQ(room.cgroup_limit, cgroup_limit);
  }
  std::optional<double> quota() { return Resources(root.path()).cpu_quota(); }

  test::TempFolder root;
};

TEST_F(HostResources, HaveRdmaPortsOnlyWhereTheyAreUpAndCanBeOpened) {
  root.write("sys/class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE\n");
  root.write("sys/class/infiniband/mlx5_0/ports/2/state", "1: DOWN\n");
  const std::set<std::string> first{"mlx5_0:1"};
  EXPECT_EQ(RdmaPorts(root.path()).active, first);
  EXPECT_TRUE(RdmaPorts(root.path()).usable.empty());
  root.write("dev/infiniband/uverbs0", "");
  EXPECT_EQ(RdmaPorts(root.path()).usable, first);
}

TEST_F(HostResources, AreTheHostsWithoutCgroups) {
  expect_room(1'024'000, 0);
  EXPECT_EQ(quota(), std::nullopt);
}

TEST_F(HostResources, AreTheHostsWhereCgroupsSetNoLimit) {
  join("5:memory:/\n4:cpu:/\n0::/\n");
  set("memory.max", "max");
  set("cpu.max", "max 100000");
  set("memory/memory.limit_in_bytes", "9223372036854771712");
  set("cpu/cpu.cfs_quota_us", "-1");
  set("cpu/cpu.cfs_period_us", "100000");
  expect_room(1'024'000, 0);
  EXPECT_EQ(quota(), std::nullopt);
}

TEST_F(HostResources, AreThoseOfTheTightestAncestor) {
  join("0::/job/step\n");
  set("job/memory.max", "9000");
  set("job/memory.current", "8000");
  set("job/cpu.max", "150000 100000");
  set("job/step/memory.max", "5000");
  set("job/step/memory.current", "1000");
  set("job/step/cpu.max", "400000 100000");
  expect_room(1000, 9000);
  EXPECT_EQ(quota(), 1.5);
}

TEST_F(HostResources, CountCachedFilesAsFree) {
  join("0::/seen/only/from/outside\n");
  set("memory.max", "9000");
  set("memory.current", "8000");
  set("memory.stat", "anon 3000\nshmem 2000\ninactive_file 2500\nactive_file 500");
  expect_room(4000, 9000);
}

TEST_F(HostResources, AreReadFromVersionOneToo) {
  join("7:pids:/a\n5:memory:/a\n3:cpu,cpuacct:/a\n1:name=systemd:/a\n");
  set("memory/a/memory.limit_in_bytes", "9000");
  set("memory/a/memory.usage_in_bytes", "8000");
  set("memory/a/memory.stat", "inactive_file 1\ntotal_inactive_file 2000");
  set("cpu,cpuacct/a/cpu.cfs_quota_us", "50000");
  set("cpu,cpuacct/a/cpu.cfs_period_us", "100000");
  expect_room(3000, 9000);
  EXPECT_EQ(quota(), 0.5);
}

TEST_F(HostResources, LeaveNothingToAGroupThatIsOverItsLimit) {
  join("0::/\n");
  set("memory.max", "9000");
  set("memory.current", "9001");
  expect_room(0, 9000);
}

TEST_F(HostResources, AreTheHostsWhereItHasLessThanTheGroup) {
  join("0::/\n");
  set("memory.max", "2000000");
  expect_room(1'024'000, 0);
}

}  // namespace
}  // namespace farside
