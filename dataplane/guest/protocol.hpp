#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <farside/detail/element_type.hpp>
#include <farside/detail/transfer.hpp>
#include <optional>

// What a guest and a rank say to each other. Each request is a `GuestRequest` and its data, and is
// answered by a `GuestAnswer` and its data. A request stands alone: the rank checks its key, its
// access and its bounds before it applies any of it.
//
// This runs over a TCP socket of its own and not over UCX, which can abort a process whose peer is
// killed, and has no way to stop reading from one peer. Guests get no RDMA in any case.
namespace farside {

/// The last byte is the version.
inline constexpr std::uint32_t kGuestMagic = 0x0147'5346;

/// The most data in a request or an answer: 256 KiB of rows, and some room for their blocks.
inline constexpr std::size_t kGuestRecordBytes = 260 * 1024;

/// An aligned number of up to this size is read or written in one access, and in one request.
inline constexpr std::size_t kUntornBytes = 16;

/// The largest power of two that divides `bytes`, up to `kUntornBytes`.
constexpr std::size_t untorn_unit(std::uint64_t bytes) {
  return std::size_t{1} << std::countr_zero(bytes | kUntornBytes);
}

/// Of a tagged message's words and data.
inline constexpr std::size_t kMaxGuestMessageBytes = 64 * 1024;

enum class GuestVerb : std::uint32_t {
  kProbe,    ///< Only asks whether the exposure is there.
  kBlocks,   ///< A `detail::Action`, then a record as in rma/block_format.hpp.
  kAtomic,   ///< A `GuestAtomic`. The answer is the earlier value in 8 bytes.
  kMessage,  ///< A `GuestMessage`, then its words and data.
};

/// Random numbers that the control service gives to those who may have them.
struct GuestPass {
  std::uint64_t handle;
  /// The exposure's key for reading, or its key for writing too.
  std::uint64_t key;
};

struct GuestRequest {
  std::uint32_t magic;
  GuestVerb verb;
  GuestPass pass;
  std::uint64_t data_bytes;
};

struct GuestAnswer {
  /// 0, or an `ErrorCode`, and then the data is the message.
  std::int32_t error;
  std::uint32_t data_bytes;
};

struct GuestAtomic {
  std::uint64_t offset;
  std::uint64_t operand;
  std::uint64_t expected;
  std::uint32_t op;
  std::uint32_t width;
};

struct GuestMessage {
  std::uint32_t opcode;
  std::uint32_t word_count;
};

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
