#include "rma/block_records.hpp"

namespace farside {

Step BlocksOperation::operator()(Pipeline& pipeline) {
  const detail::Verb verb = header.action.verb;
  const std::uint64_t unit = unit_of(header.action);
  const std::uint64_t answer_bytes = has_result(verb) ? std::min(kRecordBytes, cursor.left()) : 0;
  if (!pipeline.may_write() ||
      ((has_result(verb) || confirmed) && !pipeline.may_ask(answer_bytes))) {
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
  pipeline.note_write(next - first);

  if (start) {
    pipeline.expect(moved, cursor.done(), [walk = *start, unit, to = result](Bytes answer) mutable {
      unpack_answer(walk, unit, kRecordBytes, answer.data(), to);
    });
  } else if (confirmed && cursor.done()) {
    pipeline.ask_for_confirmation(true);
  }
  if (cursor.done()) return Step::kDone;
  if (link.open_bytes() >= Link::kBulkBytes) link.transmit();
  return Step::kMore;
}

Served serve_blocks(const Record& record, Peer& source, const SegmentTable& segments, int rank) {
  const auto header = record.describe<BlocksRecord>();
  const detail::Verb verb = header.action.verb;
  if (verb > detail::Verb::kGetAccumulate) fail_malformed("an unknown verb");
  HeldRecords::Partial& partial = source.held.partial();
  Applier applier(header.action, segments.own_window(header.segment, "a transfer"),
                  partial.steps_done);

  const std::uint64_t moved = check_record(
      record.data, header.action, kRecordBytes, [&](std::uint64_t offset, std::uint64_t bytes) {
        segments.locate({header.segment, offset, rank}, bytes, "a transfer");
      });
  Link& answers = source.link;
  // A get-accumulate's answer may take several attempts to fill.
  if (verb == detail::Verb::kGetAccumulate) partial.answer.resize(moved);
  apply_record(record.data, verb, kRecordBytes, applier,
               verb == detail::Verb::kGet ? answers.append(RecordKind::kAnswer, {}, moved)
               : has_result(verb)         ? partial.answer.data()
                                          : nullptr);
  partial.steps_done = applier.blocked() ? applier.steps_done() : 0;
  if (applier.blocked()) return Served::kBlocked;
  if (verb == detail::Verb::kGetAccumulate) {
    answers.add(RecordKind::kAnswer, {}, std::exchange(partial.answer, {}));
  }
  if (answers.open_bytes() >= Link::kBulkBytes) answers.transmit();
  return Served::kDone;
}

}  // namespace farside
