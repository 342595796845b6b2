// The bytes on a link. An input goes to a rank's port from a stranger, and then, as from a faulty
// peer, into the middle of a session without encryption.

#include "simulated_job.hpp"
#include "target.hpp"
#include "transport/tcp/link.hpp"

namespace farside::fuzz {
namespace {

std::string packet(const std::string& contents) {
  return packed(tcp::LengthPrefix::of(contents.size())) + contents;
}

}  // namespace

std::vector<std::string> seeds() {
  using Kind = PacketHeader::Kind;
  const std::string put = packed(RecordHeader{RecordKind::kPut, sizeof(SegmentOffset), 8},
                                 SegmentOffset{test::SimulatedRank::kSegment, 0}, UINT64_MAX);
  return {packet(crypto_library().client("farside rank 0 to 1 plain", {std::byte{1}})->advance({})),
          packet(packed(PacketHeader{Kind::kFrameToAck, 1, 1}) + put),
          packet(packed(PacketHeader{Kind::kAck, 0, 1})) +
              packet(packed(PacketHeader{Kind::kAccept, 2, 0})),
          packet(packed(PacketHeader{Kind::kGoodbye}))};
}

void try_input(std::string_view input) {
  test::SimulatedJob job(test::Fabric::Kind::kStream, 1, 2, {.protection = {.encrypts = false}});
  const test::SimulatedRank& rank = job.ranks[1];
  const std::vector<std::byte> bytes = take_bytes(input, input.size());
  job.fabric.dial(7, 1).forth.inject({.bytes = bytes});
  job.run_for(20);
  require(rank.memory.bytes[0] == std::byte{} && rank.failed_peers.empty() &&
              job.fabric.wires(0, 1).size() == 1,
          "a stranger changes nothing");
  job.fabric.wires(0, 1).front()->inject({.bytes = bytes});
  job.run_for(20);
}

}  // namespace farside::fuzz
