#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "transport/wire.hpp"

// What travels between hosts. A frame's head begins with a `FrameHeader`. Its body is a row of
// records, each a `RecordHeader`, a descriptor and data, with no padding. A bulk frame has a single
// record whose header and descriptor are in the head, so that the data is sent from where it lies.
//
// Numbers are in the hosts' own byte order, which must be the same on all of them.
namespace farside {

struct FrameHeader {
  /// A random number that only this attempt of this job knows.
  std::uint64_t job_key;
  std::int32_t source;
  /// Counts the frames from `source` to the receiver.
  std::uint32_t sequence;
};

enum class RecordKind : std::uint16_t {
  kRequest,
  kReply,
  kCredit,
  kAnswer,  ///< To the oldest record from the receiver that is still owed one.
  kFlush,   ///< Asks for an empty answer.
  kRound,
  kPut,
  kGet,
  kAtomic,
  kKeyQuery,
  kBlocks,
  kCount,
};

struct RecordHeader {
  RecordKind kind;
  std::uint16_t descriptor_bytes;
  std::uint32_t data_bytes;
};

/// The most data in one record.
inline constexpr std::size_t kChunkBytes = kMaxFrameBody - kMaxFrameHead;

[[noreturn]] inline void fail_malformed(const char* what) {
  fail(ErrorCode::kInvalidArgument, "malformed message: ", what);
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

/// Calls `visit(record)` for each record of a frame. `head` is what follows the `FrameHeader`.
template <class Visit>
void for_each_record(Bytes head, Bytes body, Visit visit) {
  const auto take = [](Bytes& from, std::size_t count) {
    if (from.size() < count) fail_malformed("a record that is cut short");
    const Bytes taken = from.first(count);
    from = from.subspan(count);
    return taken;
  };
  while (!head.empty() || !body.empty()) {
    Bytes& front = head.empty() ? body : head;
    const auto header = load<RecordHeader>(take(front, sizeof(RecordHeader)).data());
    if (header.kind >= RecordKind::kCount) fail_malformed("an unknown kind of record");
    const Bytes descriptor = take(front, header.descriptor_bytes);
    visit(Record{header.kind, descriptor, take(body, header.data_bytes)});
  }
}

}  // namespace farside
