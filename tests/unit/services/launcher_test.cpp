#include "fake_agents.hpp"
#include "launcher/binding.hpp"
#include "launcher/line_merger.hpp"

namespace farside::services {
namespace {

class MergedLines : public testing::Test {
 protected:
  std::string add(LineMerger::Source& source, std::string_view text) {
    return merger.add(source, text, now);
  }
  std::string pass(Duration time) { return merger.expire(now += time); }

  LineMerger merger;
  LineMerger::Source one{"[1] "};
  LineMerger::Source two{"[2] "};
  TimePoint now{1h};
};

TEST_F(MergedLines, AreHeldUntilTheyEndAndTagged) {
  EXPECT_EQ(add(one, "a"), "");
  EXPECT_EQ(add(two, "b\n\nc"), "[2] b\n[2] \n");
  EXPECT_EQ(merger.flush(two), "[2] c");
  EXPECT_EQ(add(one, "d\n"), "");
  EXPECT_EQ(pass(0s), "\n[1] ad\n");
  EXPECT_EQ(merger.deadline(), kNever);
}

TEST_F(MergedLines, StayWholeThoughShownUnfinished) {
  EXPECT_EQ(add(one, "a"), "");
  EXPECT_EQ(add(two, "b"), "");
  EXPECT_EQ(pass(LineMerger::kShowAfter), "[1] a");
  EXPECT_EQ(add(two, "c\n"), "");
  EXPECT_EQ(pass(LineMerger::kBreakAfter / 2), "");
  EXPECT_EQ(add(one, "d"), "d");
  EXPECT_EQ(add(one, "\ne\n"), "\n[2] bc\n[1] e\n");
}

TEST_F(MergedLines, WaitOnlyAWhileForAnUnfinishedOne) {
  add(one, "a");
  EXPECT_EQ(pass(LineMerger::kShowAfter), "[1] a");
  EXPECT_EQ(add(two, "b\nc"), "");
  EXPECT_EQ(pass(LineMerger::kBreakAfter), "\n[2] b\n[2] c");
  EXPECT_EQ(add(one, "\n"), "") << "its line has had a newline";
  EXPECT_EQ(pass(0s), "");
}

TEST_F(MergedLines, ThatWereBrokenAreWrittenAgainWhole) {
  add(one, "a: ");
  add(two, "b: ");
  EXPECT_EQ(pass(LineMerger::kBreakAfter), "[1] a: \n[2] b: ");
  EXPECT_EQ(add(one, "1\n"), "");
  EXPECT_EQ(pass(0s), "\n[1] a: 1\n");
  EXPECT_EQ(add(two, "2\n"), "[2] b: 2\n");
}

TEST_F(MergedLines, ThatAreBrokenAgainAndAgainAreRepeatedInLinearSpace) {
  std::size_t written = 0;
  for (int second = 0; second < 5000; ++second) {
    written += add(one, "0123456789").size() + pass(1s).size() + add(two, "\n").size();
    written += pass(1s).size();
  }
  EXPECT_LT(written, 5 * 50'000);
  EXPECT_EQ(add(one, "\n").size(), std::string("[1] \n").size() + 50'000);
}

TEST_F(MergedLines, DoNotWaitForAProgressBar) {
  add(one, "\r1%");
  EXPECT_EQ(pass(LineMerger::kShowAfter), "[1] \r1%");
  add(two, "b\n");
  EXPECT_EQ(pass(0s), "\n[2] b\n");
}

TEST_F(MergedLines, ThatAFullBufferHasCutWaitForTheirEnd) {
  add(one, std::string(4094, 'x') + "\na");
  EXPECT_EQ(pass(1h), "");
  EXPECT_EQ(add(one, "b\n"), "[1] ab\n");
}

TEST_F(MergedLines, PastTheLimitGoOutInPiecesWithNothingLost) {
  LineMerger::Source source;
  const std::string most(LineMerger::kMaxHeldBytes, 'x');
  EXPECT_EQ(add(source, most), "");
  EXPECT_EQ(add(source, "y").size(), most.size() + 1);
  EXPECT_EQ(add(source, "z\n"), "z\n");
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
