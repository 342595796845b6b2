#include "agent/launcher/binding.hpp"
#include "agent/launcher/line_merger.hpp"
#include "fake_agents.hpp"

namespace farside::services {
namespace {

TEST(MergedLines, AreHeldUntilTheyEndAndTagged) {
  LineMerger merger;
  LineMerger::Source one{"[1] "};
  LineMerger::Source two{"[2] "};
  EXPECT_EQ(merger.add(one, "a"), "");
  EXPECT_EQ(merger.add(two, "b\n\nc"), "[2] b\n[2] \n");
  EXPECT_EQ(merger.flush(two), "[2] c");
  EXPECT_EQ(merger.add(one, "d\n"), "\n[1] ad\n");
}

TEST(MergedLines, PastTheLimitGoOutInPiecesWithNothingLost) {
  LineMerger merger;
  LineMerger::Source source;
  const std::string most(LineMerger::kMaxHeldBytes, 'x');
  EXPECT_EQ(merger.add(source, most), "");
  EXPECT_EQ(merger.add(source, "y").size(), most.size() + 1);
  EXPECT_EQ(merger.add(source, "z\n"), "z\n");
}

TEST(Binding, TakesWholeCoresThenThreadsThenNothing) {
  hwloc_topology_t handle = nullptr;
  hwloc_topology_init(&handle);
  const Topology machine(handle, hwloc_topology_destroy);
  ASSERT_EQ(hwloc_topology_set_synthetic(handle, "package:2 core:2 pu:2"), 0);
  ASSERT_EQ(hwloc_topology_load(handle), 0);
  EXPECT_THAT(share_cpus(machine, 2), ElementsAre(CpuList{0, 1, 2, 3}, CpuList{4, 5, 6, 7}));
  EXPECT_THAT(share_cpus(machine, 3), ElementsAre(CpuList{0, 1}, CpuList{2, 3}, CpuList{4, 5}));
  EXPECT_THAT(share_cpus(machine, 5), AllOf(testing::SizeIs(5), testing::Each(testing::SizeIs(1))));
  EXPECT_THAT(share_cpus(machine, 9), IsEmpty());
}

}  // namespace
}  // namespace farside::services
