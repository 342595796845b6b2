#pragma once

#include <array>
#include <cstdint>
#include <farside/detail/atomic_op.hpp>

// The descriptors of memory operations between hosts. The target checks every one.
namespace farside {

/// Of `RecordKind::kPut`: where its data goes.
struct SegmentOffset {
  std::uint64_t segment;
  std::uint64_t offset;
};

/// Of `RecordKind::kGet`; the answer is the bytes.
struct GetRecord {
  std::uint64_t segment;
  std::uint64_t offset;
  std::uint64_t bytes;
};

/// Of `RecordKind::kAtomic`; a fetching one is answered with the earlier value in 8 bytes.
struct AtomicRecord {
  std::uint64_t segment;
  std::uint64_t offset;
  std::uint64_t operand;
  std::uint64_t expected;
  std::uint32_t op;
  std::uint16_t width;
  std::uint16_t fetching;
};

/// The answer to `RecordKind::kKeyQuery`, whose descriptor is a segment's key. Keys are fetched on
/// first use, so no rank holds one for every other.
struct KeyAnswer {
  std::uint64_t address = 0;
  /// 0 where the target has not registered the segment.
  std::uint64_t key_bytes = 0;
  std::array<char, 2032> key{};
};

}  // namespace farside
