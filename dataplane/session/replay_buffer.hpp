#pragma once

#include <cstdint>
#include <deque>
#include <list>

#include "session/secure_link.hpp"

namespace farside {

/// A session's frames from `send` until the peer has acknowledged them.
class ReplayBuffer {
 public:
  /// No frame is sent while this much is unacknowledged.
  static constexpr std::size_t kWindow = 4 << 20;
  /// The sender asks for an acknowledgement after this much.
  static constexpr std::size_t kAckStep = kWindow / 4;
  /// While all of a rank's sessions together keep more than this, each frame asks for one.
  static constexpr std::size_t kRankBudget = 16 << 20;

  /// Past this, a session that has asked for one sends no more until it has come.
  static constexpr std::size_t kRankLimit = 2 * kRankBudget;

  /// What a rank's buffers share.
  struct Shared {
    /// What they have sent and still keep.
    std::size_t bytes = 0;
    /// Whether the rank is short of connections. Each frame then asks too, so that its link can be
    /// closed soon.
    bool crowded = false;
  };

  explicit ReplayBuffer(Shared& rank) : rank_(rank) {}
  ReplayBuffer(const ReplayBuffer&) = delete;
  ReplayBuffer& operator=(const ReplayBuffer&) = delete;
  ~ReplayBuffer() { rank_.bytes -= sent_bytes_; }

  [[nodiscard]] bool empty() const noexcept { return sent_.empty() && waiting_.empty(); }
  [[nodiscard]] std::size_t waiting_frames() const noexcept { return waiting_.size(); }

  /// Sends the frame, unless `link` is null or the window is full. `received` is the
  /// acknowledgement that goes with it. True if it was sent.
  bool send(SecureLink* link, std::uint64_t received, Bytes own, Bytes borrowed) {
    const bool now = link != nullptr && waiting_.empty() && has_room();
    now ? transmit(*link, received, own, borrowed) : waiting_.push_back(copy_frame(own, borrowed));
    return now;
  }

  /// Sends the waiting frames that the window has room for.
  void send_waiting(SecureLink& link, std::uint64_t received) {
    for (; !waiting_.empty() && has_room(); waiting_.pop_front()) {
      transmit(link, received, waiting_.front()->bytes(), {});
    }
  }

  /// Whether the peer can have delivered `count` frames.
  [[nodiscard]] bool may_acknowledge(std::uint64_t count) const noexcept {
    return count <= first_ + sent_.size() + waiting_.size();
  }
  /// Forgets the frames before number `count`. True if there were any.
  bool acknowledge(std::uint64_t count) {
    const bool any = first_ < count;
    for (; first_ < count; ++first_) {
      if (sent_.empty()) {
        waiting_.pop_front();  // It was sent on an earlier link.
        continue;
      }
      sent_bytes_ -= cost_of(sent_.front());
      rank_.bytes -= cost_of(sent_.front());
      sent_.pop_front();
    }
    return any;
  }

  /// Makes all frames wait again, for a new link.
  void rewind() {
    for (; !sent_.empty(); sent_.pop_back()) waiting_.push_front(sent_.back().unseal());
    rank_.bytes -= std::exchange(sent_bytes_, 0);
    unasked_bytes_ = 0;
    asked_until_ = 0;
  }

 private:
  [[nodiscard]] bool has_room() const noexcept {
    return sent_bytes_ < kWindow && (rank_.bytes < kRankLimit || asked_until_ <= first_);
  }

  static std::size_t cost_of(const SealedPacket& packet) noexcept {
    return packet.buffer->bytes().size() + 256;
  }

  void transmit(SecureLink& link, std::uint64_t received, Bytes own, Bytes borrowed) {
    const bool asks = unasked_bytes_ >= kAckStep || rank_.bytes > kRankBudget || rank_.crowded;
    if (asks) {
      unasked_bytes_ = 0;
      asked_until_ = first_ + sent_.size() + 1;
    }
    const PacketHeader header{asks ? PacketHeader::Kind::kFrameToAck : PacketHeader::Kind::kFrame,
                              first_ + sent_.size(), received};
    const std::size_t cost = cost_of(sent_.emplace_back(link.send(header, own, borrowed)));
    sent_bytes_ += cost;
    rank_.bytes += cost;
    unasked_bytes_ = std::min(unasked_bytes_ + cost, sent_bytes_);
  }

  /// The frames from number `first_` on: those that the present link was given, then the rest.
  std::uint64_t first_ = 0;
  std::deque<SealedPacket> sent_;
  std::list<SharedBuffer> waiting_;
  std::size_t sent_bytes_ = 0;
  Shared& rank_;
  /// The number after that of the last `kFrameToAck`.
  std::uint64_t asked_until_ = 0;
  /// The part of `sent_bytes_` since the last `kFrameToAck`.
  std::size_t unasked_bytes_ = 0;
};

}  // namespace farside
