// Operations take effect in order, and each completes once with a status.

#include "random_operations.hpp"

namespace farside::test {
namespace {

FARSIDE_ON_EACH_FABRIC(Operations);

TEST_P(Operations, AgreeWithAModelOfTheMemory) {
  for_seeds(15, 2, [](SimulatedJob& job) {
    const auto sides = run_both_ways(job, [](int) {});
    for (const int origin : {0, 1}) {
      EXPECT_EQ(sides[origin].lost, 0);
      EXPECT_TRUE(sides[origin].model == job.ranks[1 - origin].memory.bytes);
    }
  });
}

TEST_P(Operations, KeepTheirOrderBehindAStripeThatIsLocked) {
  int held = 0;
  for_seeds(5, 2, [&](SimulatedJob& job) {
    StripeLock* locks = stripe_locks(job.ranks[1].memory.window);
    const auto sides = run_both_ways(job, [&](int turn) {
      for (int stripe = 0; stripe < 16; ++stripe) {
        locks[stripe].held = turn / 25 % 2 == 0 && stripe % 2 == 0 ? 1 : 0;
      }
      held += job.ranks[1].network.peer(0).held.empty() ? 0 : 1;
    });
    EXPECT_TRUE(sides[0].model == job.ranks[1].memory.bytes);
  });
  EXPECT_GT(held, 0);
}

TEST_P(Operations, AllCompleteWhenThePeerIsCutOffAtAnyMoment) {
  for_seeds(25, 3, [](SimulatedJob& job) {
    const auto moment = static_cast<int>(job.fabric.below(100));
    const auto sides = run_both_ways(job, [&](int turn) {
      if (turn == moment) job.cut(0, 1);
    });
    for (const int origin : {0, 1}) {
      EXPECT_GT(sides[origin].lost, 0);
      EXPECT_THAT(job.ranks[origin].failed_peers, testing::ElementsAre(1 - origin));
      EXPECT_EQ(job.await(origin, 1 - origin, job.ranks[origin].flush(1 - origin), true),
                ErrorCode::kUnreachable);
    }
    RandomOperations with_third(job, 0, 2);
    for (int turn = 0; turn < 10; ++turn) with_third.start_one();
    EXPECT_TRUE(job.run_until([&] { return with_third.reap(); }));
    EXPECT_EQ(with_third.lost, 0);
  });
}

TEST_P(Operations, APeerGoesThroughItsStates) {
  SimulatedJob job(GetParam(), 1, 2, {.connected = false});
  const Peer& peer = job.ranks[0].network.peer(1);
  const SeqNo put = job.ranks[0].submit(1, PutOperation{{kSegment, 0}, bytes_of(kSegment), true});
  EXPECT_EQ(peer.state(), Connection::State::kConnecting);
  EXPECT_EQ(job.await(0, 1, put), kSuccess);
  EXPECT_EQ(peer.state(), Connection::State::kUp);
  job.cut(0, 1);
  job.run_for(50);
  EXPECT_EQ(peer.state(), Connection::State::kReconnecting);
  ASSERT_TRUE(job.run_until([&] { return peer.failed(); }));
  EXPECT_EQ(peer.state(), Connection::State::kClosed);
  EXPECT_EQ(peer.closed_by(), Peer::ClosedBy::kTransport);
  EXPECT_EQ(job.await(0, 1, put), kSuccess) << "a status never changes";
}

TEST_P(Operations, ARejectedWriteFailsTheNextFlushAndNothingElse) {
  for_seeds(10, 2, [](SimulatedJob& job) {
    SimulatedRank& origin = job.ranks[0];
    const std::uint64_t word = 5;
    std::uint64_t back = 0;
    origin.submit(1, PutOperation{{kSegment + 1, 0}, bytes_of(word), false});
    origin.submit(1, PutOperation{{kSegment, 0}, bytes_of(word), false});
    const SeqNo get =
        origin.submit(1, GetOperation{{kSegment, 0}, std::as_writable_bytes(std::span(&back, 1))});
    EXPECT_EQ(job.await(0, 1, get), kSuccess);
    EXPECT_EQ(back, word);
    EXPECT_EQ(job.await(0, 1, origin.flush(1), true), ErrorCode::kStaleHandle);
    EXPECT_EQ(origin.flush(1), 0U);
    EXPECT_TRUE(job.ranks[1].failed_peers.empty());
  });
}

TEST_P(Operations, AFlushCoversAllWritesWhetherOrNotItWasAnticipated) {
  int without_a_send = 0;
  for_seeds(10, 2, [&](SimulatedJob& job) {
    SimulatedRank& origin = job.ranks[0];
    const FrameWriter& writer = origin.network.peer(1).writer;
    for (std::uint64_t turn = 1; turn <= 100; ++turn) {
      const std::uint64_t writes = job.fabric.below(4) == 0 ? 3 : 1;
      const std::uint64_t rejected = job.fabric.below(8);
      for (std::uint64_t at = 0; at < writes; ++at) {
        const std::uint64_t segment = at == rejected ? kSegment + 1 : kSegment;
        origin.submit(1, PutOperation{{segment, 8 * at}, bytes_of(turn), false});
        if (job.fabric.below(3) == 0) job.run_for(static_cast<int>(job.fabric.below(40)));
      }
      const std::uint64_t frames = writer.frames_started();
      const SeqNo flush = origin.flush(1);
      without_a_send += flush != 0 && writer.frames_started() == frames ? 1 : 0;
      EXPECT_EQ(job.await(0, 1, flush, true),
                rejected < writes ? ErrorCode::kStaleHandle : kSuccess);
      for (std::uint64_t at = 0; at < writes; ++at) {
        EXPECT_EQ(load<std::uint64_t>(&job.ranks[1].memory.bytes[8 * at]) == turn, at != rejected);
      }
      EXPECT_EQ(origin.flush(1), 0U);
    }
  });
  EXPECT_GT(without_a_send, 100);
}

TEST_P(Operations, ALossDropsAWriteThatOnlyAnAnticipatedFlushHasConfirmed) {
  SimulatedJob job(GetParam(), 1);
  SimulatedRank& origin = job.ranks[0];
  const PutOperation put{{kSegment, 0}, bytes_of(kSegment), false};
  origin.submit(1, put);
  EXPECT_EQ(job.await(0, 1, origin.flush(1), true), kSuccess);
  origin.network.poll(true);
  origin.submit(1, put);
  ASSERT_TRUE(job.run_until([&] { return origin.queue(1).settled(); }));
  origin.network.peer(1).lose({ErrorCode::kRankLost, 1, "lost"});
  EXPECT_TRUE(origin.queue(1).take_dropped());
}

TEST_P(Operations, AFailureThatNobodyAsksAboutIsReportedByOneFlush) {
  SimulatedJob job(GetParam(), 1);
  std::array<std::byte, 8> result{};
  job.ranks[0].submit(1, GetOperation{{kSegment, TestMemory::kBytes}, result});
  job.run_for(200);
  EXPECT_EQ(job.await(0, 1, job.ranks[0].flush(1), true), ErrorCode::kOutOfRange);
  EXPECT_EQ(job.ranks[0].flush(1), 0U);
}

}  // namespace
}  // namespace farside::test
