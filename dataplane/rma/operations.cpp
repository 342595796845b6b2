#include "rma/operations.hpp"

#include <optional>

namespace farside {

Step BlocksOperation::operator()(OpQueue& queue) {
  const bool reads = has_result(header.action.verb);
  const std::uint64_t unit = unit_of(header.action);
  const std::uint64_t response_bytes = reads ? std::min(kRecordBytes, cursor.left()) : 0;
  if (!queue.may_write() || ((reads || confirmed) && !queue.may_ask(response_bytes))) {
    return Step::kBlocked;
  }
  std::optional<Cursor> start;
  if (reads) start = cursor;

  FrameWriter& writer = queue.writer();
  std::byte* const first =
      writer.reserve(reads ? RecordKind::kReadBlocks : RecordKind::kWriteBlocks, bytes_of(header),
                     record_bound(cursor, unit));
  std::byte* next = first;
  const std::uint64_t moved = pack_record(cursor, header.action, source, next);
  writer.commit(sizeof header, next - first);
  queue.note_write(next - first);

  if (start) {
    queue.expect(moved, cursor.done(), [walk = *start, unit, to = result](Bytes response) mutable {
      unpack_response(walk, unit, response.data(), to);
    });
  } else if (confirmed && cursor.done()) {
    queue.ask_for_confirmation(true);
  }
  if (cursor.done()) return Step::kDone;
  if (writer.open_bytes() >= FrameWriter::kBulkBytes) writer.transmit();
  return Step::kMore;
}

}  // namespace farside
