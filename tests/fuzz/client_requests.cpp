// A gateway's frames to a rank, over the rank's real port. An input is one frame.

#include <poll.h>
#include <sys/socket.h>

#include "lone_rank.hpp"
#include "rma/operations.hpp"
#include "target.hpp"

namespace farside::fuzz {
namespace {

using test::LoneRank, test::record;

constexpr std::uint64_t kReadKey = 0x1111'1111'1111'1111;
constexpr std::uint64_t kWriteKey = 0x2222'2222'2222'2222;

std::string frame(const std::string& records, std::uint64_t key = kWriteKey) {
  return record(RecordKind::kAuthorize, packed(key)) + records;
}

const ClientListener& open_port(LoneRank& rank) {
  rank.runtime().exposures.add({.name = "cells",
                                .read_key = kReadKey,
                                .write_key = kWriteKey,
                                .writable = true,
                                .segment = LoneRank::kSegment,
                                .element = {detail::ElementType::kOpaque, 1},
                                .window = *detail::find_window(LoneRank::kSegment, 0),
                                .opcodes = {1}});
  return rank.runtime().exposures.open("127.0.0.1");
}

/// Sends one frame, and reads until the rank has served it or closed the connection.
class RawClient final : Connection::Receiver {
 public:
  RawClient(const ClientListener& port, std::string_view input) {
    auto stream = std::make_unique<tcp::SocketStream>("127.0.0.1", port.port());
    pollfd ready{stream->socket().get(), POLLIN};
    auto owned = std::make_unique<tcp::StreamLink>(std::move(stream));
    tcp::StreamLink& link = *owned;
    SingleLinkConnection connection(
        std::move(owned),
        crypto_library().client(std::string(kWriterIdentity), port.secrets().writer), *this);
    connection.link().start();
    connection.send(std::as_bytes(std::span(input)), {});
    // The rank closes the connection for this.
    connection.send(bytes_of(RecordHeader{RecordKind::kCount}), {});
    while (connection.state() != Connection::State::kClosed) {
      link.send_more();
      poll(&ready, 1, 10);
      link.receive_more();
    }
  }

 private:
  void on_frame(Bytes /*frame*/) noexcept override {}
  void on_closed(std::string_view /*reason*/) noexcept override {}
};

/// Sends the input, and tells whether the rank's memory has changed.
bool writes(std::string_view input) {
  static LoneRank rank;
  static const ClientListener& port = open_port(rank);
  std::fill(rank.memory().begin(), rank.memory().end(), std::byte{});
  RawClient(port, input.substr(0, kMaxFrameBytes));
  while (rank.runtime().matcher.receive({}, {.deadline_ns = 1})) continue;
  return std::count(rank.memory().begin(), rank.memory().end(), std::byte{}) !=
         LoneRank::kSegmentBytes;
}

}  // namespace

std::vector<std::string> seeds() {
  using enum RecordKind;
  const std::string block = packed(WireBlock{64, 128, 16, 2});
  const std::string rows(32, 'x');
  const auto blocks = [](RecordKind kind, const detail::Transfer& transfer,
                         const std::string& data) {
    return record(kind, packed(BlocksRecord{0, transfer.action}), data);
  };
  const std::string put = blocks(kWriteBlocks, detail::put_of<int>({}), block + rows);
  require(writes(frame(put)), "these frames get through");
  return {frame(record(kGet, packed(GetRecord{0, 8, 100}))),
          frame(record(kPut, packed(SegmentOffset{0, 8}), rows) + record(kFlush, "")),
          frame(put),
          frame(put, kReadKey),
          frame(blocks(kReadBlocks, detail::get_of<int>({}), block), kReadKey),
          frame(blocks(kReadBlocks, detail::get_accumulate_of<double>({}, {}, {}), block + rows)),
          frame(record(kFetchAtomic, packed(AtomicRecord{0, 8, 1, 0, 2, 8}))),
          frame(record(kClientMessage, packed(ClientMessage{0, 1, 2}), rows))};
}

void try_input(std::string_view input) {
  const bool written = writes(input);
  require(!written || input.find(packed(kWriteKey)) != std::string_view::npos,
          "only the key for writing writes");
}

}  // namespace farside::fuzz
