#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "transport/tcp/stream.hpp"
#include "transport/transport.hpp"

namespace farside::tcp {

/// Begins each packet on a stream. With `check`, stray bytes and a damaged length show at once.
struct LengthPrefix {
  /// The last byte is the protocol's version.
  static constexpr std::uint32_t kMagic = 0x0552'4146;

  static LengthPrefix of(std::size_t count) noexcept {
    const auto bytes = static_cast<std::uint32_t>(count);
    return {bytes, bytes ^ kMagic};
  }

  std::uint32_t bytes;
  std::uint32_t check;
};
static_assert(sizeof(LengthPrefix) == WireBuffer::kHeaderBytes);

/// Packets over a `Stream`. Its owner waits for the stream, and calls `send_more` and
/// `receive_more`, which stand for a transport's `progress`. To pause the other end, it leaves out
/// the second.
class StreamLink : public Link {
 public:
  explicit StreamLink(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}

  void send(SharedBuffer packet) override;
  [[nodiscard]] std::size_t unsent() const noexcept final { return unsent_.size(); }
  [[nodiscard]] bool reaches_host() const final { return stream_->reaches_host(); }
  bool is_draining() final { return stream_->is_draining(); }

  /// Both are true if any bytes have moved, or the link has closed.
  bool send_more();
  bool receive_more();
  [[nodiscard]] bool has_partial_packet() const noexcept { return begin_ != end_; }
  /// Gives up the buffer for receiving, unless part of a packet is in it.
  void release_buffer() noexcept;

 private:
  /// Returns the size of the packet that is incomplete, or 0 if not even its prefix is here.
  std::size_t deliver_packets();

  std::unique_ptr<Stream> stream_;

  std::deque<SharedBuffer> unsent_;
  /// How much of the first has been written.
  std::size_t written_ = 0;

  /// Its bytes from `begin_` to `end_` have been received and not delivered.
  std::optional<WireBuffer> received_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t incomplete_bytes_ = 0;
};

}  // namespace farside::tcp
