#include "protocol/peer.hpp"

#include <algorithm>
#include <string_view>

namespace farside {
namespace {

constexpr std::size_t kMaxErrorBytes = 512;

}  // namespace

bool Peer::advance() {
  const std::size_t open_before = writer.open_bytes();
  const bool worked = queue.advance();
  must_transmit |= writer.open_bytes() != open_before;
  // Behind unsent frames this one would only wait in the connection, and here it can still grow.
  if (must_transmit && writer.unsent_frames() == 0) {
    writer.transmit();
    must_transmit = false;
  }
  return worked;
}

inline Served Peer::serve_ordered(const Record& record) {
  if (writer.unsent_frames() >= context_.max_unsent_frames) [[unlikely]]
    return Served::kBlocked;
  if (record.kind == RecordKind::kFlush) {
    rejected_ = false;
    writer.add(RecordKind::kResponse, {});
    return Served::kDone;
  }
  try {
    return context_.router.dispatch(*this, record);
  } catch (const ProtocolError&) {
    throw;
  } catch (const Error& error) {
    held.partial() = {};
    if (has_response(record.kind)) {
      send_error(RecordKind::kErrorResponse, error);
    } else if (!std::exchange(rejected_, true)) {
      send_error(RecordKind::kRejected, error);
    }
    return Served::kDone;
  }
}

inline Served Peer::serve(const Record& record) {
  if (is_ordered(record.kind)) return held.empty() ? serve_ordered(record) : Served::kBlocked;
  switch (record.kind) {
    case RecordKind::kResponse: queue.on_response(record.data); break;
    case RecordKind::kErrorResponse: queue.on_error_response(error_in(record)); break;
    case RecordKind::kRejected: queue.on_rejected(error_in(record)); break;
    case RecordKind::kClose: fail(ClosedBy::kPeer, error_in(record)); break;
    default: context_.router.dispatch(*this, record);
  }
  return Served::kDone;
}

template <class Work>
void Peer::serve_records(const Work& work) noexcept {
  if (failed()) return;
  const std::size_t open_before = writer.open_bytes();
  const std::uint64_t frames_before = writer.frames_started();
  try {
    work();
  } catch (const std::exception& error) {
    abort_connection(error);
  }
  must_transmit |= writer.open_bytes() != open_before || writer.frames_started() != frames_before;
  context_.on_change(*this);
}

void Peer::on_frame(Bytes frame) noexcept {
  serve_records([&] {
    for_each_record(frame, [this](const Record& record) {
      if (!failed() && serve(record) == Served::kBlocked) [[unlikely]]
        held.push(record);
    });
  });
}

bool Peer::resume_held() noexcept {
  bool worked = false;
  serve_records([&] {
    worked = held.resume([this](const Record& record) { return serve_ordered(record); });
  });
  return worked;
}

void Peer::send_error(RecordKind kind, const std::exception& error) {
  const std::string_view text = std::string_view(error.what()).substr(0, kMaxErrorBytes);
  writer.add(kind, bytes_of(code_of(error)), std::as_bytes(std::span(text)));
}

Error Peer::error_in(const Record& record) const {
  using enum ErrorCode;
  // Callers act on the other codes, such as `kJobFailed`, in ways that no peer may decide.
  constexpr std::array kPassedOn{kInvalidArgument, kOutOfRange, kStaleHandle, kTooLarge,
                                 kUnknownHandler,  kExhausted,  kDenied};
  const auto code = record.describe<ErrorCode>();
  const std::string_view text(reinterpret_cast<const char*>(record.data.data()),
                              std::min(record.data.size(), kMaxErrorBytes));
  return {std::count(kPassedOn.begin(), kPassedOn.end(), code) != 0 ? code : kSystem, rank,
          printable(text)};
}

void Peer::on_closed(std::string_view reason) noexcept {
  fail(ClosedBy::kTransport, {ErrorCode::kUnreachable, rank, std::string(reason)});
}

void Peer::abort_connection(const std::exception& error) noexcept {
  if (failed()) return;
  fail(ClosedBy::kThisEnd,
       {ErrorCode::kUnreachable, rank, std::string(without_signature(error.what()))});
  send_error(RecordKind::kClose, error);
  writer.transmit();
}

void Peer::fail(ClosedBy closed_by, const Error& error) noexcept {
  if (failed()) return;
  failed_ = true;
  closed_by_ = closed_by;
  failure_.emplace(ErrorCode::kUnreachable, rank, error.what());
  context_.on_change(*this);
}

void Peer::disconnect() noexcept {
  rdma_segments.clear();  // A key must go before its connection.
  writer.disconnect();
}

void Peer::lose(const Error& error) {
  failed_ = true;
  failure_ = error;
  close();
}

void Peer::close() {
  disconnect();
  held = {};
  queue.fail_all(*failure_);
}

}  // namespace farside
