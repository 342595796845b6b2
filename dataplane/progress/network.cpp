#include "progress/network.hpp"

#include <algorithm>

namespace farside {

Network::Network(Parts parts)
    : now_(parts.sessions.clock),
      connections_(parts.sessions.peers),
      sessions_(std::move(parts.sessions), *this),
      usual_route_(route_of(sessions_.transport().kind())),
      doorbell_(parts.doorbell),
      on_peer_failed_(std::move(parts.on_peer_failed)),
      loss_of_(std::move(parts.loss_of)),
      owner_(sessions_.event_fds()),
      context_{.on_change = [this](Peer& peer) { on_change(peer); }},
      peers_(connections_.size()) {
  owner_.remind_helper(now_());
}

Network::~Network() {
  // Closing one connection makes progress on the transport, which must then call no handler.
  halted_ = true;
  for (Peer* peer : connected_) peer->mute();
}

void Network::wait_for(Lock& held) {
  application_waiting_.fetch_add(1, std::memory_order_relaxed);
  held.lock();
  application_waiting_.fetch_sub(1, std::memory_order_relaxed);
}

Peer& Network::connect(int rank) {
  Peer& peer = *(peers_[rank] = std::make_unique<Peer>(rank, context_));
  connected_.push_back(&peer);
  if (const std::optional<Error> loss = loss_of_(rank)) {
    peer.lose(*loss);
    return peer;
  }
  peer.writer.connect(sessions_.connect(rank, peer));
  owner_.remind_helper(now_());
  return peer;
}

void Network::close_lost_peers() {
  const Lock held = lock();
  // By index, since closing one may make progress, and so connect others.
  for (std::size_t at = 0; !halted_ && at < connected_.size(); ++at) {
    Peer& peer = *connected_[at];
    const std::optional<Error> loss = peer.lost() ? std::nullopt : loss_of_(peer.rank);
    if (!loss) continue;
    sessions_.abandon(peer.rank);
    peer.lose(*loss);
    // The transport has links left to close.
    owner_.remind_helper(now_());
  }
}

void Network::resume_dials() {
  const Lock held = lock();
  if (halted_) return;
  sessions_.resume_dials();
  progress(false, now_());
  owner_.remind_helper(now_());
}

void Network::renew_lost_peers(std::span<const int> sorted_ranks) {
  for (Peer* former : std::vector(connected_)) {
    const int rank = former->rank;
    if (!former->lost() || !std::ranges::binary_search(sorted_ranks, rank)) continue;
    std::erase(connected_, former);
    former_peers_.push_back(std::move(peers_[rank]));
    connect(rank).queue.number_after(former->queue.submitted());
  }
}

Peer& Network::peer_of(int rank, SeqNo seq) {
  for (const std::unique_ptr<Peer>& former : former_peers_) {
    if (former->rank == rank && seq <= former->queue.submitted()) return *former;
  }
  return peer(rank);
}

void Network::on_incoming(int peer) noexcept {
  if (!halted_) this->peer(peer);
}

void Network::on_change(Peer& peer) {
  if (peer.failed()) [[unlikely]] {
    if (std::find(failed_.begin(), failed_.end(), &peer) == failed_.end()) failed_.push_back(&peer);
    return owner_.remind_helper(now_());
  }
  if (peer.must_transmit) keep_active(peer);
  if (!peer.held.empty() && !std::exchange(peer.holding, true)) [[unlikely]]
    holding_.push_back(&peer);
}

void Network::send_now(Peer& peer) {
  peer.writer.transmit();
  if (peer.has_work()) {
    keep_active(peer);
    owner_.remind_helper(now_());
  }
}

void Network::send_or_coalesce(Peer& peer) {
  // Each peer with an open frame holds a buffer.
  constexpr std::size_t kMaxCoalescingPeers = 64;
  const std::uint64_t now = now_();
  if (!coalescer_.coalescing() &&
      (coalescer_.is_first(peer.coalescer_round) || !coalescer_.begin_coalescing(now)) &&
      peer.writer.unsent_frames() == 0) {
    peer.queue.anticipate_flush();
    send_now(peer);
    return coalescer_.note_send(now, now_());
  }
  keep_active(peer);
  // Here only unsent frames have kept it back. `poll` looks at the coalescer alone, and would leave
  // it.
  peer.must_transmit |= !coalescer_.coalescing();
  has_coalesced_.store(true, std::memory_order_relaxed);
  owner_.remind_helper(now);
  const bool too_many = active_.size() > kMaxCoalescingPeers;
  if (peer.writer.open_bytes() >= Coalescer::kBatchBytes || too_many) {
    peer.writer.transmit();
    // A rank that only sends still makes progress, so the helper need not take its core.
    owner_.renew(now);
    progress(too_many || (coalescer_.due_at_poll(now, active_.size()) && active_.size() > 1), now);
  }
}

bool Network::advance_peers(bool send_all) {
  if (send_all) {
    coalescer_.reset();
    has_coalesced_.store(false, std::memory_order_relaxed);
  }
  bool worked = false;
  std::erase_if(active_, [&](Peer* peer) {
    peer->must_transmit |= send_all;
    worked |= peer->advance();
    peer->active = peer->has_work();
    return !peer->active;
  });
  return worked;
}

bool Network::resume_held_records() {
  // An attempt that fails has spun for a lock, which every poll cannot afford.
  constexpr std::uint64_t kPauseNs = 100'000;
  if (now_() < next_resumption_ns_) return false;
  bool worked = false;
  std::erase_if(holding_, [&](Peer* peer) {
    worked |= peer->resume_held();
    peer->holding = !peer->held.empty();
    return !peer->holding;
  });
  next_resumption_ns_ = now_() + kPauseNs;
  return worked;
}

void Network::close_failed_peers() {
  // By index, since closing one may make others fail.
  while (closed_count_ != failed_.size()) {
    Peer& peer = *failed_[closed_count_++];
    peer.close();
    if (!peer.lost()) on_peer_failed_(peer);
  }
}

bool Network::progress(bool send_all, std::uint64_t now) {
  // Sending comes first, since the transport's progress is a system call.
  bool worked = (send_all || !active_.empty()) && advance_peers(send_all);
  bool received = !holding_.empty() && resume_held_records();
  received |= sessions_.progress(now);
  if (closed_count_ != failed_.size()) [[unlikely]] {
    close_failed_peers();
    received = true;
  }
  if (received) advance_peers(false);
  worked |= received;
  if (worked) doorbell_.ring();
  return worked;
}

bool Network::poll(bool waiting) {
  const Lock held = lock();
  if (halted_) return false;
  const std::uint64_t now = now_();
  owner_.renew(now);
  if (waiting) coalescer_.note_wait();
  return progress(
      waiting || (coalescer_.coalescing() && coalescer_.due_at_poll(now, active_.size())), now);
}

bool Network::try_hand_over() {
  if (progress(true, now_()) || !sessions_.arm()) return false;
  owner_.give_to_helper(sessions_.next_tick_ns());
  // No event tells that a stripe's lock has been released.
  if (!holding_.empty()) owner_.remind_helper(now_());
  return true;
}

void Network::hand_over() {
  const Lock held = lock();
  if (halted_ || owner_.with_helper()) return;
  // If work is left, ringing the rank's own doorbell makes the sleep return at once.
  if (!try_hand_over()) {
    owner_.remind_helper(now_());
    doorbell_.ring();
  }
}

bool Network::serve() {
  const Lock held(mutex_);
  if (halted_) owner_.end();
  if (halted_ || owner_.held_by_application(now_())) return false;
  constexpr int kRoundsPerCall = 16;
  for (int round = 0; round < kRoundsPerCall; ++round) {
    if (try_hand_over()) return false;
    if (application_waiting_.load(std::memory_order_relaxed) != 0) {
      owner_.renew(now_());
      return false;
    }
  }
  return true;
}

void Network::halt() {
  const Lock held = lock();
  halted_ = true;
}

}  // namespace farside
