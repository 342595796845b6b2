#include "diagnosis/diagnosis.hpp"

#include <random>

#include "agent/page_reader.hpp"
#include "diagnosis/grouping.hpp"
#include "fake_agents.hpp"

namespace farside::services {
namespace {

/// Numbers the ranks in the order given.
std::vector<std::string> findings_of(const std::vector<std::string>& texts) {
  std::vector<v1::RankState> ranks;
  for (const std::string& text : texts) {
    ranks.push_back(from_text<v1::RankState>(text));
    ranks.back().set_rank(static_cast<int>(ranks.size()) - 1);
  }
  return diagnose(ranks);
}

std::string waiting(const std::string& description, const std::string& on, int seconds = 41) {
  return concat("activity: ACTIVITY_SLEEPING wait { description: '", description,
                "' duration { seconds: ", seconds, " } ", on, " } ");
}

std::string waiting_for(int peer, int seconds = 41) {
  return waiting(concat("for rank ", peer), concat("peer: ", peer), seconds);
}

TEST(Findings, GroupWaitersByRangeAndNameWhoHasNotArrived) {
  std::vector<std::string> ranks(
      8, waiting("in barrier 1203", "collective { number: 1203 members { last: 7 } }") +
             "entered { number: 1203 }");
  ranks[3] = "host: 'node2' pid: 881 activity: ACTIVITY_STOPPED entered { number: 1202 }";
  EXPECT_THAT(findings_of(ranks),
              ElementsAre("ranks 0-2,4-7 have waited 41 s in barrier 1203; rank 3 (node2, pid 881) "
                          "has not arrived: stopped by a signal"));
}

TEST(Findings, HaveOnlyTheRanksOfACycleInIt) {
  EXPECT_THAT(findings_of({waiting_for(3), waiting_for(2), waiting_for(3), waiting_for(1)}),
              Contains("a cycle of waits: rank 1 -> rank 2 -> rank 3 -> rank 1"));
}

TEST(Findings, HaveNoCycleInAChainOrInFreshWaits) {
  const auto no_cycle = Not(Contains(HasSubstr("cycle")));
  EXPECT_THAT(findings_of({waiting_for(1), waiting_for(2), "activity: ACTIVITY_RUNNING"}),
              no_cycle);
  EXPECT_THAT(findings_of({waiting_for(1), waiting_for(0, 0)}), no_cycle);
  EXPECT_THAT(findings_of({waiting_for(-1), waiting_for(9)}), no_cycle);
}

TEST(Findings, CompareCountsOnlyOfASenderThatHasLongBeenQuiet) {
  const std::string target = "activity: ACTIVITY_RUNNING peers { peer: 0 handled: 5 }";
  const auto disagree = Contains("rank 1 has handled 5 of the 6 messages that rank 0 has sent it");
  EXPECT_THAT(findings_of({waiting_for(1) + "peers { peer: 1 sent: 6 }", target}), disagree);
  EXPECT_THAT(findings_of({waiting_for(1, 0) + "peers { peer: 1 sent: 6 }", target}),
              Not(disagree));
  EXPECT_THAT(findings_of({waiting_for(1) + "peers { peer: 1 sent: 5 }", target}),
              Not(Contains(HasSubstr("has handled"))));
}

TEST(Findings, AreTheSameWhenHostsGroupTheirRanks) {
  constexpr int kRanks = 2048;
  std::mt19937 random(1);
  const std::string in_barrier =
      waiting("in barrier 5", "collective { number: 5 members { last: 2047 } }") +
      "entered { number: 5 }";
  std::vector<v1::RankState> all;
  std::vector<v1::RankState> grouped;
  for (int host = 0; host < kRanks / 128; ++host) {
    for (int rank = host * 128; rank < (host + 1) * 128; ++rank) {
      const std::array rare{std::string("activity: ACTIVITY_STOPPED"), waiting_for(rank ^ 1)};
      all.push_back(from_text<v1::RankState>(
          concat("rank: ", rank, " host: 'node", host, "' ",
                 random() % 200 == 0 ? rare.at(random() % 2) : in_barrier)));
    }
    for (v1::RankState& group : group_alike({all.end() - 128, all.end()}, kRanks)) {
      grouped.push_back(std::move(group));
    }
  }
  std::ranges::sort(grouped, {}, &v1::RankState::rank);
  EXPECT_LT(grouped.size(), 50U);
  EXPECT_EQ(diagnose(grouped), diagnose(all));
}

TEST(Groups, OfAHostWhoseRanksAllDifferAreFewAndKeepTheOneThatDoesNotWait) {
  std::vector<v1::RankState> ranks;
  ranks.reserve(128);
  for (int rank = 0; rank < 128; ++rank) {
    ranks.push_back(from_text<v1::RankState>(concat(
        "rank: ", rank, ' ', rank == 99 ? "activity: ACTIVITY_STOPPED" : waiting_for(rank + 1))));
  }
  const std::vector<v1::RankState> groups = group_alike(ranks, 1 << 20);
  ASSERT_EQ(groups.size(), 8U);
  EXPECT_EQ(groups.front().rank(), 99);
  EXPECT_TRUE(groups.back().mixed());
  EXPECT_EQ(summarize(groups).front().count(), 121);
}

TEST(Groups, KeepARankOfEachKindAmongManyThatDiffer) {
  const std::map<int, std::string> odd{{90, waiting_for(1) + "stall { peer: 500 }"},
                                       {91, waiting("in barrier 5", "collective { number: 5 }")},
                                       {92, waiting_for(2) + "handler: 'slow'"},
                                       {93, "activity: ACTIVITY_STOPPED"}};
  std::vector<v1::RankState> ranks;
  ranks.reserve(128);
  for (int rank = 0; rank < 128; ++rank) {
    const std::string usual =
        rank % 2 == 0 ? waiting_for(rank + 1)
                      : concat("activity: ACTIVITY_RUNNING started { number: ", rank, " }");
    ranks.push_back(from_text<v1::RankState>(
        concat("rank: ", rank, ' ', odd.contains(rank) ? odd.at(rank) : usual)));
  }
  std::vector<int> alone;
  for (const v1::RankState& group : group_alike(ranks, 1 << 20)) {
    if (!group.mixed()) alone.push_back(group.rank());
  }
  EXPECT_THAT(alone, testing::IsSupersetOf({90, 91, 92, 93}));
}

TEST(Findings, StayAFewLinesForALargeJob) {
  constexpr int kRanks = 5000;
  std::vector<std::string> ranks(kRanks);
  for (int rank = 0; rank < kRanks; ++rank) ranks[rank] = waiting_for((rank + 1) % kRanks);
  const std::vector<std::string> lines = findings_of(ranks);
  EXPECT_LT(lines.size(), 20);
  EXPECT_THAT(lines, Contains(HasSubstr("(5000 in all) -> rank 0")));
}

TEST(PageReader, SurvivesAPageThatARankHasScribbledOver) {
  std::mt19937 random(1);
  const auto page = std::make_unique<telemetry::StatusPage>();
  for (std::size_t cause = 0; cause <= telemetry::kWaitCauseNames.size(); ++cause) {
    for (std::byte& byte : std::as_writable_bytes(std::span(page.get(), 1))) {
      byte = static_cast<std::byte>(random());
    }
    page->wait_cause.set(cause);
    page->wait_began_ns.set(1);
    v1::RankState state;
    read_page(*page, 4, state);
    read_events(*page, state);
    // Parsing fails on text that is not UTF-8, and would cost the agent its stream.
    EXPECT_TRUE(v1::RankState().ParseFromString(state.SerializeAsString()));
  }
}

}  // namespace
}  // namespace farside::services
