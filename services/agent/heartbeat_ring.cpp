#include "agent/heartbeat_ring.hpp"

#include <absl/strings/match.h>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/outcome.hpp"

namespace farside::services {

HeartbeatRing::HeartbeatRing(EventLoop& loop, Options options, Handlers handlers)
    : loop_(loop), options_(std::move(options)), handlers_(std::move(handlers)) {
  endpoint_.set_key(random_hex(kLongTokenBytes));
  port_.emplace(
      loop, options_.listen, options_.tls.verify_clients ? options_.tls : Tls(), endpoint_.key(),
      [this](std::unique_ptr<PeerLink> link) { return accept(std::move(link)); }, handlers_.asked);
  endpoint_.set_port(port_->port());
  tick();
}

void HeartbeatRing::link(const v1::Endpoint& next, std::string next_name,
                         std::string previous_name) {
  next_.name = std::move(next_name);
  previous_.name = std::move(previous_name);
  next_access_ = access_to_agent(next, options_.tls);
  next_.watched = true;
  dial();
}

void HeartbeatRing::dial() {
  ticks_since_dial_ = 0;
  next_.links.erase(next_.links.upper_bound(next_.last_old_link), next_.links.end());
  const std::uint64_t number = ++last_link_;
  next_.links[number] = call_peer(loop_, next_access_, handlers_for(next_, number));
  next_.links[number]->send(heartbeat_);
}

PeerLink::Handlers HeartbeatRing::accept(std::unique_ptr<PeerLink> link) {
  if (previous_.heard && !previous_.watched) return {};
  link->send(final_message_ ? final_message_ : heartbeat_);
  if (final_message_) return {};
  // A second link means that the caller suspects the first, and may close either.
  if (previous_.watched) {
    previous_.in_doubt = true;
    previous_.last_old_link = last_link_;
  }
  previous_.watched = previous_.heard = true;
  previous_.links[++last_link_] = std::move(link);
  return handlers_for(previous_, last_link_);
}

PeerLink::Handlers HeartbeatRing::handlers_for(Neighbour& neighbour, std::uint64_t link) {
  return {
      .receive = [this, &neighbour, link](const v1::Beat& beat) { hear(neighbour, link, beat); },
      .closed = [this, &neighbour,
                 link](const absl::Status& status) { on_closed(neighbour, link, status); }};
}

void HeartbeatRing::on_closed(Neighbour& neighbour, std::uint64_t link,
                              const absl::Status& status) {
  neighbour.links.erase(link);
  if (final_message_ || !neighbour.watched) return;
  const bool was_working = !neighbour.in_doubt;
  doubt(neighbour);
  if (&neighbour != &next_) return;
  if (was_working) return dial();
  if (link > next_.last_old_link) ticks_since_dial_ = kRedialTicks;
  const bool refused = !next_.heard || absl::StrContains(status.message(), "Connection refused");
  refusals_ = refused ? refusals_ + 1 : 0;
  if (refusals_ < kRefusalsOfTheDead) return;
  lose(next_, next_.heard ? "its connection has closed" : std::string(status.message()));
}

void HeartbeatRing::doubt(Neighbour& neighbour) const {
  if (!std::exchange(neighbour.in_doubt, true)) neighbour.last_old_link = last_link_;
}

void HeartbeatRing::hear(Neighbour& neighbour, std::uint64_t link, const v1::Beat& beat) {
  neighbour.silent_ticks = 0;
  if (&neighbour == &next_) refusals_ = 0;
  const bool first = !std::exchange(neighbour.heard, true);
  // The caller sends one heartbeat on a new link, and more only once it has changed over to it.
  const bool again = std::exchange(neighbour.last_heard_link, link) == link;
  if (neighbour.in_doubt && link > neighbour.last_old_link && (again || &neighbour == &next_)) {
    neighbour.in_doubt = false;
    std::erase_if(neighbour.links, [link](const auto& entry) { return entry.first != link; });
  }
  if (beat.departure_case() != v1::Beat::DEPARTURE_NOT_SET) {
    neighbour.links.clear();
    neighbour.watched = false;
  }
  if (final_message_) return;
  if (beat.has_ended()) {
    handlers_.ended(beat.ended());
  } else if (first) {
    handlers_.linked();
  }
}

void HeartbeatRing::lose(Neighbour& neighbour, const std::string& reason) {
  neighbour.links.clear();
  neighbour.watched = false;
  if (final_message_) return;
  handlers_.lost(make_outcome(
      v1::CAUSE_HOST_LOST,
      neighbour.heard ? concat("lost the agent of ", neighbour.name, ": ", reason)
                      : concat(host_name(), " cannot reach the agent of ", neighbour.name, " at ",
                               next_access_.address.text(),
                               " (--peer-port fixes the port, for a firewall): ", reason)));
}

void HeartbeatRing::tick() {
  timer_.start(kBeatInterval, [this] { tick(); });
  for (Neighbour* neighbour : {&next_, &previous_}) {
    if (!neighbour->watched || final_message_) continue;
    if (++neighbour->silent_ticks * kBeatInterval > options_.timeout) {
      lose(*neighbour, concat("no heartbeat has come to ", host_name(), " for ",
                              format_duration(options_.timeout)));
      continue;
    }
    if (neighbour->heard && neighbour->silent_ticks >= kRedialTicks) doubt(*neighbour);
    for (const auto& [number, link] : neighbour->links) {
      const bool unanswered = neighbour == &next_ && next_.in_doubt && number > next_.last_old_link;
      if (!unanswered) link->send(heartbeat_);
    }
  }
  if (next_.watched && next_.in_doubt && !final_message_ && ++ticks_since_dial_ >= kRedialTicks)
    dial();
}

void HeartbeatRing::leave(const std::optional<v1::Outcome>& outcome) {
  if (final_message_) return;
  auto beat = std::make_shared<v1::Beat>();
  if (outcome) {
    *beat->mutable_ended() = *outcome;
  } else {
    beat->set_finished(true);
  }
  final_message_ = beat;
  for (Neighbour* neighbour : {&next_, &previous_}) {
    for (const auto& [number, link] : neighbour->links) link->send(final_message_);
  }
  timer_.start(kFinalMessageWait, [this] {
    next_.links.clear();
    previous_.links.clear();
  });
}

}  // namespace farside::services
