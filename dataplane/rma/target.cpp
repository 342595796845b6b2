#include "rma/target.hpp"

#include <farside/detail/copy.hpp>

#include "rma/records.hpp"
#include "rma/stripe_guard.hpp"

namespace farside {

void serve_memory(Network& network, const SegmentTable& segments, int rank) {
  network.route(RecordKind::kPut, [&segments](Peer& /*source*/, const Record& record) {
    const auto put = record.describe<SegmentOffset>();
    const auto to = segments.locate_own(put.segment, put.offset, record.data.size(), "put");
    detail::copy_to_segment(to.data(), record.data.data(), to.size());
  });

  network.route(RecordKind::kGet, [&segments](Peer& source, const Record& record) {
    const auto get = record.describe<GetRecord>();
    if (get.bytes > kChunkBytes) fail_malformed("a get of more than one chunk");
    source.link.add(RecordKind::kAnswer, {},
                    segments.locate_own(get.segment, get.offset, get.bytes, "get"));
  });

  network.route(RecordKind::kAtomic, [&segments, rank](Peer& source, const Record& record) {
    const auto atomic = record.describe<AtomicRecord>();
    if ((atomic.width != 4 && atomic.width != 8) ||
        atomic.op > static_cast<std::uint32_t>(detail::AtomicOp::kCompareSwap)) {
      fail_malformed("an unknown atomic operation");
    }
    segments.locate_word({.segment = atomic.segment, .offset = atomic.offset, .rank = rank},
                         atomic.width, "atomic");
    const std::optional<std::uint64_t> earlier =
        apply_atomic_call({.operand = atomic.operand,
                           .expected = atomic.expected,
                           .op = static_cast<detail::AtomicOp>(atomic.op),
                           .width = static_cast<std::uint8_t>(atomic.width)},
                          segments.own_window(atomic.segment, "atomic"), atomic.offset, nullptr);
    if (!earlier) return Served::kBlocked;
    if (atomic.fetching != 0) source.link.add(RecordKind::kAnswer, {}, bytes_of(*earlier));
    return Served::kDone;
  });

  network.route(RecordKind::kKeyQuery, [](Peer& source, const Record& record) {
    const SegmentRecord& segment = SegmentTable::find(record.describe<std::uint64_t>(), "access");
    KeyAnswer answer{.address = reinterpret_cast<std::uintptr_t>(segment.own.data())};
    if (segment.registration && segment.registration->packed_key().size() <= answer.key.size()) {
      answer.key_bytes =
          segment.registration->packed_key().copy(answer.key.data(), answer.key.size());
    }
    source.link.add(RecordKind::kAnswer, {}, bytes_of(answer));
  });
}

}  // namespace farside
