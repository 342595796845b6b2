#include "rma/block_records.hpp"

namespace farside {

Step BlocksOperation::operator()(Pipeline& pipeline) {
  const detail::Verb verb = header.action.verb;
  const std::uint64_t unit = unit_of(header.action);
  if (!(has_result(verb) || confirmed
            ? pipeline.may_ask(has_result(verb) ? std::min(kRecordBytes, cursor.left()) : 0)
            : pipeline.may_send(0))) {
    return Step::kBlocked;
  }
  std::optional<Cursor> start;
  if (has_result(verb)) start = cursor;

  Link& link = pipeline.link();
  std::byte* const first =
      link.reserve(RecordKind::kBlocks, bytes_of(header), record_bound(cursor, unit, kRecordBytes));
  std::byte* next = first;
  const std::uint64_t moved = pack_record(cursor, header.action, kRecordBytes, source, next);
  link.commit(sizeof header, next - first);

  if (start) {
    pipeline.expect(moved, cursor.done(), [walk = *start, unit, to = result](Bytes answer) mutable {
      unpack_answer(walk, unit, kRecordBytes, answer.data(), to);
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

  const std::uint64_t moved = check_record(
      record.data, header.action, kRecordBytes, [&](std::uint64_t offset, std::uint64_t bytes) {
        segments.locate({header.segment, offset, rank}, bytes, "a transfer");
      });
  apply_record(record.data, verb, kRecordBytes, applier,
               has_result(verb) ? answers.append(RecordKind::kAnswer, {}, moved) : nullptr);
  if (answers.open_bytes() >= Link::kBulkBytes) answers.transmit();
}

}  // namespace farside
