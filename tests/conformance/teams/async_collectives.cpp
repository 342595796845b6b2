#include <deque>
#include <farside/core.hpp>

#include "shapes.hpp"

namespace farside::conformance {
namespace {

template <class From>
concept MayBeReduced = requires(const Team& team, std::vector<int>& to) {
  team.all_reduce_async(std::declval<From>(), to, Sum());
};
static_assert(MayBeReduced<const std::vector<int>&> && MayBeReduced<std::span<int>> &&
              !MayBeReduced<std::vector<int>> && !MayBeReduced<int>);

TEST(AsyncCollectives, GiveWhatTheBlockingOnesDoAtAnySize) {
  on_every_shape([](const Team& team) {
    std::deque<std::vector<std::byte>> broadcasts;
    std::deque<std::vector<int>> sums;
    std::vector<Request> requests;
    int turn = 0;
    for (const std::size_t size : {0, 1, 256, 257, 1024, 1025, 65536, 65537}) {
      const int root = ++turn % team.size();
      requests.push_back(team.broadcast_async(
          broadcasts.emplace_back(pattern(size, team.rank() == root ? size : 0)), root));
      std::vector<int>& values = sums.emplace_back(size);
      std::iota(values.begin(), values.end(), team.rank());
      requests.push_back(team.all_reduce_async(values, values, Sum()));
    }
    // Blocking ones may come between, and the waits may come in any order.
    EXPECT_EQ(team.all_reduce(1, Sum()), team.size());
    if (team.rank() % 2 == 0) std::reverse(requests.begin(), requests.end());
    for (const Request& request : requests) request.wait();
    for (const std::vector<std::byte>& data : broadcasts)
      EXPECT_TRUE(has_pattern(data, data.size()));
    for (const std::vector<int>& values : sums) {
      for (int at = 0; at < std::ssize(values); ++at) {
        ASSERT_EQ(values[at], at * team.size() + team.size() * (team.size() - 1) / 2);
      }
    }
  });
}

TEST(AsyncCollectives, ReduceToEachRoot) {
  on_every_shape([](const Team& team) {
    for (int root = 0; root < team.size(); ++root) {
      const std::vector<int> own(root % 2 == 0 ? 3 : 40'000, team.rank() + 1);
      std::vector<int> sums(team.rank() == root ? own.size() : 0);
      team.reduce_async(own, sums, Sum(), root).wait();
      EXPECT_EQ(sums, std::vector<int>(sums.size(), team.size() * (team.size() + 1) / 2));
    }
  });
}

TEST(AsyncCollectives, BarriersEndOnlyWhenAllHaveStartedThem) {
  on_every_shape([](const Team& team) {
    const bool is_late = team.rank() == team.size() - 1;
    std::vector<Request> barriers;
    if (!is_late) barriers = {team.barrier_async(), team.barrier_async(), team.barrier_async()};
    // A blocking one is not among them.
    team.barrier();
    for (const Request& barrier : barriers) EXPECT_FALSE(barrier.test());
    team.barrier();
    if (is_late) barriers = {team.barrier_async(), team.barrier_async(), team.barrier_async()};
    for (const int at : {2, 0, 1}) barriers[at].wait();
  });
}

TEST(AsyncCollectives, KeepAUsersOperationAndApplyItInTheOrderOfTheRanks) {
  on_every_shape([](const Team& team) {
    struct Digits {
      long value, scale;
    } all{team.rank() + 1, 10};
    const Request request = team.all_reduce_async(
        all, all, [one = std::make_shared<long>(1)](const Digits& left, const Digits& right) {
          return Digits{left.value * right.scale + right.value, left.scale * right.scale * *one};
        });
    while (!request.test()) sched_yield();
    long expected = 0;
    for (int rank = 0; rank < team.size(); ++rank) expected = 10 * expected + rank + 1;
    EXPECT_EQ(all.value, expected);
  });
}

TEST(AsyncCollectives, StartingOneWaitsForNobody) {
  const Scoped<std::uint64_t> turn(1);
  // Each starts only after the one before it has returned from its own start.
  if (job().rank() != 0) job().wait_until(turn.at(job().rank()), Compare::kEqual, 1);
  int count = 1;
  const Request request = job().all_reduce_async(count, count, Sum());
  job().atomic_store(turn.at(next_rank()), 1);
  // It moves on inside other calls, and does not disturb their counting of messages.
  job().quiesce();
  request.wait();
  EXPECT_EQ(count, job().size());
}

TEST(AsyncCollectives, MoreThanTheLimitMayBeStarted) {
  std::vector<int> values(1100, 1);
  std::vector<Request> requests;
  requests.reserve(values.size());
  for (int& value : values) requests.push_back(job().all_reduce_async(value, value, Sum()));
  for (const Request& request : requests) request.wait();
  EXPECT_THAT(values, testing::Each(job().size()));
}

TEST(AsyncCollectives, CallsThatDifferFailOnEveryRank) {
  if (job().size() == 1) GTEST_SKIP() << "one rank cannot disagree";
  std::vector<int> values(job().rank() == job().size() - 1 ? 5000 : 4, 7);
  const Request request = job().broadcast_async(values, 0);
  EXPECT_THAT([&] { request.wait(); }, refuses(ErrorCode::kMismatch, "non-blocking broadcast"));
  EXPECT_THAT([&] { return request.test(); }, refuses(ErrorCode::kMismatch, "broadcast"));
  core::RequestQueue<std::byte> handle;
  EXPECT_TRUE(handle.add(request).ok());
  EXPECT_EQ(handle.wait().take_error().code(), ErrorCode::kMismatch);
  EXPECT_TRUE(handle.wait().ok()) << "a handle reports a failure once";
  int value = job().rank();
  job().broadcast_async(value, 1).wait();
  EXPECT_EQ(value, 1);
}

}  // namespace
}  // namespace farside::conformance
