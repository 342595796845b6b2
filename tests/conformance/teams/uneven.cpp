#include <algorithm>
#include <numeric>

#include "shapes.hpp"

namespace farside::conformance {
namespace {

/// What rank `from` has for rank `to`: nothing, a little, or in some turns several pieces.
std::vector<int> uneven_block(int from, int to, int turn) {
  constexpr std::array kCounts{0, 3, 1, 0, 70, 140'001};
  std::vector<int> block(turn == 0 ? 0 : kCounts.at((from + 2 * to + turn) % (turn == 2 ? 6 : 5)));
  std::iota(block.begin(), block.end(), 1000 * from + to);
  return block;
}

std::vector<std::vector<int>> uneven_blocks(const Team& team, int turn) {
  std::vector<std::vector<int>> blocks(team.size());
  for (int to = 0; to < team.size(); ++to) blocks[to] = uneven_block(team.rank(), to, turn);
  return blocks;
}

void expect_blocks_for(int to, const Ragged<int>& got, const Team& team, int turn) {
  ASSERT_EQ(std::ssize(got.offsets), team.size() + 1);
  for (int from = 0; from < team.size(); ++from) {
    ASSERT_TRUE(std::ranges::equal(got[from], uneven_block(from, to, turn))) << from << ' ' << turn;
  }
}

TEST(UnevenCollectives, EveryBlockArrivesInItsPlace) {
  on_every_shape([](const Team& team) {
    for (int turn = 0; turn < 3; ++turn) {
      const int root = turn % team.size();
      const Ragged<int> gathered = team.gatherv(uneven_block(team.rank(), root, turn), root);
      EXPECT_EQ(gathered.offsets.empty(), team.rank() != root);
      if (team.rank() == root) expect_blocks_for(root, gathered, team, turn);
      expect_blocks_for(1, team.all_gatherv(uneven_block(team.rank(), 1, turn)), team, turn);
      expect_blocks_for(team.rank(), team.all_to_allv(uneven_blocks(team, turn)), team, turn);
      ASSERT_TRUE(team.scatterv(uneven_blocks(team, turn), root) ==
                  uneven_block(root, team.rank(), turn));
    }
  });
}

TEST(UnevenCollectives, BadArgumentsAreRefused) {
  EXPECT_THAT([] { return job().all_to_allv(std::vector<std::vector<int>>(job().size() + 1)); },
              refuses(ErrorCode::kInvalidArgument, "one block for each"));
  EXPECT_THAT([] { return job().gatherv(1, job().size()); },
              refuses(ErrorCode::kOutOfRange, "rank"));
  if (job().size() == 1) return;
  EXPECT_THAT(
      [] {
        job().rank() == 0 ? static_cast<void>(job().all_gatherv(1.0))
                          : static_cast<void>(job().all_gatherv(1L));
      },
      refuses(ErrorCode::kMismatch, "all_gatherv (elements of 8 bytes, double) where rank 1"));
  EXPECT_THAT(
      [] {
        job().rank() == 0 ? static_cast<void>(job().all_gather(1.0))
                          : static_cast<void>(job().all_gather(1L));
      },
      refuses(ErrorCode::kMismatch, "all_gather of 8 bytes (double) where rank 1"));
  EXPECT_EQ(std::ssize(job().all_gatherv(1).elements), job().size());
}

}  // namespace
}  // namespace farside::conformance
