#pragma once

#include <cstdint>
#include <farside/detail/fast_path.hpp>

#include "messaging/frame.hpp"
#include "rma/applier.hpp"
#include "rma/cursor.hpp"

// How any layout travels, from a rank or a guest. The origin cuts it into records, each complete in
// itself and of at most `room` bytes. A record's data is a row of `WireBlock`s, each followed by
// its rows if the verb has a source. If the verb has a result, the answer is the rows of all its
// blocks.
namespace farside {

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

/// What a record may not cut. A put or get may cut an element, which can be larger than a record.
constexpr std::uint64_t unit_of(const detail::Action& action) {
  return accumulates(action.verb) ? action.element_bytes : 1;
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
inline std::uint64_t record_bound(const Cursor& cursor, std::uint64_t unit, std::uint64_t room) {
  return std::min(room, detail::saturated(cursor.left() / unit, sizeof(WireBlock), cursor.left()));
}

/// Writes the next record at `next`, and moves that past it. Returns the bytes in its blocks.
/// It cuts rows only at multiples of `least_unit`, a power of two that divides the element's size.
inline std::uint64_t pack_record(Cursor& cursor, const detail::Action& action, std::uint64_t room,
                                 const std::byte* source, std::byte*& next,
                                 std::uint64_t least_unit = 1) {
  const bool with_rows = reads_source(action.verb);
  std::uint64_t moved = 0;
  walk_record(cursor, std::max(unit_of(action), least_unit), room, [&](const Stretch& stretch) {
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

/// Spreads an answer over `result`. `cursor` is where it was before the record was packed.
inline void unpack_answer(Cursor& cursor, std::uint64_t unit, std::uint64_t room,
                          const std::byte* answer, std::byte* result) {
  walk_record(cursor, unit, room, [&](const Stretch& stretch) {
    const Block& block = stretch.remote;
    copy_rows({result + stretch.local_offset, stretch.local_stride, answer, block.row_bytes,
               block.row_bytes, block.rows});
    answer += block.bytes();
  });
}

/// Calls `visit(block, rows)` for each block of a record's data.
template <class Visit>
void parse_blocks(Bytes data, bool with_rows, std::uint64_t room, Visit visit) {
  while (!data.empty()) {
    if (data.size() < sizeof(WireBlock)) fail_malformed("a block that is cut short");
    const auto [offset, stride, row_bytes, rows] = load<WireBlock>(data.data());
    const Block block{offset, stride, row_bytes, rows};
    data = data.subspan(sizeof(WireBlock));
    if (block.bytes() == 0 || block.bytes() > (with_rows ? data.size() : room)) {
      fail_malformed("a block of the wrong size");
    }
    visit(block, data.data());
    if (with_rows) data = data.subspan(block.bytes());
  }
}

/// Throws for a bad record, and lets `check_range(offset, bytes)` throw for each block. Returns the
/// bytes in its blocks.
template <class CheckRange>
std::uint64_t check_record(Bytes data, const detail::Action& action, std::uint64_t room,
                           CheckRange check_range) {
  const std::uint64_t part_of_unit = unit_of(action) - 1;
  std::uint64_t moved = 0;
  parse_blocks(data, reads_source(action.verb), room, [&](const Block& block, const std::byte*) {
    check_range(block.offset, detail::saturated(block.rows - 1, block.stride, block.row_bytes));
    moved += block.bytes();
    if (moved > room || (block.row_bytes & part_of_unit) != 0) {
      fail_malformed("blocks that are too large, or that cut an element");
    }
  });
  return moved;
}

/// For a record that has been checked. `answer` is null unless the verb has a result.
inline void apply_record(Bytes data, detail::Verb verb, std::uint64_t room, Applier& applier,
                         std::byte* answer) {
  parse_blocks(data, reads_source(verb), room, [&](const Block& block, const std::byte* rows) {
    applier.apply(block, rows, answer, block.row_bytes);
    if (answer != nullptr) answer += block.bytes();
  });
  applier.unlock();
}

}  // namespace farside
