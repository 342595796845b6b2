#include <mutex>
#include <thread>

#include "shapes.hpp"

namespace farside::conformance {
namespace {

using testing::ElementsAreArray;

std::vector<int> members_of(const Team& team) {
  std::vector<int> members(team.size());
  for (int rank = 0; rank < team.size(); ++rank) members[rank] = team.job_rank(rank);
  return members;
}

std::vector<int> ranks_where(const std::function<bool(int)>& wanted) {
  std::vector<int> ranks;
  for (int rank = 0; rank < job().size(); ++rank) {
    if (wanted(rank)) ranks.push_back(rank);
  }
  return ranks;
}

TEST(Teams, TheHostsTeamIsItsRanksInOrder) {
  const Team host = job().host_team();
  const int own = job().host_of(job().rank());
  EXPECT_EQ(members_of(host), ranks_where([&](int rank) { return job().host_of(rank) == own; }));
  EXPECT_EQ(host.job_rank(host.rank()), job().rank());
}

TEST(Teams, ASplitOrdersByKeyAndThenByRank) {
  const Team falling = *job().split(job().rank() % 2 - 5, -job().rank());
  std::vector<int> expected = ranks_where([](int rank) { return (rank - job().rank()) % 2 == 0; });
  const Team rising = *job().split(job().rank() % 2, 7);
  EXPECT_EQ(members_of(rising), expected);
  std::reverse(expected.begin(), expected.end());
  EXPECT_EQ(members_of(falling), expected);
  EXPECT_EQ(falling.translate(falling.rank(), rising), rising.rank());
  if (job().size() > 1) {
    EXPECT_EQ(falling.rank_of(job().rank() == 0 ? 1 : job().rank() - 1), std::nullopt);
  }
  job().free(falling);
  job().free(rising);
}

TEST(Teams, ARankWithNoColourGetsNone) {
  const auto team = job().split(job().rank() == 0 ? std::nullopt : std::optional(1));
  ASSERT_EQ(team.has_value(), job().rank() != 0);
  if (!team) return;
  EXPECT_EQ(team->all_reduce(1, Sum{}), job().size() - 1);
  job().free(*team);
}

TEST(Teams, AListNeedsOnlyItsMembers) {
  const Scoped<std::uint64_t> done(1);
  if (job().rank() == 0 && job().size() > 1) {
    compute_until_set(done.local()[0]);
    return;
  }
  std::vector<int> ranks = shuffled_ranks();
  if (job().size() > 1) std::erase(ranks, 0);
  for (int turn = 0; turn < 3; ++turn) {
    const Team team = job().create_team(ranks);
    EXPECT_THAT(team.all_gather(job().rank()), ElementsAreArray(ranks));
    job().free(team);
  }
  job().atomic_store(done.at(0), 1);
  job().flush();
}

TEST(Teams, SegmentsArraysMutexesAndCountersTakeTheTeamsRanks) {
  on_every_shape([](const Team& team) {
    const int next = (team.rank() + 1) % team.size();
    const auto segment = team.allocate<int>(team.rank() + 1);
    EXPECT_EQ(segment.size(next), next + 1);
    EXPECT_EQ(segment.at(next).rank(), team.job_rank(next));
    EXPECT_EQ(segment.direct(next).empty(), !job().shares_memory_with(team.job_rank(next)));
    job().put(segment.at(next, next), 100 + next);
    team.barrier();
    EXPECT_EQ(segment.local().back(), 100 + team.rank());

    const auto array = team.allocate_array<long>({7, 5});
    array.fill(1);
    array.accumulate(array.whole(), std::vector<long>(35, team.rank()));
    const auto counter = team.allocate_counter(team.size() - 1);
    const Mutexes mutexes = team.allocate_mutexes(1);
    std::int64_t tickets = 0;
    for (int turn = 0; turn < 10; ++turn) {
      Mutex mutex = mutexes.at(team.size() - 1);
      const std::lock_guard held(mutex);
      job().put(segment.at(0), job().get(segment.at(0)) + 1);
      tickets += counter.next();
    }
    team.barrier();
    const int turns = 10 * team.size();
    EXPECT_EQ(job().get(segment.at(0)), 100 + turns);
    EXPECT_EQ(team.all_reduce(tickets, Sum{}), turns * (turns - 1) / 2);
    EXPECT_EQ(array.local().patch, array.block_of(team.rank()));
    EXPECT_THAT(array.local().elements, testing::Each(1 + team.size() * (team.size() - 1) / 2));
    team.free(counter);
    team.free(segment);
    team.free(mutexes);
    team.free(array);
  });
}

TEST(Teams, RanksWithDifferentSegmentsStillShareNewOnes) {
  const Team alone = job().create_team({job().rank()});
  std::vector<Segment<int>> own(2 * job().rank() + 2);
  for (Segment<int>& segment : own) segment = alone.allocate<int>(1);
  job().free(own[job().rank()]);
  const Scoped<GlobalPtr<int>> pointers(1);
  const Scoped<int> shared(1);
  job().put(pointers.at(next_rank()), shared.at(job().rank()));
  own.back().local()[0] = 5;
  job().barrier();
  job().put(pointers.local()[0], 9);
  job().barrier();
  EXPECT_EQ(shared.local()[0], 9);
  EXPECT_EQ(own.back().local()[0], 5);
  job().free(alone);
  EXPECT_THAT([&] { return own.back().local(); }, refuses(ErrorCode::kStaleHandle, "freed"));
}

TEST(Teams, QuiesceCoversTheMembersMessages) {
  int handled = 0;
  const auto count = job().define(fresh_name(), [&](int /*from*/) { ++handled; });
  const Team half = *job().split(job().rank() % 2);
  for (int turn = 0; turn < 50; ++turn) count.send(half.job_rank((half.rank() + 1) % half.size()));
  half.quiesce();
  EXPECT_EQ(handled, 50);
  job().free(half);
}

TEST(Teams, OverlappingOnesDoNotDisturbEachOther) {
  const Team copy = job().duplicate();
  const Team half = *job().split(job().rank() % 2);
  for (int turn = 0; turn < 20; ++turn) {
    copy.barrier_notify({.id = turn});
    // The halves make different numbers of calls while the barrier is open.
    for (int call = 0; call <= job().rank() % 2 * 3; ++call) {
      EXPECT_EQ(half.all_reduce(turn, Sum{}), turn * half.size());
    }
    EXPECT_EQ(job().all_reduce(job().rank(), Max{}), job().size() - 1);
    EXPECT_EQ(copy.barrier_wait().id, turn);
  }
  job().free(half);
  job().free(copy);
}

TEST(Teams, AllocateWhereEachRankHasFreedOtherSegments) {
  const Team alone = job().create_team({job().rank()});
  std::vector<Segment<int>> own(40);
  for (Segment<int>& segment : own) segment = alone.allocate<int>(1);
  for (std::size_t at = job().rank(); at < own.size(); at += job().size()) alone.free(own[at]);
  const auto shared = job().allocate<int>(1);
  job().atomic_add(shared.at(0), 1);
  job().barrier();
  EXPECT_EQ(job().get(shared.at(0)), job().size());
  job().free(shared);
  job().free(alone);
}

TEST(Teams, ThreadsUseDifferentOnesAtOnce) {
  if (!several_threads()) GTEST_SKIP() << "the job has one thread";
  const std::array teams{job().duplicate(), job().create_team(shuffled_ranks())};
  const auto work = [](const Team& team) {
    for (int turn = 0; turn < 10; ++turn) {
      const auto segment = team.allocate<int>(1);
      job().atomic_add(segment.at(0), 1);
      team.barrier();
      std::vector<int> values(5000, job().get(segment.at(0)));
      team.all_reduce(values, values, Sum{});
      EXPECT_THAT(values, testing::Each(team.size() * team.size()));
      team.free(segment);
    }
  };
  std::thread other(work, teams[0]);
  work(teams[1]);
  other.join();
  for (const Team& team : teams) job().free(team);
}

TEST(Teams, BadInputIsRefused) {
  const int own = job().rank();
  const auto create = [](const std::vector<int>& ranks) {
    return [=] { return job().create_team(ranks); };
  };
  EXPECT_THAT(create({own, own}), refuses(ErrorCode::kInvalidArgument, "twice"));
  EXPECT_THAT(create({}), refuses(ErrorCode::kInvalidArgument, "does not list this rank"));
  EXPECT_THAT(create({own, job().size()}), refuses(ErrorCode::kOutOfRange, "create_team"));
  EXPECT_THAT([] { job().free(job().world()); }, refuses(ErrorCode::kMisuse, "as long as the job"));
  EXPECT_THAT([] { Team().barrier(); }, refuses(ErrorCode::kStaleHandle, "never created"));

  const Team alone = job().create_team({own});
  const auto segment = alone.allocate<int>(1);
  EXPECT_THAT([&] { return job().get(segment.at(1)); }, refuses(ErrorCode::kOutOfRange, "0 to 0"));
  EXPECT_THAT([&] { return alone.job_rank(1); }, refuses(ErrorCode::kOutOfRange, "0 to 0"));
  job().free(alone);
  EXPECT_THAT([&] { alone.barrier(); }, refuses(ErrorCode::kStaleHandle, "freed"));
  EXPECT_THAT([&] { job().free(alone); }, refuses(ErrorCode::kStaleHandle, "freed"));
}

TEST(Teams, ACallThatOneRankHasRefusedDoesNotCount) {
  if (job().rank() == 0) {
    EXPECT_THAT([] { job().register_handler({.index = 1, .run = [](Token&) {}}); },
                refuses(ErrorCode::kOutOfRange, "handler index 1"));
  }
  const Team team = *job().split(0);
  EXPECT_EQ(team.all_reduce(1, Sum{}), job().size());
  job().free(team);
}

TEST(Teams, AListMustHaveOneOrder) {
  if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  if (job().rank() > 1) return;
  EXPECT_THAT(
      [] {
        return job().create_team({job().rank(), 1 - job().rank()});
      },
      refuses(ErrorCode::kMismatch, "another order"));
  const Team team = job().create_team({1, 0});
  EXPECT_EQ(team.all_gather(job().rank()), std::vector({1, 0}));
  job().free(team);
}

}  // namespace
}  // namespace farside::conformance
