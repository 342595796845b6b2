#pragma once

#include <cstdint>

#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "session/connection.hpp"

// What travels between two ranks, and between a gateway and a rank. A frame is a row of records,
// each a `RecordHeader`, a descriptor and data, with no padding.
//
// Numbers are in the hosts' own byte order, which must be the same on all of them.
namespace farside {

enum class RecordKind : std::uint16_t {
  // These are handled on arrival. They promise no order against the kinds further down.

  kResponse,  ///< To the receiver's oldest record that still lacks one. The data is its result.
  kErrorResponse,  ///< In place of a `kResponse`: an `ErrorCode`, and the message as data.
  kRejected,     ///< The same, for a record that gets no response. At most one between two flushes.
  kClose,        ///< The same, for why the sender is closing the connection.
  kCredit,       ///< See progress/remote_inbox.hpp.
  kBarrierStep,  ///< See coll/step_router.hpp.

  // These are applied in order, and get no response. rma/records.hpp has most descriptors.

  kRequest,  ///< An active message, described by an `Envelope`.
  kReply,
  kPut,
  kAtomic,
  kWriteBlocks,    ///< See rma/block_format.hpp.
  kAuthorize,      ///< A client's key, for its later records.
  kClientMessage,  ///< See exposure/client_records.hpp.

  // These are applied in the same order, and get a response.

  kFlush,  ///< The empty response says that all earlier records have been applied or rejected.
  kGet,
  kFetchAtomic,
  kReadBlocks,
  kKeyQuery,

  kCount,
};

constexpr bool is_ordered(RecordKind kind) { return kind >= RecordKind::kRequest; }
constexpr bool has_response(RecordKind kind) { return kind >= RecordKind::kFlush; }

struct RecordHeader {
  RecordKind kind;
  std::uint16_t descriptor_bytes;
  std::uint32_t data_bytes;
};

/// The most data in one record. With all headers it still fits two of loopback's TCP segments.
inline constexpr std::size_t kChunkBytes = kMaxFrameBytes - 512;

/// A peer has sent what no correct one does, or has passed a limit. It closes that peer's
/// connection, where any other `Error` from a record's handler only fails that record.
struct ProtocolError : Error {
  explicit ProtocolError(const Error& error) : Error(error) {}
};

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_malformed(const char* what) {
  throw ProtocolError(
      local_error(ErrorCode::kInvalidArgument, concat("malformed message: ", what)));
}

struct Record {
  RecordKind kind;
  Bytes descriptor;
  Bytes data;

  template <class Descriptor>
  [[nodiscard]] Descriptor describe() const {
    if (descriptor.size() != sizeof(Descriptor)) fail_malformed("a descriptor of the wrong size");
    return load<Descriptor>(descriptor.data());
  }
};

/// Calls `visit(record)` for each record of a frame.
template <class Visit>
void for_each_record(Bytes frame, Visit visit) {
  const auto take = [&frame](std::size_t count) {
    if (frame.size() < count) fail_malformed("a record that is cut short");
    return std::exchange(frame, frame.subspan(count)).first(count);
  };
  while (!frame.empty()) {
    const auto header = load<RecordHeader>(take(sizeof(RecordHeader)).data());
    if (header.kind >= RecordKind::kCount) fail_malformed("an unknown kind of record");
    const Bytes descriptor = take(header.descriptor_bytes);
    visit(Record{header.kind, descriptor, take(header.data_bytes)});
  }
}

}  // namespace farside
