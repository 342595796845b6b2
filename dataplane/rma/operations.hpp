#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "protocol/op_queue.hpp"
#include "rma/block_format.hpp"
#include "rma/records.hpp"

// The origin's side of memory operations, as steps in an `OpQueue`. None has zero bytes. target.cpp
// has the other side.
namespace farside {

/// How much of `bytes` at `offset` goes in one record. It cuts no aligned number.
constexpr std::size_t chunk_bytes(std::uint64_t offset, std::size_t bytes) {
  return bytes <= kChunkBytes ? bytes : kChunkBytes - offset % kUntornBytes;
}

/// With `confirmed`, it completes when the data is visible; without, it only starts.
struct PutOperation {
  SegmentOffset to;
  Bytes from;
  bool confirmed;

  Step operator()(OpQueue& queue) {
    const Bytes chunk = from.first(chunk_bytes(to.offset, from.size()));
    const bool last = chunk.size() == from.size();
    if (!queue.may_write(chunk.size()) || (last && confirmed && !queue.may_ask(0, chunk.size()))) {
      return Step::kBlocked;
    }
    queue.writer().add(RecordKind::kPut, bytes_of(to), chunk);
    queue.note_write(chunk.size());
    to.offset += chunk.size();
    from = from.subspan(chunk.size());
    if (!last) return Step::kMore;
    if (confirmed) queue.ask_for_confirmation(true);
    return Step::kDone;
  }
};

struct GetOperation {
  SegmentOffset from;
  std::span<std::byte> to;

  Step operator()(OpQueue& queue) {
    // Asking is cheap, so one step fills the window.
    while (!to.empty()) {
      const std::span<std::byte> chunk = to.first(chunk_bytes(from.offset, to.size()));
      if (!queue.may_ask(chunk.size())) return Step::kBlocked;
      queue.writer().add(RecordKind::kGet,
                         bytes_of(GetRecord{from.segment, from.offset, chunk.size()}));
      from.offset += chunk.size();
      to = to.subspan(chunk.size());
      queue.expect(chunk, to.empty());
    }
    return Step::kDone;
  }
};

/// One record with no data. Unless `response` is empty, the operation completes when that is
/// filled.
template <class Descriptor>
struct SmallOperation {
  RecordKind kind;
  Descriptor descriptor;
  std::span<std::byte> response;

  Step operator()(OpQueue& queue) const {
    if (!(response.empty() ? queue.may_write() : queue.may_ask(response.size()))) {
      return Step::kBlocked;
    }
    queue.writer().add(kind, bytes_of(descriptor));
    response.empty() ? queue.note_write(0) : queue.expect(response, true);
    return Step::kDone;
  }
};

inline SmallOperation<AtomicRecord> atomic_operation(SegmentOffset word,
                                                     const detail::AtomicCall& call,
                                                     void* earlier) {
  return {earlier != nullptr ? RecordKind::kFetchAtomic : RecordKind::kAtomic,
          {word.segment, word.offset, call.operand, call.expected,
           static_cast<std::uint32_t>(call.op), call.width},
          {static_cast<std::byte*>(earlier), earlier != nullptr ? call.width : 0U}};
}

/// A strided, vector or accumulating operation. Each step packs and sends one record, so that the
/// target works on one while the next is packed. One with no result completes only if `confirmed`.
struct BlocksOperation {
  BlocksRecord header;
  Cursor cursor;
  const std::byte* source;
  std::byte* result;
  bool confirmed;

  Step operator()(OpQueue& queue);
};

/// A `BlocksOperation` for a short contiguous accumulate that is not confirmed. These come in
/// floods, where setting up the walk would take longer than all the rest.
struct ShortAccumulate {
  static constexpr std::size_t kMaxBytes = 1024;

  BlocksRecord header;
  std::uint64_t offset;
  Bytes source;

  Step operator()(OpQueue& queue) const {
    if (!queue.may_write()) return Step::kBlocked;
    std::byte* data = queue.writer().extend(RecordKind::kWriteBlocks, bytes_of(header),
                                            sizeof(WireBlock) + source.size());
    write_block(data, {offset, 0, source.size(), 1});
    copy_bytes(data + sizeof(WireBlock), source);
    queue.note_write(sizeof(WireBlock) + source.size());
    return Step::kDone;
  }
};

/// Completes when the source may be reused or, with `confirmed`, when the data is visible.
struct RdmaPutOperation {
  std::uint64_t address;
  const RemoteKey* key;
  Bytes from;
  bool confirmed;

  Step operator()(OpQueue& queue) const {
    if (!queue.may_use_rdma(address, address + from.size())) return Step::kBlocked;
    InFlight& counter = queue.begin_rdma();
    queue.writer().rdma()->put(from, address, *key, counter);
    queue.note_rdma_write(address, address + from.size());
    if (confirmed) queue.flush_rdma(counter);
    return Step::kDone;
  }
};

struct RdmaGetOperation {
  std::uint64_t address;
  const RemoteKey* key;
  std::span<std::byte> to;

  Step operator()(OpQueue& queue) const {
    if (!queue.may_use_rdma(address, address + to.size())) return Step::kBlocked;
    queue.writer().rdma()->get(to, address, *key, queue.begin_rdma());
    return Step::kDone;
  }
};

}  // namespace farside
