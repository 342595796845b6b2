#include "rma/target.hpp"

#include <farside/detail/copy.hpp>

#include "rma/block_format.hpp"
#include "rma/records.hpp"
#include "rma/stripe_guard.hpp"

namespace farside {
namespace {

std::byte* locate_in(const detail::Window& window, std::uint64_t offset, std::uint64_t bytes,
                     const char* action) {
  if (offset > window.size || bytes > window.size - offset) [[unlikely]] {
    fail(ErrorCode::kOutOfRange, action, " of ", bytes, " bytes at offset ", offset,
         " is outside this rank's ", window.size, " bytes");
  }
  return window.base + offset;
}

/// Does a put's or a get's blocks, which have been checked. `response` is null for a put.
void copy_blocks_untorn(const detail::Window& window, Bytes blocks, std::byte* response) {
  parse_blocks(blocks, response == nullptr, [&](const Block& block, const std::byte* rows) {
    for (std::uint64_t row = 0; row < block.rows; ++row) {
      std::byte* memory = window.base + block.offset + row * block.stride;
      if (response == nullptr) {
        store_untorn(memory, rows + row * block.row_bytes, block.row_bytes);
      } else {
        load_untorn(std::exchange(response, response + block.row_bytes), memory, block.row_bytes);
      }
    }
  });
}

/// Returns the bytes in the blocks.
std::uint64_t check_blocks(const detail::Window& window, Bytes blocks,
                           const detail::Action& action) {
  const std::uint64_t part_of_unit = unit_of(action) - 1;
  std::uint64_t moved = 0;
  parse_blocks(blocks, reads_source(action.verb), [&](const Block& block, const std::byte*) {
    moved += block.bytes();
    if (moved > kRecordBytes || (block.row_bytes & part_of_unit) != 0) {
      fail_malformed("blocks that are too large, or that cut an element");
    }
    locate_in(window, block.offset,
              detail::saturated(block.rows - 1, block.stride, block.row_bytes), "a transfer");
  });
  return moved;
}

struct Target {
  Grants& grants;
  bool untorn;

  void put(Peer& source, const Record& record) const {
    const auto [segment, offset] = record.describe<SegmentOffset>();
    const Bytes data = record.data;
    std::byte* to =
        locate_in(grants.resolve(source, segment, {"put", true}), offset, data.size(), "put");
    untorn ? store_untorn(to, data.data(), data.size())
           : detail::copy_to_segment(to, data.data(), data.size());
  }

  void get(Peer& source, const Record& record) const {
    const auto [segment, offset, bytes] = record.describe<GetRecord>();
    if (bytes > kChunkBytes) fail_malformed("a get of more than one chunk");
    const std::byte* from =
        locate_in(grants.resolve(source, segment, {"get"}), offset, bytes, "get");
    if (!untorn) return source.writer.add(RecordKind::kResponse, {}, {from, bytes});
    source.writer.add_written(RecordKind::kResponse, bytes,
                              [from, size = bytes](std::byte* to) { load_untorn(to, from, size); });
  }

  Served atomic(Peer& source, const Record& record) const {
    const auto [segment, offset, operand, expected, number, width] =
        record.describe<AtomicRecord>();
    if ((width != 4 && width != 8) || number > static_cast<std::uint32_t>(detail::kLastAtomicOp)) {
      fail_malformed("an unknown atomic operation");
    }
    const auto op = static_cast<detail::AtomicOp>(number);
    const detail::Window& window =
        grants.resolve(source, segment, {"atomic", op != detail::AtomicOp::kLoad, width});
    if (reinterpret_cast<std::uintptr_t>(locate_in(window, offset, width, "atomic")) % width != 0) {
      fail(ErrorCode::kInvalidArgument, "atomic at offset ", offset, " is not aligned to its ",
           width, " bytes");
    }
    const std::optional<std::uint64_t> earlier = apply_atomic_call(
        {operand, expected, op, static_cast<std::uint8_t>(width)}, window, offset, nullptr);
    if (!earlier) return Served::kBlocked;
    // The low bytes come first on the little-endian machines that Farside runs on.
    if (has_response(record.kind)) {
      source.writer.add(RecordKind::kResponse, {}, bytes_of(*earlier).first(width));
    }
    return Served::kDone;
  }

  Served blocks(Peer& source, const Record& record) const {
    const auto header = record.describe<BlocksRecord>();
    const detail::Action& action = header.action;
    const detail::Verb verb = action.verb;
    if (verb > detail::Verb::kGetAccumulate || has_result(verb) != has_response(record.kind)) {
      fail_malformed("an unknown verb");
    }
    const detail::Window& window =
        grants.resolve(source, header.segment,
                       {"a transfer", reads_source(verb), 0,
                        accumulates(verb) ? std::optional(action.type) : std::nullopt});
    HeldRecords::Partial& partial = source.held.partial();
    Applier applier(action, window, partial.steps_done);
    const std::uint64_t moved = check_blocks(window, record.data, action);

    // A get-accumulate's response may take several attempts to fill.
    if (verb == detail::Verb::kGetAccumulate) partial.response.resize(moved);
    std::byte* response = verb == detail::Verb::kGet
                              ? source.writer.append(RecordKind::kResponse, {}, moved)
                          : has_result(verb) ? partial.response.data()
                                             : nullptr;
    if (untorn && !accumulates(verb)) {
      copy_blocks_untorn(window, record.data, response);
    } else {
      parse_blocks(record.data, reads_source(verb), [&](const Block& block, const std::byte* rows) {
        applier.apply(block, rows, response, block.row_bytes);
        if (response != nullptr) response += block.bytes();
      });
      applier.unlock();
    }
    partial.steps_done = applier.blocked() ? applier.steps_done() : 0;
    if (applier.blocked()) return Served::kBlocked;
    if (verb == detail::Verb::kGetAccumulate) {
      source.writer.add(RecordKind::kResponse, {}, std::exchange(partial.response, {}));
    }
    if (source.writer.open_bytes() >= FrameWriter::kBulkBytes) source.writer.transmit();
    return Served::kDone;
  }
};

}  // namespace

void serve_memory(RecordRouter& router, Grants& grants, Copying copying) {
  using enum RecordKind;
  const Target target{grants, copying == Copying::kUntorn};
  router.route(kPut, [target](Peer& source, const Record& record) { target.put(source, record); });
  router.route(kGet, [target](Peer& source, const Record& record) { target.get(source, record); });
  for (const RecordKind kind : {kAtomic, kFetchAtomic}) {
    router.route(kind, [target](Peer& source, const Record& record) {
      return target.atomic(source, record);
    });
  }
  for (const RecordKind kind : {kWriteBlocks, kReadBlocks}) {
    router.route(kind, [target](Peer& source, const Record& record) {
      return target.blocks(source, record);
    });
  }
}

}  // namespace farside
