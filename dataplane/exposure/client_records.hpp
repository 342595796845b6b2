#pragma once

#include <cstddef>
#include <cstdint>
#include <farside/detail/element_type.hpp>
#include <farside/detail/transfer.hpp>
#include <optional>

// A gateway is a rank's client. It sends the records that another rank would for memory, with an
// exposure's handle for a segment, after a `kAuthorize` whose descriptor is a key.
//
// It connects over TCP and not over UCX, which can abort a process whose peer is killed, and has no
// way to stop reading from one peer. Clients get no RDMA in any case.
namespace farside {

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
