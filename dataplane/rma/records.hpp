#pragma once

#include <array>
#include <cstdint>
#include <farside/detail/transfer.hpp>

#include <farside/detail/atomic_op.hpp>
#include "transport/rdma.hpp"

// The descriptors of memory operations between processes. The target checks every one. Where a
// gateway is the origin, `segment` is an exposure's handle.
namespace farside {

/// Of `RecordKind::kPut`: where its data goes.
struct SegmentOffset {
  std::uint64_t segment;
  std::uint64_t offset;
};

/// Of `RecordKind::kGet`; the response is the bytes.
struct GetRecord {
  std::uint64_t segment;
  std::uint64_t offset;
  std::uint64_t bytes;
};

/// Of `RecordKind::kAtomic` and `kFetchAtomic`, whose response is the earlier value.
struct AtomicRecord {
  std::uint64_t segment;
  std::uint64_t offset;
  std::uint64_t operand;
  std::uint64_t expected;
  std::uint32_t op;
  std::uint32_t width;
};

/// Of `RecordKind::kWriteBlocks` and `kReadBlocks`.
struct BlocksRecord {
  std::uint64_t segment;
  detail::Action action;
};

/// The response to `RecordKind::kKeyQuery`, whose descriptor is a segment's key. Keys are fetched
/// on first use, so no rank holds one for every other.
struct KeyResponse {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  /// 0 where the target has not registered the segment.
  std::uint64_t key_bytes = 0;
  std::array<char, Rdma::kMaxKeyBytes> key{};
};

}  // namespace farside
