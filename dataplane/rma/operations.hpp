#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "messaging/pipeline.hpp"
#include "rma/records.hpp"

// Contiguous operations on another host, as steps in a `Pipeline`. None has zero bytes.
namespace farside {

/// With `confirmed`, it completes when the data is visible; without, it only starts.
struct PutOperation {
  SegmentOffset to;
  Bytes from;
  bool confirmed;

  Step operator()(Pipeline& pipeline) {
    const Bytes chunk = from.first(std::min(from.size(), kChunkBytes));
    const bool last = chunk.size() == from.size();
    if (!pipeline.may_write(chunk.size()) ||
        (last && confirmed && !pipeline.may_ask(0, chunk.size()))) {
      return Step::kBlocked;
    }
    pipeline.link().add(RecordKind::kPut, bytes_of(to), chunk);
    pipeline.note_write(chunk.size());
    to.offset += chunk.size();
    from = from.subspan(chunk.size());
    if (!last) return Step::kMore;
    if (confirmed) pipeline.ask_for_confirmation(true);
    return Step::kDone;
  }
};

struct GetOperation {
  SegmentOffset from;
  std::span<std::byte> to;

  Step operator()(Pipeline& pipeline) {
    // Asking is cheap, so one step fills the window.
    while (!to.empty()) {
      const std::span<std::byte> chunk = to.first(std::min(to.size(), kChunkBytes));
      if (!pipeline.may_ask(chunk.size())) return Step::kBlocked;
      pipeline.link().add(RecordKind::kGet,
                          bytes_of(GetRecord{from.segment, from.offset, chunk.size()}));
      from.offset += chunk.size();
      to = to.subspan(chunk.size());
      pipeline.expect(chunk, to.empty());
    }
    return Step::kDone;
  }
};

/// One record with no data. Unless `answer` is empty, the operation completes when that is filled.
template <class Descriptor>
struct SmallOperation {
  RecordKind kind;
  Descriptor descriptor;
  std::span<std::byte> answer;

  Step operator()(Pipeline& pipeline) const {
    if (!(answer.empty() ? pipeline.may_write() : pipeline.may_ask(answer.size()))) {
      return Step::kBlocked;
    }
    pipeline.link().add(kind, bytes_of(descriptor));
    answer.empty() ? pipeline.note_write(0) : pipeline.expect(answer, true);
    return Step::kDone;
  }
};

/// Completes when the source may be reused or, with `confirmed`, when the data is visible.
struct NativePutOperation {
  std::uint64_t address;
  const RemoteKey* key;
  Bytes from;
  bool confirmed;

  Step operator()(Pipeline& pipeline) const {
    if (!pipeline.may_go_native(address, address + from.size())) return Step::kBlocked;
    Pending& pending = pipeline.begin_native();
    pipeline.link().endpoint().put(from, address, *key, pending);
    pipeline.note_native_write(address, address + from.size());
    if (confirmed) pipeline.flush_native(pending);
    return Step::kDone;
  }
};

struct NativeGetOperation {
  std::uint64_t address;
  const RemoteKey* key;
  std::span<std::byte> to;

  Step operator()(Pipeline& pipeline) const {
    if (!pipeline.may_go_native(address, address + to.size())) return Step::kBlocked;
    pipeline.link().endpoint().get(to, address, *key, pipeline.begin_native());
    return Step::kDone;
  }
};

}  // namespace farside
