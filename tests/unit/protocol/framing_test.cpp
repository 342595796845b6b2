// Records into frames, and packets back into order.

#include <numeric>

#include "simulated_job.hpp"
#include "transport/ucx/sequencer.hpp"

namespace farside::test {
namespace {

FARSIDE_ON_EACH_FABRIC(Framing);

TEST_P(Framing, RecordsOfAnySizeArriveWholeAndInOrder) {
  using Contents = std::pair<std::vector<std::byte>, std::vector<std::byte>>;
  int disturbances = 0;
  for_seeds(20, 2, [&](SimulatedJob& job) {
    std::vector<Contents> sent;
    std::vector<Contents> received;
    job.ranks[1].network.router().route(RecordKind::kReply, [&](Peer&, const Record& record) {
      received.push_back({{record.descriptor.begin(), record.descriptor.end()},
                          {record.data.begin(), record.data.end()}});
    });
    Peer& peer = job.ranks[0].network.peer(1);
    for (int turn = 0; turn < 60; ++turn) {
      constexpr std::array<std::size_t, 4> kLimits{1, 100, FrameWriter::kBulkBytes + 1,
                                                   kChunkBytes};
      const std::size_t limit = kLimits[job.fabric.below(kLimits.size())];
      const auto& [descriptor, data] = sent.emplace_back(
          job.fabric.random_bytes(job.fabric.below(64)),
          job.fabric.random_bytes(limit - job.fabric.below(job.fabric.below(2) == 0 ? 2 : limit)));
      peer.writer.add(RecordKind::kReply, descriptor, data);
      if (job.fabric.below(3) == 0) job.ranks[0].network.send_now(peer);
      job.run_for(static_cast<int>(job.fabric.below(3)));
    }
    job.ranks[0].network.send_now(peer);
    ASSERT_TRUE(job.run_until([&] { return received.size() == sent.size(); }));
    EXPECT_TRUE(received == sent);
    disturbances += job.fabric.reordered + job.fabric.partial_writes;
  });
  EXPECT_GT(disturbances, 100);
}

TEST_P(Framing, ASeedDecidesEverything) {
  const auto duration = [](std::uint64_t seed) {
    SimulatedJob job(GetParam(), seed);
    std::vector<std::byte> result(TestMemory::kBytes);
    job.await(0, 1, job.ranks[0].submit(1, GetOperation{{SimulatedRank::kSegment, 0}, result}));
    return Fabric::now();
  };
  EXPECT_EQ(duration(1), duration(1));
  EXPECT_NE(duration(1), duration(2));
}

TEST(Frames, ARecordThatIsCutShortIsMalformed) {
  std::vector<std::byte> whole(sizeof(RecordHeader) + 4 + 9);
  copy_bytes(whole.data(), bytes_of(RecordHeader{RecordKind::kPut, 4, 9}));
  int records = 0;
  const auto count = [&](const Record&) { ++records; };
  for (std::size_t bytes = 1; bytes < whole.size(); ++bytes) {
    EXPECT_THROW(for_each_record(Bytes(whole).first(bytes), count), ProtocolError) << bytes;
  }
  for_each_record(whole, count);
  EXPECT_EQ(records, 1);
}

constexpr std::size_t kMost = ucx::Sequencer::kMaxBytes;

TEST(Reordering, AnyPermutationComesOutInOrder) {
  std::array<std::uint32_t, 6> order{};
  std::iota(order.begin(), order.end(), 0);
  do {
    ucx::Sequencer sequencer;
    std::uint32_t next = 0;
    for (std::uint32_t sequence : order) {
      ASSERT_TRUE(sequencer.accept(
          sequence, std::as_writable_bytes(std::span(&sequence, 1)), kMost,
          [&](Bytes body) { EXPECT_EQ(load<std::uint32_t>(body.data()), next++); }));
    }
    ASSERT_EQ(next, order.size());
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Reordering, ARepeatedFrameIsRefused) {
  ucx::Sequencer sequencer;
  const auto ignore = [](Bytes) {};
  for (const std::uint32_t sequence : {0, 2}) {
    EXPECT_TRUE(sequencer.accept(sequence, {}, kMost, ignore));
    EXPECT_FALSE(sequencer.accept(sequence, {}, kMost, ignore));
  }
}

TEST(Reordering, EarlyFramesAreBoundedAlsoWhenTheyAreEmpty) {
  const auto ignore = [](Bytes) {};
  for (const std::size_t bytes : {std::size_t{0}, kMaxFrameBytes}) {
    ucx::Sequencer sequencer;
    std::vector<std::byte> body(bytes);
    std::uint32_t next = 1;
    while (next < 1'000'000 && sequencer.accept(next, body, kMost, ignore)) ++next;
    EXPECT_LE((next - 1) * std::max<std::size_t>(bytes, 128), kMost);
    // The missing one frees all the room.
    EXPECT_TRUE(sequencer.accept(0, body, kMost, ignore));
    EXPECT_TRUE(sequencer.accept(next + 1, body, kMost, ignore));
  }
}

}  // namespace
}  // namespace farside::test
