#include "agent/state_port.hpp"

#include "agent/heartbeat_ring.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

v1::Endpoint endpoint_with_key() {
  v1::Endpoint endpoint;
  endpoint.set_key(random_hex(kLongTokenBytes));
  return endpoint;
}

}  // namespace

StatePort::StatePort(EventLoop& loop, const Address& listen, const Tls& tls,
                     std::function<v1::Snapshot()> snapshot)
    : snapshot_(std::move(snapshot)),
      endpoint_(endpoint_with_key()),
      port_(loop, listen, tls, endpoint_.key(),
            [this](std::unique_ptr<PeerLink> link) { return accept(std::move(link)); }),
      timer_(loop) {
  endpoint_.set_port(port_.port());
  beat();
}

PeerLink::Handlers StatePort::accept(std::unique_ptr<PeerLink> link) {
  if (leaving_) {
    link->send(latest_);
    return {};
  }
  const std::uint64_t number = ++last_number_;
  watchers_[number].link = std::move(link);
  return {.receive = [=, this](const v1::Beat& request) { greet(watchers_.at(number), request); },
          .closed = [=, this](const absl::Status& /*status*/) { watchers_.erase(number); }};
}

void StatePort::greet(Watcher& watcher, const v1::Beat& request) const {
  if (std::exchange(watcher.greeted, true)) return;
  if (!request.wants_snapshot()) return watcher.link->send(latest_);
  const auto first = std::make_shared<v1::Beat>(*latest_);
  *first->mutable_snapshot() = snapshot_();
  watcher.link->send(first);
}

void StatePort::send_to_all(const PeerLink::Sent& beat) const {
  for (const auto& [number, watcher] : watchers_) {
    if (watcher.greeted) watcher.link->send(beat);
  }
}

void StatePort::publish(v1::Beat beat) {
  if (!leaving_) send_to_all(latest_ = std::make_shared<v1::Beat>(std::move(beat)));
}

void StatePort::beat() {
  timer_.start(HeartbeatRing::kBeatInterval, [this] { beat(); });
  send_to_all(std::make_shared<v1::Beat>());
}

void StatePort::leave(v1::Beat beat) {
  publish(std::move(beat));
  if (std::exchange(leaving_, true)) return;
  timer_.start(HeartbeatRing::kFinalMessageWait, [this] { watchers_.clear(); });
}

}  // namespace farside::services
