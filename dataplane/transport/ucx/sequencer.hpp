#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/bytes.hpp"

namespace farside::ucx {

/// Puts a link's packets back in the order sent, which UCX keeps on one lane but does not promise.
class Sequencer {
 public:
  /// For packets that have come early. A session's window keeps a sender well below it.
  static constexpr std::size_t kMaxBytes = 8 << 20;

  /// Calls `deliver(packet)` for every packet that is now next in order. False, with nothing kept,
  /// for one that has come before, or with which more than `most_bytes` would be kept.
  template <class Deliver>
  [[nodiscard]] bool accept(std::uint32_t sequence, std::span<std::byte> packet,
                            std::size_t most_bytes, Deliver deliver) {
    if (sequence != expected_) [[unlikely]]
      return keep(sequence, packet, most_bytes);
    deliver(packet);
    while (auto next = early_.extract(++expected_)) {
      bytes_ -= cost_of(next.mapped());
      deliver(std::span(next.mapped()));
    }
    return true;
  }

 private:
  static std::size_t cost_of(Bytes packet) { return packet.size() + 128; }

  bool keep(std::uint32_t sequence, Bytes packet, std::size_t most_bytes) {
    const bool is_past = static_cast<std::int32_t>(sequence - expected_) < 0;
    if (is_past || early_.contains(sequence) || bytes_ + cost_of(packet) > most_bytes) return false;
    early_[sequence].assign(packet.begin(), packet.end());
    bytes_ += cost_of(packet);
    return true;
  }

  std::uint32_t expected_ = 0;
  std::map<std::uint32_t, std::vector<std::byte>> early_;
  std::size_t bytes_ = 0;
};

}  // namespace farside::ucx
