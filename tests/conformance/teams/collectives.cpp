#include <cmath>
#include <complex>

#include "coll/shm_scratch.hpp"
#include "shapes.hpp"

namespace farside::conformance {
namespace {

/// On both sides of what the first round carries, of a forwarded block, and of the chunks.
std::vector<std::size_t> sizes_for(const Team& team, std::size_t most) {
  const std::size_t shown = 4096 / team.size();
  std::vector<std::size_t> sizes{0, 1, 32, 33, 256, 257, shown, shown + 1};
  sizes.push_back(most);
  return sizes;
}
constexpr std::size_t kSeveralChunks = 2 * ShmScratch::kChunkBytes + 4099;

std::span<std::byte> block_of(std::vector<std::byte>& all, int index, std::size_t block) {
  return std::span(all).subspan(index * block, block);
}

/// Roots at both ends and inside, which are leaders of their hosts and not.
int root_for(const Team& team, int turn) { return (team.size() - 1 + turn) % team.size(); }

TEST(Collectives, BroadcastGivesEveryoneTheRootsData) {
  on_every_shape([](const Team& team) {
    int turn = 0;
    for (const std::size_t size : sizes_for(team, kSeveralChunks)) {
      const int root = root_for(team, ++turn);
      std::vector<std::byte> data = pattern(size, team.rank() == root ? turn : 0);
      team.broadcast(data, root);
      ASSERT_TRUE(has_pattern(data, turn)) << size;
    }
    double value = team.rank();
    team.broadcast(value, team.size() - 1);
    EXPECT_EQ(value, team.size() - 1);
  });
}

TEST(Collectives, GatherAndScatterKeepTheOrderOfTheRanks) {
  on_every_shape([](const Team& team) {
    int turn = 0;
    for (const std::size_t size : sizes_for(team, ShmScratch::kChunkBytes + 3)) {
      const int root = root_for(team, ++turn);
      std::vector<std::byte> at_root(team.rank() == root ? team.size() * size : 0);
      std::vector<std::byte> everywhere(team.size() * size);
      team.gather(pattern(size, team.rank()), at_root, root);
      team.all_gather(pattern(size, team.rank()), everywhere);
      for (int rank = 0; rank < team.size(); ++rank) {
        ASSERT_TRUE(has_pattern(block_of(everywhere, rank, size), rank)) << size;
      }
      ASSERT_TRUE(team.rank() != root || at_root == everywhere) << size;
      std::vector<std::byte> own(size);
      team.scatter(at_root, own, root);
      ASSERT_TRUE(has_pattern(own, team.rank())) << size;
    }
  });
}

TEST(Collectives, AllToAllTransposesTheBlocks) {
  on_every_shape([](const Team& team) {
    for (const std::size_t size : sizes_for(team, ShmScratch::kChunkBytes / 2 + 3)) {
      std::vector<std::byte> from;
      for (int rank = 0; rank < team.size(); ++rank) {
        const std::vector<std::byte> block = pattern(size, team.rank() * team.size() + rank);
        from.insert(from.end(), block.begin(), block.end());
      }
      std::vector<std::byte> to(from.size());
      team.all_to_all(from, to);
      for (int rank = 0; rank < team.size(); ++rank) {
        ASSERT_TRUE(has_pattern(block_of(to, rank, size), rank * team.size() + team.rank()))
            << size;
      }
    }
  });
}

/// Checks `reduce`, `all_reduce` and `scan` against a fold of `value(rank, position)`.
template <class Value, class Operation>
void check_reductions(const Team& team, std::size_t count, Value value, Operation operation) {
  using T = decltype(value(0, 0));
  std::vector<T> own(count);
  std::vector<T> prefix(count);
  std::vector<T> total(count);
  for (std::size_t at = 0; at < count; ++at) {
    own[at] = value(team.rank(), at);
    for (int rank = 0; rank < team.size(); ++rank) {
      total[at] = rank == 0 ? value(0, at) : operation(total[at], value(rank, at));
      if (rank == team.rank()) prefix[at] = total[at];
    }
  }
  const int root = root_for(team, static_cast<int>(count % 7));
  std::vector<T> result(team.rank() == root ? count : 0);
  team.reduce(own, result, operation, root);
  ASSERT_TRUE(team.rank() != root || result == total) << count;
  result.resize(count);
  team.scan(own, result, operation);
  ASSERT_TRUE(result == prefix) << count;
  team.all_reduce(own, own, operation);
  ASSERT_TRUE(own == total) << count;
}

TEST(Collectives, ReductionsMatchAFold) {
  on_every_shape([](const Team& team) {
    const auto value = [](int rank, std::size_t at) {
      return static_cast<long>(at % 91) * (rank - 2);
    };
    for (const std::size_t count : {0, 1, 4, 5, 700, 33'001}) {
      check_reductions(team, count, value, Sum{});
    }
  });
}

TEST(Collectives, EveryBuiltInOperationWorksOnItsTypes) {
  const auto of = []<class T>(T /*type*/) {
    return [](int rank, std::size_t at) { return static_cast<T>((at * 7 + rank * 5) % 11); };
  };
  for (const std::size_t count : {3, 1100}) {
    check_reductions(job(), count, of(float{}), Min{});
    check_reductions(job(), count, of(int{}), Max{});
    check_reductions(job(), count, of(double{}), Product{});
    check_reductions(job(), count, of(std::complex<double>{}), Sum{});
    check_reductions(job(), count, of(std::int8_t{}), Product{});
    check_reductions(job(), count, of(unsigned{}), BitAnd{});
    check_reductions(job(), count, of(short{}), BitOr{});
    check_reductions(job(), count, of(std::uint64_t{}), BitXor{});
  }
  EXPECT_EQ(job().scan(1, Sum{}), job().rank() + 1);
}

TEST(Collectives, AUsersOperationNeedNotCommute) {
  /// x -> factor * x + offset. Twelve bytes divide no chunk.
  struct Map {
    std::uint32_t factor, offset, count;
    bool operator==(const Map&) const = default;
  };
  const auto then = [](const Map& first, const Map& second) {
    return Map{first.factor * second.factor, first.offset * second.factor + second.offset,
               first.count + second.count};
  };
  const auto value = [](int rank, std::size_t at) {
    return Map{2U * rank + 3, static_cast<std::uint32_t>(at + rank * rank), 1};
  };
  on_every_shape([&](const Team& team) {
    for (const std::size_t count : {1, 400, 23'000}) check_reductions(team, count, value, then);
  });
}

TEST(Collectives, RoundedSumsHaveTheSameBitsEverywhereAndEveryTime) {
  on_every_shape([](const Team& team) {
    for (const std::size_t count : {2, 3000}) {
      std::vector<double> own(count);
      for (std::size_t at = 0; at < count; ++at) {
        own[at] = std::sin(static_cast<double>(at) + team.rank()) * std::pow(30.0, team.rank());
      }
      std::vector<double> first(count);
      std::vector<double> again(count);
      team.all_reduce(own, first, Sum{});
      team.all_reduce(own, again, Sum{});
      team.broadcast(again, team.size() - 1);
      ASSERT_TRUE(first == again);
    }
  });
}

TEST(Collectives, RanksThatDisagreeAllLearnHow) {
  if (job().size() == 1) GTEST_SKIP() << "one rank cannot disagree";
  const int odd = job().size() - 1;
  const auto expect = [odd](const std::function<void()>& most, const std::string& theirs,
                            const std::function<void()>& one, const std::string& its) {
    EXPECT_THAT(job().rank() == odd ? one : most,
                refuses(ErrorCode::kMismatch, "rank 0 called " + theirs + " where rank " +
                                                  std::to_string(odd) + " called " + its));
    EXPECT_EQ(job().all_reduce(1, Sum{}), job().size());
  };
  std::vector<std::byte> large(100'000);
  long word = 0;
  double real = 0;
  const auto broadcast = [&] { job().broadcast(word, 0); };
  const auto sum = [&] { job().all_reduce(word, word, Sum{}); };
  const std::string small = "broadcast of 8 bytes with root 0";
  const std::string summed = "all_reduce of 8 bytes (Sum on int64)";
  expect(
      broadcast, small, [] { job().barrier(); }, "barrier");
  expect([] { static_cast<void>(job().allocate<int>(1)); }, "allocate", broadcast, small);
  expect(broadcast, small, sum, summed);
  expect(
      broadcast, small, [&] { job().broadcast(large, 0); }, "broadcast of 100000 bytes");
  expect(
      broadcast, small, [&] { job().broadcast(word, odd); }, "broadcast of 8 bytes with root");
  expect(
      sum, summed, [&] { job().all_reduce(word, word, Max{}); }, "all_reduce of 8 bytes (Max");
  expect(
      sum, summed, [&] { job().all_reduce(real, real, Sum{}); },
      "all_reduce of 8 bytes (Sum on double)");
}

TEST(Collectives, BadBuffersAndRootsAreRefused) {
  std::vector<int> few(3);
  std::vector<int> many(4 * job().size() + 1);
  EXPECT_THAT([&] { job().broadcast(few, job().size()); }, refuses(ErrorCode::kOutOfRange, "rank"));
  EXPECT_THAT([&] { job().gather(few, many, -1); }, refuses(ErrorCode::kOutOfRange, "rank -1"));
  EXPECT_THAT([&] { job().all_reduce(many, few, Sum{}); },
              refuses(ErrorCode::kOutOfRange, "in `to`, which has 12"));
  EXPECT_THAT([&] { job().scatter(few, many, job().rank()); },
              refuses(ErrorCode::kOutOfRange, "in `from`"));
  EXPECT_THAT([&] { job().all_gather(many[0], many); },
              refuses(ErrorCode::kInvalidArgument, "overlap"));
  if (job().size() == 1) return;
  EXPECT_THAT([&] { job().all_to_all(many, few); },
              refuses(ErrorCode::kInvalidArgument, "equal blocks"));
}

}  // namespace
}  // namespace farside::conformance
