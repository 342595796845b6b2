#pragma once

#include <cstddef>
#include <cstdint>
#include <farside/detail/element_type.hpp>
#include <farside/detail/transfer.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "crypto/crypto.hpp"

// A gateway is a rank's client. It sends the records that another rank would for memory, with an
// exposure's handle for a segment, after a `kAuthorize` whose descriptor is a key.
//
// It connects as ranks do over TCP, with the same handshake and packets but a secret for clients.
// UCX can abort a process whose peer is killed, and has no way to stop reading from one peer.
namespace farside {

/// A rank's secrets for the handshake. They are two, so that whoever may only read cannot pose as
/// the rank to a client that may write, and learn its key.
struct ClientSecrets {
  Secret reader;
  Secret writer;
};
inline constexpr std::string_view kReaderIdentity = "farside reader";
inline constexpr std::string_view kWriterIdentity = "farside writer";

/// Where a rank serves clients, and one of its `ClientSecrets`.
struct ClientPort {
  /// An IP address.
  std::string host;
  int port = 0;
  Secret secret{};
  bool writes = false;

  auto operator<=>(const ClientPort&) const = default;
};

/// Random numbers that the control service gives to those who may have them.
struct Capability {
  std::uint64_t handle;
  /// The exposure's key for reading, or its key for writing too.
  std::uint64_t key;
};

/// Of `RecordKind::kClientMessage`, whose data is a tagged message's words and then its data.
struct ClientMessage {
  std::uint64_t handle;
  std::uint32_t opcode;
  std::uint32_t word_count;
};
inline constexpr std::size_t kMaxClientMessageBytes = 64 * 1024;

/// Empty for a type that cannot be accumulated.
constexpr std::optional<detail::NumberType> number_type_of(detail::ElementType type) {
  using detail::ElementType, detail::NumberType;
  switch (type) {
    case ElementType::kInt32: return NumberType::kInt32;
    case ElementType::kInt64: return NumberType::kInt64;
    case ElementType::kFloat32: return NumberType::kFloat;
    case ElementType::kFloat64: return NumberType::kDouble;
    case ElementType::kComplex64: return NumberType::kComplexFloat;
    case ElementType::kComplex128: return NumberType::kComplexDouble;
    default: return std::nullopt;
  }
}

/// Whether atomics work on this type.
constexpr bool is_word(detail::ElementType type) {
  using enum detail::ElementType;
  return type == kInt32 || type == kInt64 || type == kUint32 || type == kUint64;
}

}  // namespace farside
