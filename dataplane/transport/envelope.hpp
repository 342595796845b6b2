#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <farside/token.hpp>

#include "base/mapping.hpp"

namespace farside {

/// Requests and replies queue apart, so that a reply can always get past a flood of requests.
enum class Lane : std::uint8_t { kRequest, kReply };
inline constexpr std::size_t kLanes = 2;

constexpr std::size_t index_of(Lane lane) { return static_cast<std::size_t>(lane); }

/// The handlers below 64 are Farside's own. Each `TagMatcher` has two, from its index on.
inline constexpr int kResultHandler = 1;
inline constexpr int kTaggedHandlers = 2;
inline constexpr int kTeamHandlers = 4;
/// `RegisteredAccess` has two as well.
inline constexpr int kRegisteredHandlers = 6;
inline constexpr int kPieceHandler = 8;
inline constexpr int kFirstLibraryHandler = 64;
inline constexpr int kFirstApplicationHandler = 128;

constexpr std::size_t max_arguments_of(int handler) {
  return handler < kFirstApplicationHandler ? kMaxLibraryArguments : kMaxArguments;
}

/// The payload of a long message: where its data has been put.
struct LongTarget {
  std::uint64_t segment;
  std::uint64_t offset;
  std::uint64_t bytes;
};

/// Describes an active message on either transport. Its body, which the receiver gets 16-byte
/// aligned, is the arguments and then, at the next multiple of 16, the payload. A sender may always
/// write 16 bytes of payload, however short it is.
struct Envelope {
  std::uint16_t handler = 0;
  std::uint8_t argument_count = 0;
  std::uint8_t is_long = 0;
  std::uint32_t payload_bytes = 0;

  static constexpr std::size_t kAlignment = 16;
  static constexpr std::size_t kMaxBodyBytes =
      round_up(kMaxLibraryArguments * sizeof(std::uint32_t), kAlignment) + kMaxMediumBytes;

  /// Its bytes, on the little-endian machines that Farside runs on.
  [[nodiscard]] constexpr std::uint64_t word() const {
    return handler | std::uint64_t{argument_count} << 16 | std::uint64_t{is_long} << 24 |
           std::uint64_t{payload_bytes} << 32;
  }
  [[nodiscard]] constexpr std::size_t payload_offset() const {
    return round_up(argument_count * sizeof(std::uint32_t), kAlignment);
  }
  [[nodiscard]] constexpr std::size_t body_bytes() const {
    return payload_offset() + payload_bytes;
  }
};

static_assert(std::bit_cast<std::uint64_t>(Envelope{1, 2, 3, 4}) == Envelope{1, 2, 3, 4}.word());

}  // namespace farside
