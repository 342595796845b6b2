#include "rma/block_records.hpp"

namespace farside {
namespace {

/// Calls `visit(stretch)` for as much as one record holds.
template <class Visit>
void walk_record(Cursor& cursor, std::uint64_t unit, Visit visit) {
  for (std::uint64_t room = kRecordBytes; !cursor.done() && room >= sizeof(WireBlock) + unit;) {
    room -= sizeof(WireBlock);
    const Stretch stretch = cursor.next(room & ~(unit - 1));
    room -= stretch.remote.bytes();
    visit(stretch);
  }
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

}  // namespace

Step BlocksOperation::operator()(Pipeline& pipeline) {
  const detail::Verb verb = header.action.verb;
  // A put or get may cut an element, which can be larger than a record.
  const std::uint64_t unit = accumulates(verb) ? header.action.element_bytes : 1;
  if (!(has_result(verb) || confirmed
            ? pipeline.may_ask(has_result(verb) ? std::min(kRecordBytes, cursor.left()) : 0)
            : pipeline.may_send(0))) {
    return Step::kBlocked;
  }
  std::optional<Cursor> start;
  if (has_result(verb)) start = cursor;

  Link& link = pipeline.link();
  std::uint64_t moved = 0;
  // Every block has a byte, so a small operation is known to be small.
  const std::uint64_t most =
      detail::saturated(cursor.left() / unit, sizeof(WireBlock), cursor.left());
  std::byte* const first =
      link.reserve(RecordKind::kBlocks, bytes_of(header), std::min(most, kRecordBytes));
  std::byte* next = first;
  walk_record(cursor, unit, [&](const Stretch& stretch) {
    const auto& [offset, stride, row_bytes, rows] = stretch.remote;
    copy_bytes(next, bytes_of(WireBlock{offset, stride, static_cast<std::uint32_t>(row_bytes),
                                        static_cast<std::uint32_t>(rows)}));
    next += sizeof(WireBlock);
    moved += row_bytes * rows;
    if (!reads_source(verb)) return;
    copy_rows(
        {next, row_bytes, source + stretch.local_offset, stretch.local_stride, row_bytes, rows});
    next += row_bytes * rows;
  });
  link.commit(sizeof header, next - first);

  if (start) {
    pipeline.expect(moved, cursor.done(), [walk = *start, unit, to = result](Bytes answer) mutable {
      const std::byte* from = answer.data();
      walk_record(walk, unit, [&](const Stretch& stretch) {
        const Block& block = stretch.remote;
        copy_rows({to + stretch.local_offset, stretch.local_stride, from, block.row_bytes,
                   block.row_bytes, block.rows});
        from += block.bytes();
      });
    });
  } else {
    pipeline.note_write();
    if (confirmed && cursor.done()) pipeline.ask_for_confirmation(true);
  }
  if (cursor.done()) return Step::kDone;
  if (link.open_bytes() >= Link::kBulkBytes) link.transmit();
  return Step::kMore;
}

void serve_blocks(const Record& record, Link& answers, const SegmentTable& segments, int rank,
                  StripeLocks& locks, const Session& session) {
  const auto header = record.describe<BlocksRecord>();
  const detail::Verb verb = header.action.verb;
  if (verb > detail::Verb::kGetAccumulate) fail_malformed("an unknown verb");
  std::byte* base = segments.locate({.segment = header.segment, .rank = rank}, 0, "a transfer");
  Applier applier(header.action, {base, header.segment, locks, session});

  const std::uint64_t misaligned = accumulates(verb) ? header.action.element_bytes - 1 : 0;
  std::uint64_t moved = 0;
  parse_blocks(record.data, reads_source(verb), [&](const Block& block, const std::byte* /*rows*/) {
    segments.locate({header.segment, block.offset, rank},
                    detail::saturated(block.rows - 1, block.stride, block.row_bytes), "a transfer");
    moved += block.bytes();
    if (moved > kRecordBytes ||
        ((block.offset | block.stride | block.row_bytes) & misaligned) != 0) {
      fail_malformed("blocks that are too large or misaligned");
    }
  });

  std::byte* answer = has_result(verb) ? answers.append(RecordKind::kAnswer, {}, moved) : nullptr;
  parse_blocks(record.data, reads_source(verb), [&](const Block& block, const std::byte* rows) {
    applier.apply(block, rows, answer, block.row_bytes);
    if (answer != nullptr) answer += block.bytes();
  });
  applier.unlock();
  if (answers.open_bytes() >= Link::kBulkBytes) answers.transmit();
}

}  // namespace farside
