#pragma once

#include <cstdint>
#include <farside/detail/fast_path.hpp>

#include "kernels/untorn_copy.hpp"
#include "protocol/records.hpp"
#include "rma/applier.hpp"
#include "rma/cursor.hpp"

// How any layout travels. The origin cuts it into records, each complete in itself. A record's data
// is a row of `WireBlock`s, each followed by its rows if the verb has a source. If the verb has a
// result, the response is the rows of all its blocks.
namespace farside {

/// The most that a record's blocks and rows take together. Smaller records start the target
/// sooner; larger ones take fewer system calls. Just over 64 KiB would be the worst: TCP would send
/// a full packet and a tiny one.
inline constexpr std::uint64_t kRecordBytes = 112 * 1024;

struct WireBlock {
  std::uint64_t offset;
  std::uint64_t stride;
  std::uint32_t row_bytes;
  std::uint32_t rows;
};

/// Field by field: a wide load of a `WireBlock` that has just been built would stall.
inline void write_block(std::byte* at, const Block& block) noexcept {
  copy_bytes(at + offsetof(WireBlock, offset), bytes_of(block.offset));
  copy_bytes(at + offsetof(WireBlock, stride), bytes_of(block.stride));
  copy_bytes(at + offsetof(WireBlock, row_bytes),
             bytes_of(static_cast<std::uint32_t>(block.row_bytes)));
  copy_bytes(at + offsetof(WireBlock, rows), bytes_of(static_cast<std::uint32_t>(block.rows)));
}

/// What a record may not cut. A put or get may cut an element, which can be larger than a record,
/// but only between the numbers in it.
constexpr std::uint64_t unit_of(const detail::Action& action) {
  return accumulates(action.verb) ? action.element_bytes : untorn_unit(action.element_bytes);
}

/// Calls `visit(stretch)` for as much as one record holds.
template <class Visit>
void walk_record(Cursor& cursor, std::uint64_t unit, std::uint64_t room, Visit visit) {
  while (!cursor.done() && room >= sizeof(WireBlock) + unit) {
    room -= sizeof(WireBlock);
    const Stretch stretch = cursor.next(room & ~(unit - 1));
    room -= stretch.remote.bytes();
    visit(stretch);
  }
}

/// The most that the next record can take. Every block has a byte, so a small one is known to be.
inline std::uint64_t record_bound(const Cursor& cursor, std::uint64_t unit) {
  return std::min(kRecordBytes,
                  detail::saturated(cursor.left() / unit, sizeof(WireBlock), cursor.left()));
}

/// Writes the next record at `next`, and moves that past it. Returns the bytes in its blocks.
inline std::uint64_t pack_record(Cursor& cursor, const detail::Action& action,
                                 const std::byte* source, std::byte*& next,
                                 std::uint64_t room = kRecordBytes) {
  const bool with_rows = reads_source(action.verb);
  std::uint64_t moved = 0;
  walk_record(cursor, unit_of(action), room, [&](const Stretch& stretch) {
    const auto& [offset, stride, row_bytes, rows] = stretch.remote;
    write_block(next, stretch.remote);
    next += sizeof(WireBlock);
    moved += row_bytes * rows;
    if (!with_rows) return;
    copy_rows(
        {next, row_bytes, source + stretch.local_offset, stretch.local_stride, row_bytes, rows});
    next += row_bytes * rows;
  });
  return moved;
}

/// Spreads a response over `result`. `cursor` is where it was before the record was packed.
inline void unpack_response(Cursor& cursor, std::uint64_t unit, const std::byte* response,
                            std::byte* result, std::uint64_t room = kRecordBytes) {
  walk_record(cursor, unit, room, [&](const Stretch& stretch) {
    const Block& block = stretch.remote;
    copy_rows({result + stretch.local_offset, stretch.local_stride, response, block.row_bytes,
               block.row_bytes, block.rows});
    response += block.bytes();
  });
}

/// Calls `visit(block, rows)` for each block of a record's data.
template <class Visit>
void parse_blocks(Bytes data, bool with_rows, Visit visit) {
  while (!data.empty()) {
    if (data.size() < sizeof(WireBlock)) fail_malformed("a block that is cut short");
    const auto [offset, stride, row_bytes, rows] = load<WireBlock>(data.data());
    const Block block{offset, stride, row_bytes, rows};
    data = data.subspan(sizeof(WireBlock));
    if (block.bytes() == 0 || block.bytes() > (with_rows ? data.size() : kRecordBytes)) {
      fail_malformed("a block of the wrong size");
    }
    visit(block, data.data());
    if (with_rows) data = data.subspan(block.bytes());
  }
}

}  // namespace farside
