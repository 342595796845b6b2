#include "session/secure_link.hpp"

#include "base/failure.hpp"

namespace farside {

SharedBuffer copy_frame(Bytes own, Bytes borrowed) {
  auto frame = std::make_shared<WireBuffer>(own.size() + borrowed.size());
  copy_bytes(frame->bytes().data(), own);
  copy_bytes(frame->bytes().data() + own.size(), borrowed);
  return frame;
}

SharedBuffer SealedPacket::unseal() const {
  const Bytes header = buffer->bytes().first(sizeof(PacketHeader));
  const Bytes rest = buffer->bytes().subspan(header.size());
  if (!key) return copy_frame(rest, {});
  auto frame = std::make_shared<WireBuffer>(rest.size() - Aead::kTagBytes);
  if (!key->open(counter, header, rest, frame->bytes().data())) {
    fail(ErrorCode::kSystem, "a frame has changed in this process's memory since it was sent");
  }
  return frame;
}

SecureLink::SecureLink(std::unique_ptr<Link> link, std::unique_ptr<Handshake> handshake,
                       const Protection& protection, Owner& owner)
    : link_(std::move(link)),
      handshake_(std::move(handshake)),
      protection_(protection),
      owner_(&owner) {
  link_->set_receiver(this);
}

SharedBuffer SecureLink::packet_of(std::string_view flight) {
  return copy_frame(std::as_bytes(std::span(flight)), {});
}

SealedPacket SecureLink::send(const PacketHeader& header, Bytes own, Bytes borrowed) {
  const std::size_t bytes = own.size() + borrowed.size();
  SealedPacket packet{
      std::make_shared<WireBuffer>(sizeof header + bytes + (sending_.key ? Aead::kTagBytes : 0)),
      sending_.key, sending_.counter};
  std::byte* const start = packet.buffer->bytes().data();
  std::byte* const frame = start + sizeof header;
  copy_bytes(start, bytes_of(header));
  if (packet.key) {
    packet.key->seal(packet.counter, {start, sizeof header}, own, borrowed, frame);
    count_packet(sending_, bytes);
  } else {
    copy_bytes(frame, own);
    copy_bytes(frame + own.size(), borrowed);
  }
  link_->send(packet.buffer);
  return packet;
}

void SecureLink::count_packet(Direction& direction, std::size_t bytes) const {
  ++direction.counter;
  if ((direction.bytes += bytes + 64) >= protection_.bytes_for_a_key) [[unlikely]]
    direction = {direction.key->updated()};
}

void SecureLink::on_packet(std::span<std::byte> packet) noexcept {
  try {
    established() ? open_packet(packet) : advance_handshake(packet);
  } catch (const std::exception& error) {
    mute();
    owner_->on_closed(*this, without_signature(error.what()), true);
  }
}

void SecureLink::on_closed(std::string_view reason, bool malformed) noexcept {
  owner_->on_closed(*this, reason, malformed);
}

void SecureLink::advance_handshake(Bytes flight) {
  const std::string answer = handshake_->advance(flight);
  if (!answer.empty()) link_->send(packet_of(answer));
  identity_ = handshake_->identity();
  if (!handshake_->done()) return owner_->on_answered(*this);
  if (protection_.encrypts) {
    sending_.key = crypto_library().aead(handshake_->sending_secret());
    receiving_.key = crypto_library().aead(handshake_->receiving_secret());
  }
  handshake_.reset();
  link_->trust();
  owner_->on_established(*this);
}

void SecureLink::open_packet(std::span<std::byte> packet) {
  const std::size_t overhead = sizeof(PacketHeader) + (receiving_.key ? Aead::kTagBytes : 0);
  if (packet.size() < overhead || packet.size() - overhead > kMaxFrameBytes) {
    fail(ErrorCode::kDenied, "a packet has an impossible size");
  }
  const std::span<std::byte> frame = packet.subspan(sizeof(PacketHeader), packet.size() - overhead);
  if (receiving_.key) {
    if (!receiving_.key->open(receiving_.counter, packet.first(sizeof(PacketHeader)),
                              packet.subspan(sizeof(PacketHeader)), frame.data())) {
      fail(ErrorCode::kDenied, "a packet was changed on its way");
    }
    count_packet(receiving_, frame.size());
  }
  owner_->on_packet(*this, load<PacketHeader>(packet.data()), frame);
}

}  // namespace farside
