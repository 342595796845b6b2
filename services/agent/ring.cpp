#include "agent/ring.hpp"

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/outcome.hpp"

namespace farside::services {
namespace {

constexpr Duration kLastWordWait = std::chrono::milliseconds(500);

}  // namespace

Ring::Ring(EventLoop& loop, Options options, Handlers handlers)
    : loop_(loop), options_(std::move(options)), handlers_(std::move(handlers)) {
  // Agents call each other by number, for which no authority has issued a certificate.
  const Tls tls = options_.tls.enabled() ? options_.tls.self_signed() : Tls();
  endpoint_.set_key(random_hex(16));
  endpoint_.set_certificate(tls.certificate);
  port_.emplace(loop, options_.listen, tls, endpoint_.key(),
                [this](std::unique_ptr<PeerLink> link) { return accept(std::move(link)); });
  endpoint_.set_port(port_->port());
  tick();
}

void Ring::link(const v1::Endpoint& next, std::string next_name, std::string previous_name) {
  next_.name = std::move(next_name);
  previous_.name = std::move(previous_name);
  const Access access{
      .address = {next.address(), next.port()},
      .authorization = "Bearer " + next.key(),
      .tls = next.certificate().empty() ? Tls() : options_.tls.pinned_to(next.certificate())};
  next_address_ = access.address.text();
  next_.link = call_peer(loop_, access, handlers_for(next_));
  next_.link->send(heartbeat_);
}

PeerLink::Handlers Ring::accept(std::unique_ptr<PeerLink> link) {
  if (previous_.link) return {};
  previous_.link = std::move(link);
  previous_.heard = true;
  previous_.link->send(last_word_ ? last_word_ : heartbeat_);
  if (last_word_) previous_.link.reset();
  return handlers_for(previous_);
}

PeerLink::Handlers Ring::handlers_for(Neighbour& neighbour) {
  return {.receive = [this, &neighbour](const v1::Beat& beat) { hear(neighbour, beat); },
          .closed =
              [this, &neighbour](const absl::Status& status) {
                lose(neighbour,
                     neighbour.heard ? "its connection has closed" : std::string(status.message()));
              }};
}

void Ring::hear(Neighbour& neighbour, const v1::Beat& beat) {
  neighbour.silent_ticks = 0;
  const bool first = !std::exchange(neighbour.heard, true);
  if (beat.last_word_case() != v1::Beat::LAST_WORD_NOT_SET) neighbour.link.reset();
  if (last_word_) return;
  if (beat.has_ended()) {
    handlers_.ended(beat.ended());
  } else if (first) {
    handlers_.linked();
  }
}

void Ring::lose(Neighbour& neighbour, const std::string& reason) {
  neighbour.link.reset();
  if (last_word_) return;
  handlers_.lost(make_outcome(
      v1::CAUSE_HOST_LOST,
      neighbour.heard
          ? concat("lost the agent of ", neighbour.name, ": ", reason)
          : concat(host_name(), " cannot reach the agent of ", neighbour.name, " at ",
                   next_address_, " (--peer-port fixes the port, for a firewall): ", reason)));
}

void Ring::tick() {
  timer_.start(kBeatInterval, [this] { tick(); });
  for (Neighbour* neighbour : {&next_, &previous_}) {
    if (!neighbour->link || last_word_) continue;
    if (++neighbour->silent_ticks * kBeatInterval > options_.timeout) {
      lose(*neighbour, concat("no heartbeat has come to ", host_name(), " for ",
                              format_duration(options_.timeout)));
    } else {
      neighbour->link->send(heartbeat_);
    }
  }
}

void Ring::leave(const std::optional<v1::Outcome>& outcome) {
  if (last_word_) return;
  auto beat = std::make_shared<v1::Beat>();
  if (outcome) {
    *beat->mutable_ended() = *outcome;
  } else {
    beat->set_finished(true);
  }
  last_word_ = beat;
  for (Neighbour* neighbour : {&next_, &previous_}) {
    if (neighbour->link) neighbour->link->send(last_word_);
  }
  timer_.start(kLastWordWait, [this] {
    next_.link.reset();
    previous_.link.reset();
  });
}

}  // namespace farside::services
