#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "crypto/crypto.hpp"
#include "session/connection.hpp"
#include "transport/transport.hpp"

namespace farside {

/// Begins each packet after the handshake. It travels in the clear, and the tag covers it.
struct PacketHeader {
  enum class Kind : std::uint64_t {
    kFrame,       ///< `number` counts the session's frames in this direction, from 0.
    kFrameToAck,  ///< The same, and the sender wants a `kAck` at once.
    kAck,         ///< Only `acknowledged`.
    kOffer,       ///< See `Session`. It has the `generation()` of the follower's last link.
    kAccept,      ///< See `Session`. It has the `generation()` of this link.
    kGoodbye,     ///< The sender closes the session on purpose.
    kRest,        ///< The sender closes this link, and the session goes on.
  };

  /// In the `number` of each end's first packet on a link, if it closed the last one on purpose.
  /// Its `kRest` is lost where that link was busy.
  static constexpr std::uint64_t kAfterRest = 1ULL << 63;

  [[nodiscard]] std::uint64_t generation() const noexcept { return number & ~kAfterRest; }
  [[nodiscard]] bool is_after_rest() const noexcept { return (number & kAfterRest) != 0; }

  Kind kind = Kind::kFrame;
  std::uint64_t number = 0;
  /// How many of the receiver's frames the sender has delivered.
  std::uint64_t acknowledged = 0;
};
static_assert(sizeof(PacketHeader) + kMaxFrameBytes + Aead::kTagBytes <= WireBuffer::kMaxBytes);

/// A copy of a frame that cannot be sent yet.
SharedBuffer copy_frame(Bytes own, Bytes borrowed);

/// A packet as it was sent. Keeping this in place of its frame saves the sender a copy.
struct SealedPacket {
  SharedBuffer buffer;
  /// Null without encryption.
  std::shared_ptr<Aead> key;
  std::uint64_t counter = 0;

  [[nodiscard]] SharedBuffer unseal() const;
};

struct Protection {
  /// Without it only the handshake is protected.
  bool encrypts = true;
  /// Each direction takes its next key after this many bytes, with 64 for each packet. RFC 7253
  /// allows 2^52 for OCB, and RFC 8446 2^38.5 for GCM.
  std::uint64_t bytes_for_a_key = std::uint64_t{1} << 36;
};

/// A `Link` that begins with a handshake, and then seals each packet. The nonce is the packet's
/// place in its direction, so one that is altered, repeated, reflected or left out closes the link.
class SecureLink final : Link::Receiver {
 public:
  /// As for `Link::Receiver`.
  class Owner {
   public:
    /// A server has answered a first flight that had the right key.
    virtual void on_answered(SecureLink& /*link*/) noexcept {}
    /// The other end has proved itself, and `send` may be called.
    virtual void on_established(SecureLink& link) noexcept = 0;
    virtual void on_packet(SecureLink& link, const PacketHeader& header, Bytes frame) noexcept = 0;
    /// `refused` says that this end has closed it, for what it was sent.
    virtual void on_closed(SecureLink& link, std::string_view reason, bool refused) noexcept = 0;

   protected:
    ~Owner() = default;
  };

  SecureLink(std::unique_ptr<Link> link, std::unique_ptr<Handshake> handshake,
             const Protection& protection, Owner& owner);
  SecureLink(const SecureLink&) = delete;
  SecureLink& operator=(const SecureLink&) = delete;

  /// For a client: sends the first flight.
  void start() { link_->send(packet_of(handshake_->advance({}))); }

  void set_owner(Owner& owner) noexcept { owner_ = &owner; }
  /// The owner gets no further call.
  void mute() noexcept { link_->set_receiver(nullptr); }

  [[nodiscard]] bool established() const noexcept { return handshake_ == nullptr; }
  /// Empty until a server has answered. See `Handshake::identity`.
  [[nodiscard]] const std::string& identity() const noexcept { return identity_; }
  [[nodiscard]] Link& link() const noexcept { return *link_; }

  /// `own` and `borrowed` are as for `Connection::send`.
  SealedPacket send(const PacketHeader& header, Bytes own = {}, Bytes borrowed = {});

 private:
  struct Direction {
    std::shared_ptr<Aead> key;
    std::uint64_t counter = 0;
    std::uint64_t bytes = 0;
  };

  static SharedBuffer packet_of(std::string_view flight);
  void on_packet(std::span<std::byte> packet) noexcept override;
  void on_closed(std::string_view reason, bool malformed) noexcept override;
  void advance_handshake(Bytes flight);
  void open_packet(std::span<std::byte> packet);
  void count_packet(Direction& direction, std::size_t bytes) const;

  std::unique_ptr<Link> link_;
  /// Null once it is done.
  std::unique_ptr<Handshake> handshake_;
  Protection protection_;
  Owner* owner_;
  std::string identity_;
  Direction sending_;
  Direction receiving_;
};

}  // namespace farside
