#pragma once

#include <deque>

#include "session/secure_link.hpp"

namespace farside {

/// A connection that ends with its one link, and so keeps no frames. It is always encrypted.
class SingleLinkConnection final : public Connection, SecureLink::Owner {
 public:
  SingleLinkConnection(std::unique_ptr<Link> link, std::unique_ptr<Handshake> handshake,
                       Connection::Receiver& receiver)
      : link_(std::move(link), std::move(handshake), {}, *this), receiver_(receiver) {}

  SecureLink& link() noexcept { return link_; }
  /// Whether this end has closed it in the handshake, for what it was sent.
  [[nodiscard]] bool refused() const noexcept { return refused_; }

  [[nodiscard]] State state() const noexcept override { return state_; }
  void send(Bytes own, Bytes borrowed) override {
    if (state_ == State::kUp) link_.send({}, own, borrowed);
    if (state_ == State::kConnecting) waiting_.push_back(copy_frame(own, borrowed));
  }
  [[nodiscard]] std::size_t unsent_frames() const noexcept override {
    return waiting_.size() + link_.link().unsent();
  }

 private:
  void on_established(SecureLink& /*link*/) noexcept override {
    state_ = State::kUp;
    for (const SharedBuffer& frame : std::exchange(waiting_, {})) link_.send({}, frame->bytes());
  }
  void on_packet(SecureLink& /*link*/, const PacketHeader& /*header*/,
                 Bytes frame) noexcept override {
    receiver_.on_frame(frame);
  }
  void on_closed(SecureLink& /*link*/, std::string_view reason, bool refused) noexcept override {
    refused_ = std::exchange(state_, State::kClosed) == State::kConnecting && refused;
    receiver_.on_closed(reason);
  }

  SecureLink link_;
  Connection::Receiver& receiver_;
  State state_ = State::kConnecting;
  bool refused_ = false;
  std::deque<SharedBuffer> waiting_;
};

}  // namespace farside
