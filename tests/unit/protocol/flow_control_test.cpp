// A correct sender keeps within its windows, and one that does not loses its connection.

#include "simulated_job.hpp"

namespace farside::test {
namespace {

FARSIDE_ON_EACH_FABRIC(FlowControl);

/// A message whose first argument is `number`.
auto numbered_message(const Envelope& envelope, std::uint32_t number) {
  return RemoteInbox::message_operation(Lane::kRequest, envelope, [=](std::byte* body) {
    std::fill_n(body, envelope.body_bytes(), std::byte{});
    copy_bytes(body, bytes_of(number));
  });
}

/// Rank 1 has closed rank 0's connection for that reason, and still serves rank 2.
void expect_expulsion(SimulatedJob& job, const std::string& reason) {
  ASSERT_TRUE(job.run_until([&] { return !job.ranks[1].failed_peers.empty(); }));
  const Peer& culprit = job.ranks[1].network.peer(0);
  EXPECT_EQ(culprit.closed_by(), Peer::ClosedBy::kThisEnd);
  EXPECT_THAT(culprit.failure().what(), testing::HasSubstr(reason));
  EXPECT_TRUE(culprit.held.empty());
  EXPECT_EQ(culprit.writer.unsent_frames(), 0U);
  std::array<std::byte, 8> word{};
  EXPECT_EQ(
      job.await(2, 1, job.ranks[2].submit(1, GetOperation{{SimulatedRank::kSegment, 0}, word})),
      kSuccess);
  EXPECT_THAT(job.ranks[1].failed_peers, testing::ElementsAre(0));
}

TEST_P(FlowControl, CreditsBoundUnhandledMessagesAndAlwaysComeBack) {
  for_seeds(10, 2, [](SimulatedJob& job) {
    constexpr std::uint32_t kMessages = 300;
    std::uint32_t sent = 0;
    std::uint32_t handled = 0;
    int refusals = 0;
    Peer& target = job.ranks[0].network.peer(1);
    ASSERT_TRUE(job.run_until([&] {
      const Envelope envelope{.argument_count = 1,
                              .payload_bytes = static_cast<std::uint32_t>(
                                  job.fabric.below(sent % 4 == 0 ? kMaxMediumBytes + 1 : 64))};
      if (sent != kMessages && RemoteInbox::take_credit(target, Lane::kRequest, envelope)) {
        job.ranks[0].submit(1, numbered_message(envelope, sent++));
      } else if (sent != kMessages) {
        ++refusals;
      }
      if (job.fabric.below(100) == 0) {
        job.ranks[1].requests.poll([&](int, const Envelope&, const std::byte* body) {
          EXPECT_EQ(load<std::uint32_t>(body), handled++);
        });
      }
      return handled == kMessages;
    }));
    EXPECT_GT(refusals, 0);
    EXPECT_TRUE(job.ranks[1].failed_peers.empty());
  });
}

TEST_P(FlowControl, UnhandledMessagesHoldUpNoGet) {
  SimulatedJob job(GetParam(), 1);
  const Envelope envelope{.argument_count = 1, .payload_bytes = 1000};
  while (RemoteInbox::take_credit(job.ranks[0].network.peer(1), Lane::kRequest, envelope)) {
    job.ranks[0].submit(1, numbered_message(envelope, 0));
  }
  std::array<std::byte, 8> word{};
  EXPECT_EQ(
      job.await(0, 1, job.ranks[0].submit(1, GetOperation{{SimulatedRank::kSegment, 0}, word})),
      kSuccess);
}

TEST_P(FlowControl, WritesStopWithinTheWindowWhileTheTargetIsBlocked) {
  SimulatedJob job(GetParam(), 1);
  StripeLock& lock = stripe_locks(job.ranks[1].memory.window)[0];
  lock.held = 1;
  const SeqNo blocked = job.ranks[0].submit(
      1,
      atomic_operation({SimulatedRank::kSegment, 0}, {1, 0, detail::AtomicOp::kAdd, 8}, nullptr));
  const std::vector<std::byte> source(TestMemory::kBytes);
  SeqNo last = 0;
  for (std::size_t bytes = 0; bytes < 2 * HeldRecords::kMaxBytes; bytes += source.size()) {
    last = job.ranks[0].submit(1, PutOperation{{SimulatedRank::kSegment, 0}, source, true});
  }
  job.run_for(10'000);
  EXPECT_TRUE(job.ranks[0].queue(1).sent(blocked + OpQueue::kWriteWindow / source.size() - 1));
  EXPECT_FALSE(job.ranks[0].queue(1).sent(blocked + OpQueue::kWriteWindow / source.size() + 1));
  lock.held = 0;
  EXPECT_EQ(job.await(0, 1, last), kSuccess);
}

TEST_P(FlowControl, ASenderWithoutCreditIsExpelled) {
  SimulatedJob job(GetParam(), 1, 3);
  const Envelope envelope{.argument_count = 1, .payload_bytes = 1000};
  for (std::size_t bytes = 0; bytes <= RemoteInbox::kWindow;
       bytes += RemoteInbox::cost_of(envelope)) {
    job.ranks[0].submit(1, numbered_message(envelope, 0));
  }
  expect_expulsion(job, "credit");
}

TEST_P(FlowControl, APeerThatAsksAndNeverReadsCostsBoundedMemory) {
  SimulatedJob job(GetParam(), 1, 3);
  job.fabric.wires(1, 0).at(0)->stalled = true;
  Peer& target = job.ranks[0].network.peer(1);
  const Peer& culprit = job.ranks[1].network.peer(0);
  for (int turn = 0; turn < 3000; ++turn) {
    for (int gets = 0; gets < 4000 && target.writer.unsent_frames() == 0; ++gets) {
      target.writer.add(RecordKind::kGet,
                        bytes_of(GetRecord{SimulatedRank::kSegment, 0, kChunkBytes}));
    }
    job.ranks[0].network.send_now(target);
    job.run_for(1);
  }
  // The rest are acknowledgements.
  EXPECT_LE(culprit.writer.unsent_frames(), PeerContext().max_unsent_frames + 8);
  EXPECT_FALSE(culprit.held.empty());
  EXPECT_NE(target.writer.unsent_frames(), 0U);
}

TEST_P(FlowControl, WhatNoCorrectPeerSendsClosesItsConnection) {
  using enum RecordKind;
  const std::array<std::byte, 64> zeros{};
  for (const auto& [kind, descriptor_bytes, reason] :
       std::initializer_list<std::tuple<RecordKind, std::size_t, const char*>>{
           {kResponse, 0, "nothing asked for"},
           {kErrorResponse, 4, "nothing asked for"},
           {kRejected, 4, "never sent"},
           {kPut, 3, "wrong size"},
           {kAtomic, sizeof(AtomicRecord), "unknown atomic"},
           {kReadBlocks, sizeof(BlocksRecord), "unknown verb"},
           {kClientMessage, 0, "does not carry"},
           {kCount, 0, "unknown kind"}}) {
    SCOPED_TRACE(reason);
    SimulatedJob job(GetParam(), 1, 3);
    Peer& target = job.ranks[0].network.peer(1);
    target.writer.add(kind, Bytes(zeros).first(descriptor_bytes));
    job.ranks[0].network.send_now(target);
    expect_expulsion(job, reason);
    EXPECT_EQ(job.await(0, 1, job.ranks[0].submit(1, PutOperation{{1, 0}, zeros, true})),
              ErrorCode::kUnreachable);
  }
}

}  // namespace
}  // namespace farside::test
