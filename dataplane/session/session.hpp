#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "session/replay_buffer.hpp"
#include "session/transport_choice.hpp"

namespace farside {

class SessionTable;

/// The connection between two ranks. It outlives its links: frames are numbered and kept until they
/// are acknowledged, a new link carries the unacknowledged ones again, and the receiver drops those
/// that it has had.
///
/// Either rank may dial, and both may at once, so the lower one, the leader, chooses among links.
/// It takes one that it has dialled at once. The follower begins one of its own with `kOffer`,
/// which the leader refuses if it is `kUp` on a link that the follower did not know of. The leader
/// numbers the links that it takes, and begins each with `kAccept`. The follower takes the highest.
/// tests/models/resumption.pml checks this.
///
/// Either rank may also close the link with `kRest`. Whichever has frames to send dials again.
class Session final : public Connection, SecureLink::Owner {
 public:
  /// How often `tick` is called while it asks for that.
  static constexpr std::uint64_t kTickNs = 100'000'000;
  /// How long frames may stay unacknowledged before another link is dialled. The old link is kept
  /// meanwhile, since the peer may only be stopped.
  static constexpr std::uint64_t kAckTimeoutNs = 500'000'000;

  Session(SessionTable& table, int peer, Connection::Receiver& receiver);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override;

  [[nodiscard]] State state() const noexcept override { return state_; }
  void send(Bytes own, Bytes borrowed) override;
  [[nodiscard]] std::size_t unsent_frames() const noexcept override {
    return frames_.waiting_frames() + (link_ ? link_->link().unsent() : 0);
  }
  Rdma* rdma() override;

  /// A link that the peer has dialled, and its first packet.
  void on_incoming(std::unique_ptr<SecureLink> link, const PacketHeader& header) noexcept;
  /// Acknowledges, and notices silence. False if it needs no more ticks for now.
  bool tick(std::uint64_t now) noexcept;

  // For `ConnectionLimit`.

  [[nodiscard]] bool is_dialling() const noexcept { return dial_ || step_ == Step::kAwaitsAddress; }
  /// Whether an attempt has failed since it last had a link that worked.
  [[nodiscard]] bool is_retrying() const noexcept { return retrying_; }
  /// Only links over TCP are limited.
  [[nodiscard]] bool has_socket() const noexcept {
    return link_ && link_->link().kind() == TransportKind::kTcp;
  }
  /// Whether its link has been of use, and has nothing under way from this end.
  [[nodiscard]] bool is_settled() const noexcept {
    return carried_ && frames_.empty() && !unconfirmed_;
  }
  [[nodiscard]] std::uint64_t linked_at() const noexcept { return linked_at_; }
  [[nodiscard]] std::uint64_t last_use() const noexcept { return last_use_; }
  [[nodiscard]] bool needs_turn() const noexcept { return step_ == Step::kAwaitsTurn; }
  void take_turn() noexcept;
  /// Closes its link.
  void rest() noexcept;

  /// Dials if it has waited for the peer's address, and that has come. False while it still waits.
  bool resume_dial() noexcept;

  [[nodiscard]] int peer() const noexcept { return peer_; }
  [[nodiscard]] const Transport& transport() const noexcept { return choice_.current(); }
  /// Since when it has needed a link that works; 0 if it does not.
  [[nodiscard]] std::uint64_t stalled_since() const noexcept {
    if (state_ == State::kClosed || state_ == State::kIdle) return 0;
    return is_barren() ? barren_since_ : state_ == State::kUp ? 0 : silent_since_;
  }
  /// What became of its last attempt.
  [[nodiscard]] std::string_view problem() const noexcept {
    return is_barren()
               ? "it answers each new connection, but data does not get through; check the MTU"
               : std::string_view(problem_);
  }

 private:
  /// What comes before its next dial.
  enum class Step : std::uint8_t { kNone, kAwaitsTurn, kAwaitsAddress };

  void on_established(SecureLink& link) noexcept override;
  void on_packet(SecureLink& link, const PacketHeader& header, Bytes frame) noexcept override;
  void on_closed(SecureLink& link, std::string_view reason, bool refused) noexcept override;

  void receive_frame(const PacketHeader& header, Bytes frame);
  void send_control(SecureLink& link, PacketHeader::Kind kind, std::uint64_t number = 0);
  /// This end's first packet on `link`.
  void greet(SecureLink& link, PacketHeader::Kind kind);
  /// `first` is the link's first packet, or has zeros if the leader has dialled it.
  void adopt(std::unique_ptr<SecureLink> link, const PacketHeader& first) noexcept;
  void dial() noexcept;
  void await_turn() noexcept;
  void start_dial() noexcept;
  /// False while the peer's address, which tells its transports, is not known.
  bool choose_transport();
  /// After a `kRest`, in either direction.
  void go_without_link() noexcept;
  [[nodiscard]] bool is_barren() const noexcept { return barren_links_ >= 2; }
  void count_reconnection(const PacketHeader& first);
  void give_up();
  void note_failed_dial();
  /// False if the session cannot go on over TCP, and has closed.
  bool fall_back();
  void keep_dialling(std::uint64_t now);
  void note_alive();
  void close(std::string_view reason) noexcept;
  void set_state(State state) noexcept;
  void want_ticks();

  SessionTable& table_;
  const int peer_;
  const bool leads_;
  TransportChoice choice_;
  bool has_chosen_ = false;
  Connection::Receiver& receiver_;
  State state_ = State::kConnecting;
  std::shared_ptr<Rdma> rdma_;

  /// The link that frames use, and the number of the last such link, from 1.
  std::unique_ptr<SecureLink> link_;
  std::uint64_t generation_ = 0;
  /// Whether the leader has yet to hear that its `kAccept` has arrived.
  bool unconfirmed_ = false;
  /// This end's attempt at another.
  std::unique_ptr<SecureLink> dial_;
  Step step_ = Step::kNone;
  /// Whether it is in the limit's queue, which it leaves only at the front.
  bool queued_ = false;
  bool retrying_ = false;
  /// Whether the last link was closed on purpose, and whether any was.
  bool resting_ = false;
  bool has_rested_ = false;
  /// Whether this link counts as a reconnection, unless the peer's first packet `is_after_rest`.
  bool replaces_lost_link_ = false;
  /// Whether a frame has got through on this link.
  bool carried_ = false;
  std::uint64_t linked_at_ = 0;
  std::uint64_t last_use_ = 0;

  ReplayBuffer frames_;
  /// How many of the peer's frames have been delivered, and how many it has been told of.
  std::uint64_t received_ = 0;
  std::uint64_t told_ = 0;

  bool ticking_ = false;
  /// These times are 0 while no frame is overdue and there is a link.
  std::uint64_t silent_since_ = 0;
  std::uint64_t dialled_at_ = 0;
  /// For how long the peer's host has not answered. It counts ticks, since the job may be
  /// suspended.
  std::uint64_t unreached_ns_ = 0;
  /// What TCP has last shown of that. UCX tells only when it fails.
  bool host_answers_ = true;
  /// The links that have been made since a frame was last acknowledged, while one was waiting for
  /// that; when the first was; and the ticks' time since.
  int barren_links_ = 0;
  std::uint64_t barren_since_ = 0;
  std::uint64_t barren_ns_ = 0;
  /// Both double each time that they run out, so that a slow network or host gets through.
  std::uint64_t ack_timeout_ns_ = kAckTimeoutNs;
  std::uint64_t handshake_timeout_ns_;
  std::string problem_;
};

}  // namespace farside
