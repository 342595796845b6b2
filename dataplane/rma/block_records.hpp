#pragma once

#include <cstdint>
#include <farside/detail/transfer.hpp>

#include "memory/segment_table.hpp"
#include "messaging/peer.hpp"
#include "rma/block_format.hpp"

// Strided, vector and accumulating operations between hosts, as records of `RecordKind::kBlocks`.
namespace farside {

/// The most that a record's blocks and rows take together. Smaller records start the target
/// sooner; larger ones take fewer system calls. Just over 64 KiB would be the worst: TCP would send
/// a full packet and a tiny one.
inline constexpr std::uint64_t kRecordBytes = 112 * 1024;

struct BlocksRecord {
  std::uint64_t segment;
  detail::Action action;
};

/// The origin's side, as steps in a `Pipeline`: each packs and sends one record, so that the target
/// works on one while the next is packed. One with no result completes only if it is `confirmed`.
struct BlocksOperation {
  BlocksRecord header;
  Cursor cursor;
  const std::byte* source;
  std::byte* result;
  bool confirmed;

  Step operator()(Pipeline& pipeline);
};

/// A `BlocksOperation` for a short contiguous accumulate that is not confirmed. These come in
/// floods, where setting up the walk would take longer than all the rest.
struct ShortAccumulate {
  static constexpr std::size_t kMaxBytes = 1024;

  BlocksRecord header;
  std::uint64_t offset;
  Bytes source;

  Step operator()(Pipeline& pipeline) const {
    if (!pipeline.may_write()) return Step::kBlocked;
    std::byte* data = pipeline.link().extend(RecordKind::kBlocks, bytes_of(header),
                                             sizeof(WireBlock) + source.size());
    write_block(data, {offset, 0, source.size(), 1});
    copy_bytes(data + sizeof(WireBlock), source);
    pipeline.note_write(sizeof(WireBlock) + source.size());
    return Step::kDone;
  }
};

/// The target's side. It checks the whole record before it applies any of it.
Served serve_blocks(const Record& record, Peer& source, const SegmentTable& segments, int rank);

}  // namespace farside
