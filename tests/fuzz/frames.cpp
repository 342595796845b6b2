// Messages between hosts: frames of every kind of record, given to a real rank that has operations
// of its own under way. An input is a row of `Lengths`, each followed by its head and body.

#include <numeric>

#include "lone_rank.hpp"
#include "rma/block_records.hpp"
#include "rma/records.hpp"
#include "target.hpp"

namespace farside::fuzz {
namespace {

constexpr std::uint64_t kSegment = LoneRank::kSegment;
constexpr std::uint16_t kOwnHandler = 200;

struct Lengths {
  std::uint8_t sequence;
  /// Without the `FrameHeader`.
  std::uint8_t head;
  std::uint16_t body;
};

std::string record(RecordKind kind, const std::string& descriptor, const std::string& data = "") {
  return packed(RecordHeader{kind, static_cast<std::uint16_t>(descriptor.size()),
                             static_cast<std::uint32_t>(data.size())}) +
         descriptor + data;
}

std::string frame(const std::string& records, std::uint8_t sequence = 0, std::uint8_t head = 0) {
  return packed(Lengths{sequence, head, static_cast<std::uint16_t>(records.size() - head)}) +
         records;
}

std::string message(RecordKind kind, int handler, std::string arguments, const std::string& payload,
                    bool is_long = false) {
  const Envelope envelope{static_cast<std::uint16_t>(handler),
                          static_cast<std::uint8_t>(arguments.size() / 4), is_long,
                          static_cast<std::uint32_t>(payload.size())};
  arguments.resize(envelope.payload_offset());
  return record(kind, packed(envelope), arguments + payload);
}

std::string blocks(const detail::Transfer& transfer, const std::string& rows) {
  return record(RecordKind::kBlocks, packed(BlocksRecord{kSegment, transfer.action}),
                packed(WireBlock{64, 128, 16, 2}) + rows);
}

void feed(LoneRank& rank, std::string_view input) {
  while (!input.empty()) {
    const auto lengths = take<Lengths>(input);
    std::vector<std::byte> head = take_bytes(input, lengths.head);
    const FrameHeader header{LoneRank::kJobKey, 1, lengths.sequence};
    head.insert(head.begin(), bytes_of(header).begin(), bytes_of(header).end());
    head.shrink_to_fit();
    rank.receive(head, take_bytes(input, lengths.body));
  }
  rank.runtime().engine.poll();
}

}  // namespace

std::vector<std::string> seeds() {
  using enum RecordKind;
  const std::string data(32, 'x');
  const std::string put = record(kPut, packed(SegmentOffset{kSegment, 8}), data);
  const std::string tagged = packed(std::uint64_t{5}, 1U, 1U);
  const std::string piece =
      message(kRequest, kTaggedHandlers + 1, tagged + packed(2 * data.size()), data);
  // A rank drops a stranger's frames in silence.
  LoneRank rank;
  feed(rank, frame(put));
  require(rank.memory()[8] == std::byte{'x'}, "these frames get through");
  return {frame(put),
          frame(put, 1, sizeof(RecordHeader) + sizeof(SegmentOffset)) + frame(record(kFlush, "")),
          frame(record(kGet, packed(GetRecord{kSegment, 16, 100}))),
          frame(record(kAtomic, packed(AtomicRecord{kSegment, 8, 1, 0, 2, 8, 1}))),
          frame(record(kKeyQuery, packed(kSegment))),
          frame(blocks(detail::put_of<int>({}), data) + blocks(detail::get_of<int>({}), "")),
          frame(blocks(detail::accumulate_of<double>({}, {.scale = 2}), data)),
          frame(blocks(detail::get_accumulate_of<int>({}, {}, {}), data)),
          frame(record(kAnswer, "", data) + record(kAnswer, "", data)),
          frame(record(kCredit, packed(0U, 16U))),
          frame(record(kRound, packed(StepHeader{.round = 1, .is_last = 1}), data)),
          frame(message(kRequest, kOwnHandler, packed(1, 2), data)),
          frame(message(kRequest, kOwnHandler, "", packed(Landing{kSegment, 0, 64}), true)),
          frame(message(kReply, kResultHandler, packed(1), data)),
          frame(message(kRequest, kTaggedHandlers, tagged, data)),
          frame(piece + piece)};
}

void try_input(std::string_view input) {
  std::vector<std::byte> whole(32);
  std::vector<std::byte> rows(48);
  unsigned sum = 0;
  LoneRank rank;
  Runtime& runtime = rank.runtime();
  runtime.engine.dispatcher().set(kOwnHandler, "", [&](Token& token) {
    sum = std::accumulate(token.arguments().begin(), token.arguments().end(), sum);
    for (const std::byte byte : token.payload()) sum += std::to_integer<unsigned>(byte);
  });
  const detail::Place far{.segment = kSegment, .rank = 1};
  runtime.memory.start_get(far, whole);
  runtime.layouts.start(far, detail::get_of<std::byte>(rows), Strided{{2, 100, 32}, {16, 1, 1}},
                        false);
  runtime.calls.call(1, kOwnHandler, 0, [](std::byte* /*payload*/) {});
  feed(rank, input);
}

}  // namespace farside::fuzz
