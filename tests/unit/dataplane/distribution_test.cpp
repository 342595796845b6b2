#include <farside/distribution.hpp>

#include "refusal.hpp"

namespace farside {
namespace {

TEST(Distribution, ChoosesBlocksNearToCubes) {
  EXPECT_EQ(Distribution({100, 100}, {}, 4).grid(), Index(2, 2));
  EXPECT_EQ(Distribution({100, 150}, {}, 6).grid(), Index(2, 3));
  EXPECT_EQ(Distribution({10, 1000}, {}, 8).grid(), Index(1, 8));
  EXPECT_EQ(Distribution({64, 64, 64}, {}, 8).grid(), Index(2, 2, 2));
}

TEST(Distribution, CutsRowsOrColumnsEvenly) {
  const Distribution rows({10, 7}, {.blocks = Blocks::kRows}, 4);
  EXPECT_EQ(rows.grid(), Index(4, 1));
  EXPECT_EQ(rows.bounds(0), (std::vector<std::int64_t>{0, 3, 6, 8, 10}));
  EXPECT_EQ(Distribution({10, 2, 7}, {.blocks = Blocks::kColumns}, 3).grid(), Index(1, 1, 3));
}

TEST(Distribution, GivesCutBlocksToRanksInRowMajorOrder) {
  const Distribution cut({10, 8}, {.cuts = {{4}, {1}}}, 5);
  EXPECT_EQ(cut.block_of(1), (Patch{{0, 1}, {4, 8}}));
  EXPECT_EQ(cut.block_of(2), (Patch{{4, 0}, {10, 1}}));
  EXPECT_EQ(cut.block_of(4).size(), 0U);
  EXPECT_EQ(cut.owners_of({{3, 1}, {5, 2}}), (std::vector{1, 3}));
  EXPECT_EQ(cut.owners_of({{0, 0}, {4, 1}}), std::vector{0});
  EXPECT_TRUE(cut.owners_of({{2, 0}, {2, 8}}).empty());
}

TEST(Distribution, GivesEveryElementToOneRankEvenWhereRanksOutnumberThem) {
  for (const Blocks blocks : {Blocks::kAutomatic, Blocks::kRows, Blocks::kColumns}) {
    for (int ranks = 1; ranks <= 40; ++ranks) {
      const Distribution spread({3, 7}, {.blocks = blocks}, ranks);
      std::vector<std::size_t> owned(ranks);
      for (int at = 0; at < 21; ++at) {
        const int owner = spread.owner_of({at / 7, at % 7});
        const auto [lower, upper] = spread.block_of(owner);
        ASSERT_TRUE(lower[0] <= at / 7 && at / 7 < upper[0] && lower[1] <= at % 7 &&
                    at % 7 < upper[1]);
        ++owned[owner];
      }
      std::vector<int> owners;
      for (int rank = 0; rank < ranks; ++rank) {
        ASSERT_EQ(spread.block_of(rank).size(), owned[rank]);
        if (owned[rank] != 0) owners.push_back(rank);
      }
      ASSERT_EQ(spread.owners_of({{0, 0}, {3, 7}}), owners) << ranks << " ranks";
    }
  }
}

TEST(Distribution, CountsPastThirtyTwoBits) {
  constexpr std::int64_t kExtent = std::int64_t{1} << 40;
  const Distribution line({kExtent}, {}, 4);
  EXPECT_EQ(line.owner_of({kExtent / 2 - 1}), 1);
  EXPECT_EQ(line.block_of(3), (Patch{{kExtent / 4 * 3}, {kExtent}}));
}

TEST(Distribution, RefusesBadShapesCutsAndQuestions) {
  using enum ErrorCode;
  const auto making = [](const Index& shape, const ArrayOptions& options = {}) {
    return [=] { return Distribution(shape, options, 3); };
  };
  EXPECT_TRUE(refused(making({}), kInvalidArgument, "needs a dimension"));
  EXPECT_TRUE(refused(making({4, -1}), kInvalidArgument, "negative"));
  EXPECT_TRUE(refused(making({INT64_MAX, INT64_MAX}), kTooLarge, "2^60"));
  EXPECT_TRUE(refused(making({9}, {.cuts = {{5, 5}}}), kInvalidArgument, "cut at 5"));
  EXPECT_TRUE(refused(making({9}, {.cuts = {{0}}}), kInvalidArgument, "cut at 0"));
  EXPECT_TRUE(refused(making({9}, {.cuts = {{9}}}), kInvalidArgument, "cut at 9"));
  EXPECT_TRUE(refused(making({9, 9}, {.cuts = {{4}}}), kInvalidArgument, "2 lists of cuts"));
  EXPECT_TRUE(refused(making({9}, {Blocks::kRows, {{4}}}), kInvalidArgument, "either blocks"));
  EXPECT_TRUE(refused(making({9, 9}, {.cuts = {{4}, {4}}}), kInvalidArgument, "4 blocks"));
  EXPECT_TRUE(refused([] { return Index(std::vector<std::int64_t>(5)); }, kTooLarge, "at most 4"));

  const Distribution square({9, 9}, {}, 3);
  EXPECT_TRUE(refused([&] { return square.owner_of({0, 9}); }, kOutOfRange, "(0, 9)"));
  EXPECT_TRUE(refused([&] { return square.block_of(3); }, kOutOfRange, "rank 3"));
}

}  // namespace
}  // namespace farside
