// A gateway's requests to a rank, over the rank's real port. An input is what is sent there.

#include <unistd.h>

#include <algorithm>

#include "guest/sockets.hpp"
#include "lone_rank.hpp"
#include "rma/block_format.hpp"
#include "target.hpp"

namespace farside::fuzz {
namespace {

constexpr std::uint64_t kReadKey = 1;
constexpr std::uint64_t kWriteKey = 2;

std::string request(GuestVerb verb, const std::string& data, std::uint64_t key = kWriteKey) {
  return packed(GuestRequest{kGuestMagic, verb, {0, key}, data.size()}) + data;
}

int open_port(LoneRank& rank) {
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

/// Sends the input, and tells whether the rank's memory has changed.
bool writes(std::string_view input) {
  static LoneRank rank;
  static const SocketAddress address = socket_address("127.0.0.1", open_port(rank));
  std::fill(rank.memory().begin(), rank.memory().end(), std::byte{});

  const Fd line(socket(AF_INET, SOCK_STREAM, 0));
  require(connect(line.get(), address->ai_addr, address->ai_addrlen) == 0, "the port listens");
  send(line.get(), input.data(), input.size(), MSG_NOSIGNAL);
  shutdown(line.get(), SHUT_WR);
  std::array<char, 4096> answer{};
  while (read(line.get(), answer.data(), answer.size()) > 0) continue;

  while (rank.runtime().post.receive({}, {.deadline_ns = 1})) continue;
  return std::count(rank.memory().begin(), rank.memory().end(), std::byte{}) !=
         LoneRank::kSegmentBytes;
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string block = packed(WireBlock{64, 128, 16, 2});
  const std::string rows(32, 'x');
  const std::string put = packed(detail::put_of<int>({}).action) + block + rows;
  require(writes(request(GuestVerb::kBlocks, put)), "these requests get through");
  return {request(GuestVerb::kProbe, ""),
          request(GuestVerb::kBlocks, put),
          request(GuestVerb::kBlocks, put, kReadKey),
          request(GuestVerb::kBlocks, packed(detail::get_of<int>({}).action) + block, kReadKey),
          request(GuestVerb::kBlocks,
                  packed(detail::get_accumulate_of<double>({}, {}, {}).action) + block + rows),
          request(GuestVerb::kAtomic, packed(GuestAtomic{8, 1, 0, 2, 8})),
          request(GuestVerb::kMessage, packed(GuestMessage{1, 2}) + rows)};
}

void try_input(std::string_view input) {
  const bool written = writes(input);
  require(!written || take<GuestRequest>(input).pass.key == kWriteKey,
          "only the key for writing writes");
}

}  // namespace farside::fuzz
