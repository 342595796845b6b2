// All that a rank receives from another host: frames of every kind of record, given to a real rank
// that has operations of its own under way. An input is a row of `Lengths`, each followed by its
// frame. Whatever it is, the rank must stay within its budget and must not fail.

#include <numeric>

#include "lone_rank.hpp"
#include "rma/operations.hpp"
#include "target.hpp"

extern "C" std::size_t __sanitizer_get_current_allocated_bytes();  // NOLINT: ASan's name

namespace farside::fuzz {
namespace {

using test::LoneRank, test::message, test::record;

constexpr std::uint64_t kSegment = LoneRank::kSegment;
constexpr std::uint16_t kOwnHandler = 200;
/// What docs/architecture.md lists for one peer, less reordering, and the one message of each
/// matcher that may reserve the most that driver.cpp allows.
constexpr std::size_t kBudget = (16 + 9 + 2 + 64 + 2 * 64 + 4) << 20;

struct Lengths {
  /// With this, the frame comes again and again and the peer stops reading. Only once in an input.
  static constexpr std::uint8_t kFlood = 0xa5;

  std::uint16_t manner;
  std::uint16_t bytes;
};

std::string frame(const std::string& records, std::uint8_t manner = 0) {
  return packed(Lengths{manner, static_cast<std::uint16_t>(records.size())}) + records;
}

std::string blocks(const detail::Transfer& transfer, const std::string& rows) {
  return record(
      has_result(transfer.action.verb) ? RecordKind::kReadBlocks : RecordKind::kWriteBlocks,
      packed(BlocksRecord{kSegment, transfer.action}), packed(WireBlock{64, 128, 16, 2}) + rows);
}

void feed(LoneRank& rank, std::string_view input) {
  const std::size_t before = __sanitizer_get_current_allocated_bytes();
  while (!input.empty()) {
    const auto lengths = take<Lengths>(input);
    const std::vector<std::byte> body = take_bytes(input, lengths.bytes);
    const bool floods = lengths.manner == Lengths::kFlood && std::exchange(rank.peer_reads, false);
    for (int turn = 0; turn < (floods ? 5000 : 1) && rank.expulsion().empty(); ++turn) {
      try {
        rank.receive(body);
      } catch (const Error& error) {
        // Only the program's own limit on messages that it does not receive ends the job here.
        require(
            std::string_view(error.what()).find("FARSIDE_KEPT_BYTES") != std::string_view::npos ||
                rank.runtime().network->peer(1).failed(),
            "no record fails its target");
        return;
      }
    }
    require(__sanitizer_get_current_allocated_bytes() < before + kBudget,
            "the rank keeps its budget");
  }
}

}  // namespace

std::vector<std::string> seeds() {
  using enum RecordKind;
  const std::string data(32, 'x');
  const std::string put = record(kPut, packed(SegmentOffset{kSegment, 8}), data);
  const std::string tagged = packed(std::uint64_t{5}, 1U, 1U);
  const std::string piece =
      message(kRequest, kTaggedHandlers + 1, tagged + packed(2 * data.size()), data);
  std::string gets;
  for (int turn = 0; turn < 120; ++turn) gets += record(kGet, packed(GetRecord{kSegment, 0, 4096}));

  LoneRank rank;
  feed(rank, frame(put));
  require(rank.memory()[8] == std::byte{'x'}, "these frames get through");

  return {
      frame(put),
      frame(put) + frame(record(kFlush, "")),
      frame(record(kGet, packed(GetRecord{kSegment, 16, 100}))),
      frame(gets, Lengths::kFlood),
      frame(record(kFetchAtomic, packed(AtomicRecord{kSegment, 8, 1, 0, 2, 8}))),
      frame(record(kKeyQuery, packed(kSegment))),
      frame(blocks(detail::put_of<int>({}), data) + blocks(detail::get_of<int>({}), "")),
      frame(blocks(detail::accumulate_of<double>({}, {.scale = 2}), data)),
      frame(blocks(detail::get_accumulate_of<int>({}, {}, {}), data)),
      frame(record(kResponse, "", data) + record(kResponse, "", data)),
      frame(record(kErrorResponse, packed(2), data) + record(kRejected, packed(2), data)),
      frame(record(kClose, packed(1), data)),
      frame(record(kCredit, packed(0U, 16U))),
      frame(record(kBarrierStep, packed(StepHeader{.team = 1, .round = 1, .is_last = 1}), data)),
      frame(record(kBarrierStep, packed(StepHeader{.team = 9, .round = 1}), data)),
      frame(message(kRequest, kOwnHandler, packed(1, 2), data)),
      frame(message(kRequest, kOwnHandler, "", packed(LongTarget{kSegment, 0, 64}), true)),
      frame(message(kReply, kResultHandler, packed(1), data)),
      frame(message(kRequest, kTaggedHandlers, tagged, data)),
      frame(message(kRequest, kTeamHandlers, tagged, data)),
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
  const detail::Place remote{.segment = kSegment, .rank = 1};
  runtime.memory.start_get(remote, whole);
  runtime.layouts.start(remote, detail::get_of<std::byte>(rows), Strided{{2, 100, 32}, {16, 1, 1}},
                        false);
  runtime.calls.call(1, kOwnHandler, 0, [](std::byte* /*payload*/) {});
  feed(rank, input);
}

}  // namespace farside::fuzz
