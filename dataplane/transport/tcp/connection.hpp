#pragma once

#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "transport/tcp/stream.hpp"
#include "transport/transport.hpp"

namespace farside::tcp {

/// Begins each frame on a stream.
struct FrameHeader {
  /// The last byte is the protocol's version.
  static constexpr std::uint64_t kMagic = 0x0245'4449'5352'4146;

  std::uint64_t magic = kMagic;
  /// Without this header.
  std::uint32_t head_bytes = 0;
  std::uint32_t body_bytes = 0;
};
static_assert(sizeof(FrameHeader) == kTransportHeaderBytes);

/// Frames over a `Stream`. Its owner waits for the stream, and calls `send_more` and
/// `receive_more`; to pause the peer, it leaves out the second. It holds about one frame that it
/// has received and the rest of one that it has begun to send.
class StreamConnection final : public Connection {
 public:
  StreamConnection(std::unique_ptr<Stream> stream, Receiver& receiver)
      : stream_(std::move(stream)), receiver_(receiver) {}

  bool try_send(std::span<std::byte> head, Bytes body) override;
  void send(std::span<std::byte> head, Bytes body, InFlight& counter) override;

  [[nodiscard]] bool has_unsent() const noexcept { return !unsent_.empty(); }
  [[nodiscard]] bool has_partial_frame() const noexcept { return begin_ != end_; }
  /// Both are true if any bytes have moved.
  bool send_more();
  bool receive_more();

 private:
  /// How much is read past the end of a large frame. It is moved to the start of the buffer later.
  static constexpr std::size_t kReadAhead = 4096;
  using Parts = std::array<iovec, 2>;
  struct Unsent {
    Parts parts;
    /// Null for `remainder_`.
    InFlight* counter;
  };

  static Parts frame_of(std::span<std::byte> head, Bytes body) noexcept;
  /// Takes what it has written off `parts`, and returns how much that is.
  std::size_t write(Parts& parts);
  /// Returns the size of the frame that is incomplete, or 0 if not even its header is here.
  std::size_t deliver_frames();
  std::size_t read(std::span<std::byte> to);
  bool receive_placed_body();
  void close(std::string_view reason);

  std::unique_ptr<Stream> stream_;
  Receiver& receiver_;
  bool closed_ = false;

  std::deque<Unsent> unsent_;
  /// What the stream has not taken of a frame given to `try_send`.
  std::vector<std::byte> remainder_;

  /// The bytes from `begin_` to `end_` have been received and not delivered.
  std::unique_ptr<std::byte[]> received_ =
      std::make_unique_for_overwrite<std::byte[]>(kMaxFrameHead + kMaxFrameBody + kReadAhead);
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t incomplete_frame_bytes_ = 0;
  /// From `place_body`: the body of the frame at `begin_`, and how much of it has come.
  std::span<std::byte> placed_;
  std::size_t placed_bytes_ = 0;
};

}  // namespace farside::tcp
