#include "messaging/network.hpp"

#include <random>

#include "base/clock.hpp"
#include "messaging/engine.hpp"

namespace farside {
namespace {

using namespace std::chrono_literals;

/// A lost connection nearly always means a dead peer, whose own agent knows the cause. This is how
/// long that agent has to say so.
constexpr auto kWitnessTime = 5s;

std::uint64_t agree_on_job_key(Session& session) {
  std::random_device random;
  const std::uint64_t proposal = std::uniform_int_distribution<std::uint64_t>()(random);
  const host::Gathered key = session.exchange_alone(
      {.root = 0, .contribution = {reinterpret_cast<const char*>(&proposal), sizeof proposal}});
  return load<std::uint64_t>(key[0].data());
}

}  // namespace

Network::Network(Session& session, const OpenWire& open_wire, const std::string& local_address,
                 int rank, Doorbell& doorbell)
    : session_(session),
      doorbell_(doorbell),
      rank_(rank),
      wire_(open_wire(*this, local_address)),
      job_key_(agree_on_job_key(session)),
      addresses_(session.exchange_alone({.contribution = wire_->address()})),
      lease_(wire_->event_fd()),
      lost_(addresses_.size()),
      peers_(addresses_.size()) {
  route(RecordKind::kAnswer,
        [](Peer& source, const Record& record) { source.pipeline.on_answer(record.data); });
  route(RecordKind::kFlush,
        [](Peer& source, const Record& /*record*/) { source.link.add(RecordKind::kAnswer, {}); });
  lease_.remind_helper(monotonic_ns());
}

void Network::wait_for(Lock& held) {
  application_waiting_.fetch_add(1, std::memory_order_relaxed);
  held.lock();
  application_waiting_.fetch_sub(1, std::memory_order_relaxed);
}

Peer& Network::connect(int rank) {
  peers_[rank] = std::make_unique<Peer>(rank, wire_->connect(rank, addresses_[rank]), pool_,
                                        FrameHeader{.job_key = job_key_, .source = rank_});
  lease_.remind_helper(monotonic_ns());
  return *connected_.emplace_back(peers_[rank].get());
}

void Network::send_now(Peer& peer) {
  peer.link.transmit();
  if (peer.link.wire_busy() || peer.pipeline.needs_progress()) {
    keep_active(peer);
    lease_.remind_helper(monotonic_ns());
  }
}

void Network::send_or_gather(Peer& peer) {
  // Each peer with an open frame holds a buffer.
  constexpr std::size_t kMaxGatheringPeers = 64;
  const std::uint64_t now = monotonic_ns();
  if (!coalescer_.gathering() && !coalescer_.begin_gathering(now) && !peer.link.wire_busy()) {
    send_now(peer);
    return coalescer_.note_send(now, monotonic_ns());
  }
  keep_active(peer);
  // It waits for the wire alone, and no poll would find it due.
  peer.urgent |= !coalescer_.gathering();
  gathered_.store(true, std::memory_order_relaxed);
  lease_.remind_helper(now);
  const bool too_many = active_.size() > kMaxGatheringPeers;
  if (peer.link.open_bytes() >= Coalescer::kBatchBytes || too_many) {
    peer.link.transmit();
    // A rank that only sends still looks after the wire, so the helper need not take its core.
    lease_.renew(now);
    progress(too_many || (coalescer_.due_at_poll(now, active_.size()) && active_.size() > 1));
  }
}

bool Network::advance_peers(bool send_all) {
  if (send_all) {
    coalescer_.reset();
    gathered_.store(false, std::memory_order_relaxed);
  }
  bool worked = false;
  std::erase_if(active_, [&](Peer* peer) {
    worked |= peer->link.reap();
    const std::size_t open_before = peer->link.open_bytes();
    worked |= peer->pipeline.advance();
    peer->urgent |= send_all || peer->link.open_bytes() != open_before;
    // Behind a busy wire the frame would only wait elsewhere, and here it can still grow.
    if (peer->urgent && !peer->link.wire_busy()) {
      peer->link.transmit();
      peer->urgent = false;
    }
    peer->active =
        peer->link.open_bytes() != 0 || peer->link.wire_busy() || peer->pipeline.needs_progress();
    return !peer->active;
  });
  return worked;
}

bool Network::progress(bool send_all) {
  // Sending comes first, since the wire's progress is a system call.
  bool worked = (send_all || !active_.empty()) && advance_peers(send_all);
  if (!holding_.empty() && resume_held_records()) [[unlikely]] {
    worked = true;
    advance_peers(false);
  }
  if (wire_->progress()) {
    worked = true;
    advance_peers(false);
  }
  if (worked) doorbell_.ring();
  return worked;
}

bool Network::poll(bool waiting) {
  const Lock held = lock();
  if (halted_) return false;
  const std::uint64_t now = monotonic_ns();
  lease_.renew(now);
  return progress(waiting ||
                  (coalescer_.gathering() && coalescer_.due_at_poll(now, active_.size())));
}

bool Network::try_to_rest() {
  if (progress(true) || !wire_->arm()) return false;
  lease_.give_to_helper();
  // No event tells that a stripe's lock has been released.
  if (!holding_.empty()) lease_.remind_helper(monotonic_ns());
  return true;
}

void Network::hand_over() {
  const Lock held = lock();
  if (halted_ || lease_.with_helper()) return;
  // With work left the application should not sleep, and a ring keeps it awake.
  if (!try_to_rest()) {
    lease_.remind_helper(monotonic_ns());
    doorbell_.ring();
  }
}

bool Network::serve() {
  const Lock held(mutex_);
  const std::uint64_t now = monotonic_ns();
  if (halted_) lease_.end();
  if (halted_ || lease_.held_by_application(now)) return false;
  constexpr int kRoundsPerCall = 16;
  for (int round = 0; round < kRoundsPerCall; ++round) {
    if (try_to_rest()) return false;
    if (application_waiting_.load(std::memory_order_relaxed) != 0) {
      lease_.renew(monotonic_ns());
      return false;
    }
  }
  return true;
}

void Network::expect_departures() {
  const Lock held = lock();
  departures_expected_ = true;
}

void Network::halt() {
  const Lock held = lock();
  halted_ = true;
}

template <class Work>
void Network::serve_peer(int rank, const Work& work) noexcept {
  try {
    Peer& source = peer(rank);
    const std::size_t open_before = source.link.open_bytes();
    const std::uint64_t frames_before = source.link.frames_started();
    work(source);
    if (source.link.open_bytes() != open_before || source.link.frames_started() != frames_before) {
      source.urgent = true;
      keep_active(source);
    }
  } catch (const std::exception& error) {
    session_.fail_later(concat("cannot serve rank ", rank, ": ", without_signature(error.what())),
                        0s);
  }
}

inline Served Network::dispatch(Peer& source, const Record& record) {
  return handlers_[static_cast<std::size_t>(record.kind)](source, record);
}

bool Network::resume_held_records() {
  // An attempt that fails has spun for the lock, which every poll cannot afford.
  constexpr std::uint64_t kPauseNs = 100'000;
  if (monotonic_ns() < next_resumption_ns_) return false;
  bool worked = false;
  std::erase_if(holding_, [&](Peer* peer) {
    serve_peer(peer->rank, [&](Peer& source) {
      worked |= source.held.resume([&](const Record& record) { return dispatch(source, record); });
    });
    return peer->held.empty();
  });
  next_resumption_ns_ = monotonic_ns() + kPauseNs;
  return worked;
}

void Network::on_frame(Bytes head, Bytes body) noexcept {
  if (halted_ || head.size() < sizeof(FrameHeader)) return;
  const auto header = load<FrameHeader>(head.data());
  if (header.job_key != job_key_ || static_cast<std::size_t>(header.source) >= peers_.size())
    return;
  serve_peer(header.source, [&](Peer& source) {
    const auto serve_or_hold = [&](const Record& record) {
      if (!source.held.empty() && HeldRecords::keeps_order(record.kind)) [[unlikely]] {
        source.held.push(record);
      } else if (dispatch(source, record) == Served::kBlocked) [[unlikely]] {
        source.held.push(record);
        holding_.push_back(&source);
      }
    };
    source.incoming.accept(header.sequence, head.subspan(sizeof header), body,
                           [&](Bytes next_head, Bytes next_body) {
                             for_each_record(next_head, next_body, serve_or_hold);
                           });
  });
}

void Network::on_lost(int peer, const char* reason) noexcept {
  lost_[peer] = true;
  doorbell_.ring();
  if (departures_expected_ || halted_) return;
  session_.fail_later(concat("lost its UCX connection to rank ", peer, " (", reason,
                             "); check the network between their hosts and UCX_NET_DEVICES"),
                      kWitnessTime + session_.host_timeout());
}

void Network::on_broken(const char* reason) noexcept {
  session_.listen_for(kWitnessTime);
  if (!session_.ended()) session_.ask(host::Fail{concat("UCX failed at ", reason)});
  session_.listen_for(kWitnessTime);
  flush_and_quit(session_.ended() ? session_.ending().exit_code : 1);
}

}  // namespace farside
