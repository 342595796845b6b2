#include "rma/operations.hpp"

#include <optional>

namespace farside {

namespace {

/// Sends a write's next record from where its rows lie, if they are many bytes and side by side.
bool send_unpacked(BlocksOperation& write, OpQueue& queue, std::uint64_t unit) {
  if (write.cursor.left() < FrameWriter::kBulkBytes) return false;
  Cursor rest = write.cursor;
  const auto [block, offset, stride] = rest.next((kRecordBytes - sizeof(WireBlock)) & ~(unit - 1));
  if (block.bytes() < FrameWriter::kBulkBytes || (block.rows > 1 && stride != block.row_bytes)) {
    return false;
  }
  std::array<std::byte, sizeof(WireBlock)> front{};
  write_block(front.data(), block);
  queue.writer().send_bulk(RecordKind::kWriteBlocks, bytes_of(write.header), front,
                           {write.source + offset, block.bytes()});
  queue.note_write(front.size() + block.bytes());
  write.cursor = rest;
  return true;
}

}  // namespace

Step BlocksOperation::operator()(OpQueue& queue) {
  const bool reads = has_result(header.action.verb);
  const std::uint64_t unit = unit_of(header.action);
  const std::uint64_t response_bytes = reads ? std::min(kRecordBytes, cursor.left()) : 0;
  if (!queue.may_write() || ((reads || confirmed) && !queue.may_ask(response_bytes))) {
    return Step::kBlocked;
  }
  if (!reads && send_unpacked(*this, queue, unit)) {
    if (confirmed && cursor.done()) queue.ask_for_confirmation(true);
    return cursor.done() ? Step::kDone : Step::kMore;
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
