#include "memory/slot_claims.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

namespace farside {
namespace {

using detail::kSegmentSlots;

constexpr int kRanks = 3;
using Tables = std::array<SlotClaims, kRanks>;

/// One allocation of a team of all the ranks.
class TeamSearch {
 public:
  TeamSearch(Tables& tables, std::uint64_t key) : tables_(tables) {
    for (SlotClaims& table : tables) searches_.emplace_back(table, key);
  }
  void begin(int rank) { slots_[rank] = tables_[rank].claim(); }

  /// False once the members agree, or one has found no slot.
  bool exchange() {
    std::array<std::uint64_t, kRanks> positions{};
    for (int rank = 0; rank < kRanks; ++rank) {
      positions[rank] = searches_[rank].position_of(slots_[rank]);
    }
    highest_ = std::ranges::max(positions);
    going_ = highest_ != kSegmentSlots && highest_ != std::ranges::min(positions);
    return going_;
  }
  void advance(int rank) {
    if (going_) slots_[rank] = searches_[rank].advance(slots_[rank], highest_);
  }

  std::uint64_t run_alone() {
    for (int rank = 0; rank < kRanks; ++rank) begin(rank);
    while (exchange()) {
      for (int rank = 0; rank < kRanks; ++rank) advance(rank);
    }
    return slot();
  }
  [[nodiscard]] std::uint64_t slot() const { return std::ranges::max(slots_); }

 private:
  Tables& tables_;
  std::vector<SlotSearch> searches_;
  std::array<std::uint64_t, kRanks> slots_{};
  std::uint64_t highest_ = 0;
  bool going_ = true;
};

TEST(SlotSearch, TwoTeamsInStepDoNotChaseEachOther) {
  std::mt19937_64 random(1);
  int long_searches = 0;
  for (int trial = 0; trial < 100; ++trial) {
    Tables tables;
    std::array teams{TeamSearch(tables, random()), TeamSearch(tables, random())};
    // Neighbouring ranks run their two threads in opposite orders.
    const auto on_every_thread = [&](void (TeamSearch::*step)(int)) {
      for (int rank = 0; rank < kRanks; ++rank) {
        for (int turn = 0; turn < 2; ++turn) (teams[(rank + turn) % 2].*step)(rank);
      }
    };
    on_every_thread(&TeamSearch::begin);
    std::uint64_t rounds = 0;
    for (; teams[0].exchange() + teams[1].exchange() != 0; ++rounds) {
      on_every_thread(&TeamSearch::advance);
    }
    ASSERT_LT(rounds, 2 * SlotOrder::kBlock) << "trial " << trial;
    long_searches += rounds >= 12;
    EXPECT_NE(teams[0].slot(), teams[1].slot());
  }
  // One pair of teams in 1,024 has the same order in a block.
  EXPECT_LE(long_searches, 2);
}

TEST(SlotSearch, MissesNoSlotOfACrowdedBlockAndKeepsOnlyOne) {
  std::mt19937_64 random(3);
  constexpr std::uint64_t kFull = 1500;
  constexpr std::uint64_t kEnd = 2 * SlotOrder::kBlock;
  for (int trial = 0; trial < 20; ++trial) {
    Tables tables;
    const std::uint64_t common = 1600 + random() % 400;
    std::vector<std::uint64_t> free_on_first;
    for (std::uint64_t slot = 0; slot < kEnd; ++slot) {
      if (slot == common) continue;
      for (std::size_t rank = 0; rank < kRanks; ++rank) {
        if (slot < kFull || slot % kRanks == rank) {
          tables[rank].claim(slot);
        } else if (rank == 0) {
          free_on_first.push_back(slot);
        }
      }
    }
    ASSERT_EQ(TeamSearch(tables, random()).run_alone(), common);
    for (const std::uint64_t slot : free_on_first) ASSERT_EQ(tables[0].claim(), slot);
    EXPECT_EQ(tables[0].claim(), kEnd);
    tables[0].release(3);
    EXPECT_EQ(tables[0].claim(), 3U);
  }
}

TEST(SlotSearch, FindsTheLastSlotThatIsFreeOnAllAndThenNone) {
  std::mt19937_64 random(2);
  for (const std::uint64_t common : {0, 5, 700, 1024, 40'000, 65'535}) {
    Tables tables;
    for (std::uint64_t slot = 0; slot < kSegmentSlots; ++slot) {
      if (slot != common) tables[random() % kRanks].claim(slot);
    }
    EXPECT_EQ(TeamSearch(tables, random()).run_alone(), common);
    EXPECT_EQ(TeamSearch(tables, random()).run_alone(), kSegmentSlots);
  }
}

}  // namespace
}  // namespace farside
