#include "session/session.hpp"

#include <algorithm>
#include <cstring>

#include "base/failure.hpp"
#include "session/session_table.hpp"

namespace farside {
namespace {

using PacketKind = PacketHeader::Kind;

constexpr std::uint64_t kSecondNs = 1'000'000'000;
/// For a dial that has not reached the peer's host. The kernel's own retries soon grow rare.
constexpr std::uint64_t kConnectTimeoutNs = kSecondNs;
constexpr std::uint64_t kHandshakeTimeoutNs = kSecondNs;
/// While other sessions wait to dial.
constexpr std::uint64_t kLongestTurnNs = 8 * kSecondNs;

}  // namespace

Session::Session(SessionTable& table, int peer, Connection::Receiver& receiver)
    : table_(table),
      peer_(peer),
      leads_(table.rank() < peer),
      choice_(table.transport(), nullptr),
      receiver_(receiver),
      frames_(table.retained()),
      handshake_timeout_ns_(kHandshakeTimeoutNs) {
  choose_transport();
}

bool Session::choose_transport() {
  if (has_chosen_ || !table_.has_address(peer_)) return has_chosen_;
  const TransportKind in_use = choice_.current().kind();
  choice_ = table_.choice_for(peer_);
  if (generation_ != 0) choice_.settle_on(in_use);
  return has_chosen_ = true;
}

Session::~Session() {
  if (link_) send_control(*link_, PacketKind::kGoodbye);
  set_state(State::kClosed);
  table_.forget(*this);
  link_.reset();
  dial_.reset();
  if (rdma_) rdma_->cancel();
}

Rdma* Session::rdma() {
  if (!rdma_) rdma_ = choice_.current().rdma(peer_);
  return rdma_.get();
}

void Session::send(Bytes own, Bytes borrowed) {
  if (state_ == State::kClosed) return;
  if (frames_.send(link_.get(), received_, own, borrowed)) {
    told_ = received_;
  } else if (state_ == State::kIdle || (state_ == State::kConnecting && silent_since_ == 0)) {
    set_state(State::kConnecting);
    dial();
  }
  want_ticks();
}

void Session::send_control(SecureLink& link, PacketKind kind, std::uint64_t number) {
  // A peer that does not read gets no more of these.
  constexpr std::size_t kMaxUnsent = 1024;
  if (link.link().unsent() >= kMaxUnsent) return;
  link.send({kind, number, received_});
  if (&link == link_.get()) told_ = received_;
}

void Session::greet(SecureLink& link, PacketKind kind) {
  send_control(link, kind, generation_ | (resting_ ? PacketHeader::kAfterRest : 0));
}

void Session::count_reconnection(const PacketHeader& first) {
  if (std::exchange(replaces_lost_link_, false) && !first.is_after_rest()) table_.on_reconnected();
}

void Session::want_ticks() {
  if (!std::exchange(ticking_, true)) [[unlikely]]
    table_.add_ticking(*this);
}

void Session::set_state(State state) noexcept {
  if (std::exchange(state_, state) != state) table_.on_state(*this);
}

void Session::on_packet(SecureLink& link, const PacketHeader& header, Bytes frame) noexcept {
  if (&link == dial_.get()) [[unlikely]] {
    if (header.kind == PacketKind::kAccept && header.generation() > generation_) {
      return adopt(std::move(dial_), header);
    }
    return on_closed(link, "it has chosen another link", false);
  }
  const bool is_frame = header.kind == PacketKind::kFrame || header.kind == PacketKind::kFrameToAck;
  if (!frames_.may_acknowledge(header.acknowledged) || (is_frame && header.number > received_))
      [[unlikely]] {
    return on_closed(link, "its frames are out of order", true);
  }
  if (header.kind == PacketKind::kGoodbye) [[unlikely]] {
    choice_.current().abandon(peer_);
    return close("it has closed the connection");
  }
  if (header.kind == PacketKind::kRest) [[unlikely]] {
    if (frames_.acknowledge(header.acknowledged)) barren_links_ = 0;
    return go_without_link();
  }
  // The frame comes first, since somebody may be waiting for what it causes to be sent.
  if (is_frame) receive_frame(header, frame);
  // What it has sent to another peer may have taken this link's place.
  if (&link != link_.get()) [[unlikely]]
    return;
  const bool confirms = std::exchange(unconfirmed_, false);
  if (confirms) [[unlikely]] {
    count_reconnection(header);
    resting_ = false;
  }
  if (frames_.acknowledge(header.acknowledged)) {
    barren_links_ = 0;
    carried_ = true;
    last_use_ = table_.count_use();
  } else if (!confirms) {
    return;
  }
  if (silent_since_ != 0) note_alive();
  ack_timeout_ns_ = kAckTimeoutNs;
  frames_.send_waiting(link, received_);
}

void Session::receive_frame(const PacketHeader& header, Bytes frame) {
  const bool is_new = header.number == received_;
  // For a repeated one the acknowledgement has been lost.
  is_new ? ++received_ : told_ = 0;
  carried_ = true;
  last_use_ = table_.count_use();
  if (header.kind == PacketKind::kFrameToAck) send_control(*link_, PacketKind::kAck);
  want_ticks();
  if (is_new) receiver_.on_frame(frame);
}

void Session::on_established(SecureLink& link) noexcept {
  if (choice_.probing()) {
    choice_.note_answered_probe();
    host_answers_ = true;
    table_.retire(std::move(dial_));
    return dial();
  }
  leads_ ? adopt(std::move(dial_), {}) : greet(link, PacketKind::kOffer);
}

void Session::on_incoming(std::unique_ptr<SecureLink> link, const PacketHeader& header) noexcept {
  const bool takes = leads_
                         ? header.kind == PacketKind::kOffer &&
                               (state_ != State::kUp || header.generation() == generation_)
                         : header.kind == PacketKind::kAccept && header.generation() > generation_;
  if (!takes || state_ == State::kClosed) return table_.retire(std::move(link));
  link->set_owner(*this);
  if (!choose_transport()) choice_ = {table_.transport_of(link->link().kind()), nullptr};
  adopt(std::move(link), header);
}

void Session::adopt(std::unique_ptr<SecureLink> link, const PacketHeader& first) noexcept {
  const bool leaves_fabric =
      link->link().kind() != choice_.preferred().kind() && !choice_.fell_back();
  table_.retire(std::exchange(link_, std::move(link)));
  if (leaves_fabric && !fall_back()) return;
  carried_ = false;
  linked_at_ = table_.now();
  table_.on_linked(*this, link_->link().kind());
  // A link that the peer never took is no loss of its own.
  if (!unconfirmed_) replaces_lost_link_ = generation_ != 0 && !resting_;
  if (first.kind != PacketKind::kFrame) count_reconnection(first);
  generation_ = leads_ ? generation_ + 1 : first.generation();
  unconfirmed_ = leads_;
  if ((frames_.may_acknowledge(first.acknowledged) && frames_.acknowledge(first.acknowledged)) ||
      frames_.empty()) {
    barren_links_ = 0;
  } else if (barren_links_++ == 0) {
    barren_since_ = table_.now();
    barren_ns_ = 0;
  } else if (barren_links_ > 3 && barren_ns_ > table_.give_up_ns()) {
    return give_up();
  }
  note_alive();
  try {
    greet(*link_, leads_ ? PacketKind::kAccept : PacketKind::kAck);
    // The leader's `kAccept` may yet be lost.
    resting_ &= leads_;
    frames_.rewind();
    frames_.send_waiting(*link_, received_);
  } catch (const std::exception& error) {
    close(without_signature(error.what()));
  }
  want_ticks();
}

void Session::rest() noexcept {
  send_control(*link_, PacketKind::kRest);
  go_without_link();
}

void Session::go_without_link() noexcept {
  table_.retire(std::move(link_));
  resting_ = has_rested_ = true;
  unconfirmed_ = false;
  if (frames_.empty()) {
    table_.retire(std::move(dial_));
    step_ = Step::kNone;
    silent_since_ = dialled_at_ = 0;
    return set_state(State::kIdle);
  }
  set_state(State::kConnecting);
  if (!dial_ && step_ == Step::kNone) await_turn();
}

void Session::note_alive() {
  table_.retire(std::move(dial_));
  step_ = Step::kNone;
  retrying_ = false;
  silent_since_ = dialled_at_ = unreached_ns_ = 0;
  host_answers_ = true;
  handshake_timeout_ns_ = kHandshakeTimeoutNs;
  choice_.settle_on(link_->link().kind());
  set_state(State::kUp);
}

void Session::on_closed(SecureLink& link, std::string_view reason, bool /*refused*/) noexcept {
  problem_ = reason;
  const bool was_dial = &link == dial_.get();
  table_.retire(std::move(was_dial ? dial_ : link_));
  // What RDMA had under way cannot be repeated.
  if (rdma_ && rdma_->failed()) return close(problem_);
  // A peer that leaves says no goodbye where it has no link, and its `kRest` may have been lost.
  if (was_dial && (has_rested_ || table_.may_reach_limit()) && table_.expects_departures() &&
      reason.find(std::strerror(ECONNREFUSED)) != std::string_view::npos) {
    return close(problem_);
  }
  if (was_dial) {
    host_answers_ = false;
    return note_failed_dial();  // The next tick dials again.
  }
  set_state(State::kReconnecting);
  if (!dial_) dial();
}

void Session::dial() noexcept {
  if (step_ != Step::kNone) return;
  const bool may = table_.may_dial(*this);
  // It may have made room by closing this session's own link, which then needs no other.
  if (state_ != State::kIdle) may ? start_dial() : await_turn();
}

void Session::await_turn() noexcept {
  step_ = Step::kAwaitsTurn;
  problem_ = "this rank has its limit of connections, or of dials";
  if (silent_since_ == 0) silent_since_ = table_.now();
  want_ticks();
  if (!std::exchange(queued_, true)) table_.wait_for_turn(*this);
}

void Session::take_turn() noexcept {
  queued_ = false;
  if (needs_turn()) start_dial();
}

bool Session::resume_dial() noexcept {
  if (step_ == Step::kAwaitsAddress && choose_transport()) start_dial();
  return step_ != Step::kAwaitsAddress;
}

void Session::start_dial() noexcept {
  table_.retire(std::move(dial_));
  if (step_ != Step::kNone) problem_.clear();
  step_ = Step::kNone;
  dialled_at_ = table_.now();
  if (silent_since_ == 0) silent_since_ = dialled_at_;
  want_ticks();
  table_.note_dial(*this);
  if (!choose_transport()) {
    step_ = Step::kAwaitsAddress;
    problem_ = "its address has yet to come from the control service or the other hosts";
    return table_.ask_for_address(*this);
  }
  try {
    dial_ = table_.dial(choice_.to_dial(), peer_, *this);
  } catch (const std::exception& error) {
    problem_ = without_signature(error.what());
  }
}

bool Session::tick(std::uint64_t now) noexcept {
  if (link_ && told_ != received_) send_control(*link_, PacketKind::kAck);
  if (state_ == State::kClosed || state_ == State::kIdle) return ticking_ = false;
  barren_ns_ += kTickNs;
  const bool expects_ack = !frames_.empty() || unconfirmed_;
  if (link_ && (!expects_ack || link_->link().is_draining())) {
    note_alive();
    return ticking_ = expects_ack || told_ != received_;
  }
  if (silent_since_ == 0) silent_since_ = now;
  if (state_ == State::kUp) {
    if (now - silent_since_ + kTickNs < ack_timeout_ns_) return true;
    ack_timeout_ns_ *= 2;
    problem_ = "it does not answer";
    set_state(State::kReconnecting);
  }
  if (step_ == Step::kNone) keep_dialling(now);
  if (step_ == Step::kAwaitsAddress && (unreached_ns_ += kTickNs) > table_.give_up_ns()) give_up();
  return true;
}

void Session::keep_dialling(std::uint64_t now) {
  const bool dial_reaches = dial_ && dial_->link().reaches_host();
  if (choice_.to_dial().kind() == TransportKind::kTcp) {
    host_answers_ = dial_reaches || (link_ && link_->link().kind() == TransportKind::kTcp &&
                                     link_->link().reaches_host());
  }
  // An adapter fails a link whose other end does not acknowledge.
  host_answers_ |= link_ && link_->link().kind() == TransportKind::kUcx;
  // A rank that is only stopped is waited for without end.
  unreached_ns_ = host_answers_ ? 0 : unreached_ns_ + kTickNs;
  if (unreached_ns_ > table_.give_up_ns()) return give_up();
  const std::uint64_t waited = now - std::min(now, dialled_at_);
  if (dial_) {
    const std::uint64_t patience = choice_.on_last_chance() ? TransportChoice::kLastChanceNs
                                   : dial_reaches           ? handshake_timeout_ns_
                                                            : kConnectTimeoutNs;
    if (waited < (table_.has_waiting() ? std::min(patience, kLongestTurnNs) : patience)) return;
    if (dial_reaches) handshake_timeout_ns_ *= 2;
    problem_ = dial_reaches ? "it does not answer" : "its host does not answer";
    table_.retire(std::move(dial_));
    note_failed_dial();
    if (state_ == State::kClosed) return;
  }
  if (now - silent_since_ < kSecondNs || waited >= kSecondNs / 2) dial();
}

void Session::give_up() {
  close(concat("no connection to ", transport().route_to(peer_), " for ",
               table_.give_up_ns() / kSecondNs, " s: ", problem()));
}

void Session::note_failed_dial() {
  retrying_ = true;
  if (choice_.note_failed_dial()) fall_back();
}

bool Session::fall_back() {
  choice_.preferred().abandon(peer_);
  // What RDMA had under way cannot be repeated.
  if (!table_.on_fabric_failed(peer_, rdma_ == nullptr)) {
    close("it answers over TCP, but not over RDMA");
    return false;
  }
  if (link_ && link_->link().kind() != TransportKind::kTcp) table_.retire(std::move(link_));
  choice_.settle_on(TransportKind::kTcp);
  table_.on_state(*this);
  return true;
}

void Session::close(std::string_view reason) noexcept {
  table_.retire(std::move(link_));
  table_.retire(std::move(dial_));
  step_ = Step::kNone;
  set_state(State::kClosed);
  receiver_.on_closed(reason);
}

}  // namespace farside
