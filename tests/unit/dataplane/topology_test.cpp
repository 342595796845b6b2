#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "topology/membership.hpp"

namespace farside {
namespace {

/// Runs of random lengths and steps.
std::vector<std::int64_t> random_values(std::mt19937& random) {
  std::vector<std::int64_t> values;
  for (auto runs = random() % 6; runs-- != 0;) {
    std::uint64_t value = random() % 4 == 0 ? INT64_MAX - 2 : random() % 10;
    const std::uint64_t step = static_cast<std::int64_t>(random() % 5) - 2;
    for (auto count = 1 + random() % 7; count-- != 0; value += step) {
      values.push_back(static_cast<std::int64_t>(value));
    }
  }
  return values;
}

TEST(Sequences, HoldWhatTheyAreGiven) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::int64_t> all;
    Sequence joined;
    for (int part = 0; part < 3; ++part) {
      Sequence one;
      for (const std::int64_t value : random_values(random)) one.push_back(all.emplace_back(value));
      std::string bytes;
      one.encode(bytes);
      std::string_view rest = bytes;
      joined.append(Sequence::decode(rest));
      ASSERT_TRUE(rest.empty());
      rest = std::string_view(bytes).substr(0, bytes.size() - 1);
      ASSERT_THROW(Sequence::decode(rest), Error);
    }
    ASSERT_EQ(joined.size(), std::ssize(all));
    ASSERT_EQ(joined.is_sorted(), std::ranges::is_sorted(all));
    for (int at = 0; at < joined.size(); ++at) ASSERT_EQ(joined[at], all[at]);
  }
}

TEST(Teams, OfAnyRanksOnAnyHostsAreMappedRight) {
  std::mt19937 random(2);
  for (int round = 0; round < 1000; ++round) {
    const int size = 1 + static_cast<int>(random() % 40);
    const int hosts = 1 + static_cast<int>(random() % 6);
    std::vector<int> host_of(size);
    for (int rank = 0; rank < size; ++rank) {
      host_of[rank] = std::array{rank % hosts, rank * hosts / size,
                                 static_cast<int>(random() % hosts)}[round % 3];
    }
    std::vector<int> ranks(size);
    std::iota(ranks.begin(), ranks.end(), 0);
    std::ranges::shuffle(ranks, random);
    ranks.resize(1 + random() % size);
    const int self = ranks.front();
    if (round % 2 == 0) std::ranges::sort(ranks);

    const NodeMap map(size, hosts, [&](int rank) { return host_of[rank]; });
    const Placement job(NodeMap::decode(map.encode()), self, 8);
    const Membership team(job, Sequence(ranks));
    const Placement& placement = team.placement();
    for (int rank = 0; rank < size; ++rank) {
      const auto found = std::ranges::find(ranks, rank);
      ASSERT_EQ(team.rank_of(rank), found == ranks.end() ? -1 : found - ranks.begin());
    }
    for (int member = 0; member < team.size(); ++member) {
      ASSERT_EQ(team.job_rank(member), ranks[member]);
      std::vector<int> beside;
      for (int other = 0; other < team.size(); ++other) {
        if (host_of[ranks[other]] == host_of[ranks[member]]) beside.push_back(other);
      }
      const int node = placement.node_of(member);
      const auto index = std::ranges::find(beside, member) - beside.begin();
      ASSERT_EQ(placement.ranks_on(node), beside);
      ASSERT_EQ(placement.leader_of(node), beside.front());
      ASSERT_EQ(placement.position_of(member), placement.first_position_of(node) + index);
      ASSERT_EQ(placement.local_index(member),
                host_of[ranks[member]] == host_of[self] ? index : -1);
    }
  }
}

TEST(NodeMaps, OfATeamWithAnyStrideAreSmallAndRight) {
  for (const int stride : {3, 5, 7, 100, 127}) {
    // The first host has 2 ranks, and the last is not full.
    const auto host_of = [stride](int member) { return (member * stride + 1 + 126) / 128; };
    const int size = 100'000 / stride;
    const NodeMap map(size, 800, host_of);
    EXPECT_LT(map.runs(), 2U * stride + 4) << stride;
    ASSERT_EQ(map.node_count(), host_of(size - 1) + 1);
    EXPECT_EQ(map.first_position_of(map.node_count()), size);
    for (int member = 0; member < size; ++member) {
      const int node = host_of(member);
      ASSERT_EQ(map.node_of(member), node) << stride << ' ' << member;
      if (member != 0 && host_of(member - 1) == node) continue;
      ASSERT_EQ(map.leader_of(node), member);
      ASSERT_EQ(map.first_position_of(node), member);
    }
  }
}

TEST(NodeMaps, OfAMillionRanksInBlocksOrInTurnAreSmall) {
  EXPECT_LT(NodeMap(1 << 20, 8192, [](int rank) { return rank / 128; }).encode().size(), 100U);
  EXPECT_LT(NodeMap(1 << 20, 8192, [](int rank) { return rank % 8192; }).encode().size(), 4000U);
}

}  // namespace
}  // namespace farside
