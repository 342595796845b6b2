// Coalescing, and the hand-over of progress between the application and the helper thread.

#include "simulated_job.hpp"

namespace farside::test {
namespace {

FARSIDE_ON_EACH_FABRIC(Coalescing);
FARSIDE_ON_EACH_FABRIC(HandOver);

constexpr std::uint64_t kWord = 0x0101'0101'0101'0101;

SeqNo put_word(SimulatedRank& origin, std::uint64_t index) {
  return origin.submit(1,
                       PutOperation{{SimulatedRank::kSegment, 8 * index}, bytes_of(kWord), false});
}

std::uint64_t words_arrived(const SimulatedRank& target) {
  std::uint64_t count = 0;
  while (target.memory.bytes[8 * count] != std::byte{}) ++count;
  return count;
}

/// Does what the helper thread would now: nothing, unless its descriptor is readable.
bool run_helper(SimulatedRank& rank) {
  const ProgressOwner& owner = rank.network.owner();
  const bool wakes = (owner.expiry() != 0 && owner.expiry() <= Fabric::now()) ||
                     (owner.watches_transport() && !rank.network.sessions().arm());
  if (wakes) {
    while (rank.network.serve()) continue;
  }
  return wakes;
}

/// With no application in a call. False if `done()` does not come true within `limit_ns`.
template <class Done>
bool run_helpers_until(SimulatedJob& job, std::uint64_t limit_ns, const Done& done) {
  for (const std::uint64_t end = Fabric::now() + limit_ns; Fabric::now() < end && !done();) {
    Fabric::pass(limit_ns / 2000);
    for (SimulatedRank& rank : job.ranks) run_helper(rank);
  }
  return done();
}

TEST(Coalescer, AnOperationStaysOnlyIfItComesSoonerThanTheLastSendTook) {
  Coalescer coalescer;
  EXPECT_FALSE(coalescer.begin_coalescing(1000));
  coalescer.note_send(1000, 3000);
  EXPECT_TRUE(coalescer.begin_coalescing(4999));
  EXPECT_FALSE(coalescer.begin_coalescing(5000));
  // This one was preempted.
  coalescer.note_send(5000, 1'000'000);
  EXPECT_FALSE(coalescer.begin_coalescing(1'010'000));
}

TEST(Coalescer, AStreamThatNoWaitInterruptsSharesSendsMoreReadily) {
  Coalescer coalescer;
  for (int turn = 0; turn < 20; ++turn) coalescer.note_send(1000, 3000);
  EXPECT_TRUE(coalescer.begin_coalescing(10'999));
  EXPECT_FALSE(coalescer.begin_coalescing(11'000));
  coalescer.note_wait();
  coalescer.note_send(1000, 3000);
  EXPECT_FALSE(coalescer.begin_coalescing(5000));
}

TEST_P(Coalescing, OneOperationForEachPeerLeavesAtOnce) {
  SimulatedJob job(GetParam(), 1, 4);
  for (int step = 0; step < 5; ++step) {
    for (const int peer : {1, 2, 3}) {
      job.ranks[0].submit(peer, PutOperation{{SimulatedRank::kSegment, 0}, bytes_of(kWord), false});
      EXPECT_EQ(job.ranks[0].network.peer(peer).writer.open_bytes(), 0U);
    }
    job.ranks[0].network.poll(true);
    job.run_for(100);
  }
}

TEST(Coalescer, APollSendsOnceNothingIsAddedOrTheFirstHasWaitedLong) {
  Coalescer coalescer;
  coalescer.begin_coalescing(0);
  coalescer.note_operation();
  EXPECT_FALSE(coalescer.due_at_poll(1000, 1));
  EXPECT_TRUE(coalescer.due_at_poll(2000, 1));
  coalescer.note_operation();
  EXPECT_TRUE(coalescer.due_at_poll(60'000, 1));
}

TEST_P(Coalescing, OperationsThatComeSlowlyLeaveAtOnce) {
  for_seeds(5, 2, [](SimulatedJob& job) {
    const FrameWriter& writer = job.ranks[0].network.peer(1).writer;
    for (std::uint64_t turn = 0; turn < 20; ++turn) {
      const std::uint64_t before = writer.frames_started();
      put_word(job.ranks[0], turn);
      ASSERT_EQ(writer.frames_started(), before + 1);
      job.run_for(100);
    }
  });
}

TEST_P(Coalescing, AFloodSharesFramesAndItsLastOperationNeedsNoPoll) {
  for_seeds(5, 2, [](SimulatedJob& job) {
    const std::uint64_t count = 2000 + job.fabric.below(2000);
    for (std::uint64_t turn = 0; turn < count; ++turn) {
      put_word(job.ranks[0], turn);
      Fabric::pass(50);
    }
    EXPECT_LT(job.ranks[0].network.peer(1).writer.frames_started(), count / 100);
    EXPECT_TRUE(run_helpers_until(job, 2 * ProgressOwner::kTermNs,
                                  [&] { return words_arrived(job.ranks[1]) == count; }));
  });
}

TEST_P(HandOver, TheHelperSleepsWhileTheApplicationPolls) {
  for_seeds(5, 2, [](SimulatedJob& job) {
    for (std::uint64_t turn = 0; turn < 500; ++turn) {
      put_word(job.ranks[0], turn);
      for (SimulatedRank& rank : job.ranks) rank.network.poll(true);
      Fabric::pass(job.fabric.below(ProgressOwner::kTermNs / 3));
      for (SimulatedRank& rank : job.ranks) ASSERT_FALSE(run_helper(rank));
    }
  });
}

TEST_P(HandOver, AnIdleRankWakesNobody) {
  SimulatedJob job(GetParam(), 1);
  put_word(job.ranks[0], 0);
  run_helpers_until(job, 4 * Session::kTickNs, [] { return false; });
  Fabric::pass(1'000'000'000);
  for (SimulatedRank& rank : job.ranks) EXPECT_FALSE(run_helper(rank));
}

TEST_P(HandOver, ARankThatGoesToSleepIsServedWithoutWaitingForTheTimer) {
  SimulatedJob job(GetParam(), 1);
  job.ranks[1].network.poll(true);
  job.ranks[1].network.hand_over();
  put_word(job.ranks[0], 0);
  job.ranks[0].network.hand_over();
  job.ranks[0].network.hand_over();
  EXPECT_TRUE(run_helpers_until(job, ProgressOwner::kTermNs / 2,
                                [&] { return words_arrived(job.ranks[1]) == 1; }));
}

TEST_P(HandOver, NoMixOfPollsSleepsAndResetsLeavesAnOperationBehind) {
  for_seeds(150, 2, [](SimulatedJob& job) {
    std::deque<std::vector<std::byte>> buffers;
    std::array<SeqNo, 2> last{};
    for (std::uint64_t turns = 1 + job.fabric.below(30); turns != 0; --turns) {
      const int rank = static_cast<int>(job.fabric.below(2));
      SimulatedRank& own = job.ranks[rank];
      const auto buffer = [&]() -> std::span<std::byte> {
        return buffers.emplace_back(job.fabric.below(6) == 0 ? 400'000 : 8);
      };
      constexpr SegmentOffset kStart{SimulatedRank::kSegment, 0};
      switch (job.fabric.below(6)) {
        case 0: last[rank] = own.submit(1 - rank, PutOperation{kStart, buffer(), true}); break;
        case 1: last[rank] = own.submit(1 - rank, GetOperation{kStart, buffer()}); break;
        case 2: own.network.poll(job.fabric.below(2) == 0); break;
        case 3: own.network.hand_over(); break;
        case 4: run_helper(own); break;
        default: Fabric::pass(job.fabric.below(ProgressOwner::kTermNs));
      }
      if (job.fabric.below(100) == 0) job.fabric.reset(0, 1);
    }
    EXPECT_TRUE(run_helpers_until(job, 1'000'000'000, [&] {
      return (last[0] == 0 || job.ranks[0].queue(1).completed(last[0])) &&
             (last[1] == 0 || job.ranks[1].queue(0).completed(last[1]));
    }));
  });
}

}  // namespace
}  // namespace farside::test
