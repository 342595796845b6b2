#include "session/session_table.hpp"

#include <algorithm>
#include <charconv>

#include "base/failure.hpp"

namespace farside {
namespace {

constexpr std::string_view kIdentityPrefix = "farside rank ";

}  // namespace

SessionTable::SessionTable(Options options, Listener& listener)
    : options_(std::move(options)),
      listener_(listener),
      limit_(options_.max_connections),
      acceptor_(
          {.protection = options_.protection,
           .find_secret =
               [this](std::string_view identity) {
                 return caller_with(identity) < 0 ? std::nullopt : std::optional(options_.secret);
               },
           .on_proved = [this](std::unique_ptr<SecureLink> link,
                               const PacketHeader& first) { on_proved(std::move(link), first); },
           .on_dropped =
               [this](std::unique_ptr<SecureLink> link, bool refused) {
                 if (refused) options_.status->refused_handshakes.add_concurrently(1);
                 retire(std::move(link));
               },
           .make_room =
               [this] {
                 const bool made = limit_.enforce(acceptor_.answered() + 1, now());
                 note_crowding();
                 return made;
               }}) {
  options_.status->encrypts.set(options_.protection.encrypts ? 1 : 0);
  for (const auto& transport : options_.transports) transport->listen(*this);
}

std::string SessionTable::identity(int from, int to) const {
  const auto name = [this](int rank) {
    const std::uint64_t incarnation = options_.incarnation_of(rank);
    return incarnation == 0 ? concat(rank) : concat(rank, " since ", incarnation);
  };
  return concat(kIdentityPrefix, name(from), " to ", name(to),
                options_.protection.encrypts ? "" : " plain");
}

int SessionTable::caller_with(std::string_view shown) const {
  const std::string_view rest = shown.substr(std::min(kIdentityPrefix.size(), shown.size()));
  int from = -1;
  std::from_chars(rest.data(), rest.data() + rest.size(), from);
  // A rank's own first flight, sent back to it, names another target.
  const bool fits = static_cast<std::size_t>(from) < options_.peers.size() && from != rank() &&
                    shown == identity(from, rank());
  return fits ? from : -1;
}

TransportChoice SessionTable::choice_for(int peer) const {
  const auto& transports = options_.transports;
  const auto shared = std::find_if(transports.begin(), transports.end() - 1,
                                   [&](const auto& one) { return !one->route_to(peer).empty(); });
  const bool has_choice =
      shared != transports.end() - 1 && !transports.back()->route_to(peer).empty();
  TransportChoice choice(**shared, has_choice ? transports.back().get() : nullptr);
  // The fault is this host's, and each new peer would cost seconds.
  if (fabric_failures_ >= 2 && !fabric_works_) choice.settle_on(TransportKind::kTcp);
  return choice;
}

Transport& SessionTable::transport_of(TransportKind kind) const {
  return kind == transport().kind() ? transport() : *options_.transports.back();
}

void SessionTable::ask_for_address(Session& session) {
  awaiting_address_.push_back(&session);
  options_.ask_for_address(session.peer());
}

void SessionTable::resume_dials() {
  std::erase_if(awaiting_address_, [](Session* session) { return session->resume_dial(); });
}

bool SessionTable::may_dial(const Session& session) {
  const bool may = limit_.may_dial(session, acceptor_.answered(), now());
  note_crowding();
  return may;
}

void SessionTable::wait_for_turn(Session& session) {
  limit_.wait(session);
  retained_.crowded = true;
  ++uses_;
}

bool SessionTable::may_accept() noexcept {
  if (limit_.may_accept(acceptor_.answered(), now())) return true;
  has_paused_ = retained_.crowded = true;
  start_ticks();
  return false;
}

void SessionTable::serve_waiting(std::uint64_t now) {
  // Callers come first, since each of them holds a place at its own rank too.
  if (has_paused_ && limit_.may_accept(acceptor_.answered(), now)) {
    has_paused_ = false;
    for (const auto& transport : options_.transports) transport->resume_accepting();
    return;
  }
  uses_seen_ = uses_;
  limit_.serve_waiting(acceptor_.answered(), now);
  note_crowding();
}

void SessionTable::note_crowding() noexcept {
  if (!limit_.take_closed()) return;
  retained_.crowded = true;
  options_.status->closed_for_room.add(1);
}

void SessionTable::on_linked(Session& session, TransportKind kind) {
  fabric_works_ |= kind == transport().kind();
  if (session.has_socket()) limit_.note_link(session);
  ++uses_;
}

std::unique_ptr<Connection> SessionTable::connect(int peer, Connection::Receiver& receiver) {
  auto session = std::make_unique<Session>(*this, peer, receiver);
  options_.status->used_blocks.at(peer / telemetry::NetworkStatus::kPeersInBlock) = true;
  on_state(*(sessions_[peer] = session.get()));
  return session;
}

bool SessionTable::on_fabric_failed(int peer, bool can_go_on) {
  const bool goes_on = can_go_on && options_.falls_back;
  fabric_failures_ += goes_on ? 1 : 0;
  options_.on_fabric_failed(peer, goes_on);
  return goes_on;
}

void SessionTable::forget(const Session& session) {
  sessions_.erase(session.peer());
  limit_.forget(session);
  std::erase(awaiting_address_, &session);
  std::erase(ticking_, &session);
}

std::unique_ptr<SecureLink> SessionTable::dial(Transport& transport, int peer,
                                               SecureLink::Owner& owner) {
  auto link = std::make_unique<SecureLink>(
      transport.dial(peer), crypto_library().client(identity(rank(), peer), options_.secret),
      options_.protection, owner);
  link->start();
  return link;
}

void SessionTable::retire(std::unique_ptr<SecureLink> link) {
  if (!link) return;
  retired_.emplace_back(std::move(link))->mute();
  ++uses_;
}

void SessionTable::on_accepted(std::unique_ptr<Link> link) noexcept {
  acceptor_.add(std::move(link), now());
  start_ticks();
}

bool SessionTable::on_exhausted() noexcept {
  return !retired_.empty() || acceptor_.drop_stranger();
}

void SessionTable::on_proved(std::unique_ptr<SecureLink> link, const PacketHeader& first) {
  const int peer = caller_with(link->identity());
  if (peer < 0) return retire(std::move(link));  // It has been replaced during the handshake.
  if (!sessions_.contains(peer)) listener_.on_incoming(peer);
  sessions_.contains(peer) ? sessions_[peer]->on_incoming(std::move(link), first)
                           : retire(std::move(link));
}

bool SessionTable::progress(std::uint64_t now) {
  bool worked = false;
  // First, so that what the last frames have caused to be sent has left on their links.
  if (retained_.crowded && uses_ != uses_seen_ && (has_paused_ || has_waiting())) [[unlikely]] {
    serve_waiting(now);
    worked = true;
  }
  for (const auto& transport : options_.transports) worked |= transport->progress(now);
  if (next_tick_ns_ != 0 && now >= next_tick_ns_) [[unlikely]]
    tick(this->now());
  if (!retired_.empty()) [[unlikely]] {
    // Destroying a link may make progress on its transport, which may retire others.
    std::exchange(retired_, {});
    worked = true;
  }
  return worked;
}

bool SessionTable::arm() {
  return std::all_of(options_.transports.begin(), options_.transports.end(),
                     [](const auto& transport) { return transport->arm(); });
}

std::vector<int> SessionTable::event_fds() const {
  std::vector<int> descriptors;
  descriptors.reserve(options_.transports.size());
  for (const auto& transport : options_.transports) descriptors.push_back(transport->event_fd());
  return descriptors;
}

void SessionTable::add_ticking(Session& session) {
  ticking_.push_back(&session);
  start_ticks();
}

void SessionTable::start_ticks() {
  if (next_tick_ns_ != 0) return;
  next_tick_ns_ = now() + Session::kTickNs;
  listener_.on_tick_needed();
}

void SessionTable::tick(std::uint64_t now) {
  acceptor_.expire(now);
  retained_.crowded = has_paused_ || has_waiting();
  if (retained_.crowded) serve_waiting(now);
  for (Session* session : std::exchange(ticking_, {})) {
    if (session->tick(now)) ticking_.push_back(session);
  }
  report_stalls();
  next_tick_ns_ =
      ticking_.empty() && acceptor_.empty() && !retained_.crowded ? 0 : now + Session::kTickNs;
}

void SessionTable::on_state(const Session& session) const noexcept {
  options_.peers[session.peer()].set(route_of(session.transport().kind()),
                                     static_cast<std::size_t>(session.state()));
}

void SessionTable::report_stalls() const {
  const Session* longest = nullptr;
  for (const Session* session : ticking_) {
    if (session->stalled_since() != 0 &&
        (longest == nullptr || session->stalled_since() < longest->stalled_since())) {
      longest = session;
    }
  }
  telemetry::NetworkStatus& status = *options_.status;
  if (longest != nullptr) {
    const std::string text =
        concat(longest->transport().route_to(longest->peer()), ": ",
               longest->problem().empty() ? "it does not answer" : longest->problem());
    status.stall_problem.at(
        text.copy(status.stall_problem.data(), status.stall_problem.size() - 1)) = 0;
    status.stalled_peer.set(longest->peer());
  }
  status.stalled_since_ns.set(longest != nullptr ? longest->stalled_since() : 0);
}

}  // namespace farside
