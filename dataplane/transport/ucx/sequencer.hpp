#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/bytes.hpp"

namespace farside::ucx {

/// Puts one peer's frames back in the order sent, which UCX keeps on one lane but does not promise.
class Sequencer {
 public:
  /// For frames that have come early. The protocol's windows keep a sender well below it.
  static constexpr std::size_t kMaxBytes = 32 << 20;

  /// Calls `deliver(head, body)` for every frame that is now next in order. False, with nothing
  /// kept, for a frame that has come before or that would exceed `kMaxBytes`.
  template <class Deliver>
  [[nodiscard]] bool accept(std::uint32_t sequence, Bytes head, Bytes body, Deliver deliver) {
    if (sequence != expected_) [[unlikely]]
      return keep(sequence, head, body);
    deliver(head, body);
    while (auto next = early_.extract(++expected_)) {
      const Frame& frame = next.mapped();
      bytes_ -= cost_of(frame.head, frame.body);
      deliver(frame.head, frame.body);
    }
    return true;
  }

 private:
  struct Frame {
    std::vector<std::byte> head;
    std::vector<std::byte> body;
  };

  static std::size_t cost_of(Bytes head, Bytes body) { return head.size() + body.size() + 128; }

  bool keep(std::uint32_t sequence, Bytes head, Bytes body) {
    const bool is_past = static_cast<std::int32_t>(sequence - expected_) < 0;
    if (is_past || early_.contains(sequence) || cost_of(head, body) > kMaxBytes - bytes_) {
      return false;
    }
    early_[sequence] = {{head.begin(), head.end()}, {body.begin(), body.end()}};
    bytes_ += cost_of(head, body);
    return true;
  }

  std::uint32_t expected_ = 0;
  std::map<std::uint32_t, Frame> early_;
  std::size_t bytes_ = 0;
};

}  // namespace farside::ucx
