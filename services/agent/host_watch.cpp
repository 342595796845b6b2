#include "agent/host_watch.hpp"

#include <absl/strings/match.h>

#include "agent/heartbeat_ring.hpp"
#include "base/failure.hpp"

namespace farside::services {

HostWatch::HostWatch(EventLoop& loop, const v1::Endpoint& endpoint, const Tls& tls,
                     Duration timeout, std::function<bool()> wants_snapshot, Handlers handlers)
    : loop_(loop),
      access_(access_to_agent(endpoint, tls)),
      timeout_(timeout),
      wants_snapshot_(std::move(wants_snapshot)),
      handlers_(std::move(handlers)) {
  dial();
  timer_.start(HeartbeatRing::kBeatInterval, [this] { tick(); });
}

void HostWatch::dial() {
  ticks_to_dial_ = HeartbeatRing::kRedialTicks;
  links_.erase(links_.upper_bound(speaking_link_), links_.end());
  const std::uint64_t link = ++last_link_;
  links_[link] =
      call_peer(loop_, access_,
                {.receive = [this, link](const v1::Beat& beat) { hear(link, beat); },
                 .closed = [this, link](const absl::Status& status) { on_closed(link, status); }});
  const auto request = std::make_shared<v1::Beat>();
  request->set_wants_snapshot(wants_snapshot_());
  links_[link]->send(request);
}

void HostWatch::hear(std::uint64_t link, const v1::Beat& beat) {
  heard_ = true;
  closed_in_order_ = false;
  silent_ticks_ = refusals_ = 0;
  ticks_to_dial_ = HeartbeatRing::kRedialTicks;
  speaking_link_ = link;
  std::erase_if(links_, [link](const auto& entry) { return entry.first != link; });
  if (beat.departure_case() != v1::Beat::DEPARTURE_NOT_SET) {
    stopped_ = true;
    timer_.cancel();
    redial_timer_.cancel();
    links_.clear();
  } else if (!beat.has_snapshot() &&
             (!beat.has_state() || beat.state().version() < next_version_)) {
    return;
  }
  next_version_ = beat.state().version() + 1;
  handlers_.heard(beat);
}

void HostWatch::on_closed(std::uint64_t link, const absl::Status& status) {
  links_.erase(link);
  // gRPC gives only texts for these. A write after a FIN ends in EPIPE, and after a reset alone in
  // ECONNRESET.
  const auto says = [&](const char* text) { return absl::StrContains(status.message(), text); };
  if (link == speaking_link_) {
    closed_in_order_ = says("Socket closed") || says("Broken pipe");
    return dial();
  }
  ticks_to_dial_ = 1;
  const bool refused = says("Connection refused");
  if (refused && closed_in_order_) return stop(true, "its agent has died");
  // A dying process closes its sockets one by one, and may have taken that call.
  if (closed_in_order_ && link == speaking_link_ + 1) {
    return redial_timer_.start(std::chrono::milliseconds(20), [this] { dial(); });
  }
  refusals_ = refused || !heard_ ? refusals_ + 1 : 0;
  if (refusals_ < HeartbeatRing::kRefusalsOfTheDead) return;
  stop(false, heard_ ? concat("its agent refuses the calls of ", host_name())
                     : concat(host_name(), " cannot reach its agent at ", access_.address.text(),
                              " (--peer-port fixes the port, for a firewall): ",
                              std::string(status.message())));
}

void HostWatch::stop(bool certain, const std::string& reason) {
  if (certain) {
    timer_.cancel();
    links_.clear();
  }
  if (!std::exchange(stopped_, true) || certain) handlers_.stopped(certain, reason);
}

void HostWatch::tick() {
  timer_.start(HeartbeatRing::kBeatInterval, [this] { tick(); });
  if (++silent_ticks_ * HeartbeatRing::kBeatInterval > timeout_) {
    stop(false,
         concat("no heartbeat has come to ", host_name(), " for ", format_duration(timeout_)));
  }
  if (--ticks_to_dial_ <= 0) dial();
}

}  // namespace farside::services
