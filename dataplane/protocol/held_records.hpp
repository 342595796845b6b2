#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "protocol/records.hpp"

namespace farside {

/// What came of serving a record. A blocked one needs a lock that another process holds, or room
/// for its response.
enum class Served { kDone, kBlocked };

/// A peer's record that is blocked, and those that it has sent since and that must not overtake it.
class HeldRecords {
 public:
  /// Well above what a peer's windows for writes, responses and messages let it send.
  static constexpr std::size_t kMaxBytes = 16 << 20;

  /// What the handler of the first record has done so far. It is empty between records.
  struct Partial {
    std::uint64_t steps_done = 0;
    std::vector<std::byte> response;
  };

  [[nodiscard]] bool empty() const noexcept { return chunks_.empty(); }
  Partial& partial() noexcept { return partial_; }

  void push(const Record& record) {
    const RecordHeader header{record.kind, static_cast<std::uint16_t>(record.descriptor.size()),
                              static_cast<std::uint32_t>(record.data.size())};
    const std::size_t bytes = sizeof header + record.descriptor.size() + record.data.size();
    if (bytes > kMaxBytes - bytes_) fail_malformed("more records than its windows allow");
    bytes_ += bytes;
    if (empty() || chunks_.back().size() + bytes > kMaxFrameBytes) chunks_.emplace_back();
    for (const Bytes part : {bytes_of(header), record.descriptor, record.data}) {
      chunks_.back().insert(chunks_.back().end(), part.begin(), part.end());
    }
  }

  /// Calls `serve(record)` for each in order, until one is blocked. True if any was done.
  template <class Serve>
  bool resume(const Serve& serve) {
    const std::size_t before = bytes_;
    while (!empty()) {
      const Bytes rest = Bytes(chunks_.front()).subspan(next_);
      const auto header = load<RecordHeader>(rest.data());
      const Record record{header.kind, rest.subspan(sizeof header, header.descriptor_bytes),
                          rest.subspan(sizeof header + header.descriptor_bytes, header.data_bytes)};
      if (serve(record) == Served::kBlocked) break;
      const std::size_t bytes = sizeof header + header.descriptor_bytes + header.data_bytes;
      bytes_ -= bytes;
      next_ += bytes;
      if (next_ != chunks_.front().size()) continue;
      chunks_.pop_front();
      next_ = 0;
    }
    return bytes_ != before;
  }

 private:
  /// Each is a row of whole records. Those of the first before `next_` are done.
  std::list<std::vector<std::byte>> chunks_;
  std::size_t next_ = 0;
  std::size_t bytes_ = 0;
  Partial partial_;
};

}  // namespace farside
