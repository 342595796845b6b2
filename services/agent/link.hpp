#pragma once

#include <absl/status/status.h>

#include <functional>
#include <memory>
#include <vector>

#include "auth/access.hpp"
#include "common/event_loop.hpp"
#include "farside/v1/bootstrap.pb.h"
#include "farside/v1/peer.pb.h"

namespace farside::services {

/// A streaming call, seen from the agent. Destroying it ends the call and silences it.
template <class Out, class In>
class BasicLink {
 public:
  using Sent = std::shared_ptr<const Out>;

  /// Called on the event loop, never from inside `send`. Both may destroy the link.
  struct Handlers {
    std::function<void(const In&)> receive;
    std::function<void(const absl::Status&)> closed;
  };

  virtual ~BasicLink() = default;
  virtual void send(Sent message) = 0;
};

/// Has the loop run `task(*handlers)`, if the link that owns `handlers` still exists then.
template <class Handlers, class Task>
void post_if_alive(EventLoop& loop, const std::shared_ptr<Handlers>& handlers, Task task) {
  loop.post([alive = std::weak_ptr(handlers), task = std::move(task)] {
    if (const auto held = alive.lock()) task(*held);
  });
}

/// To the control service.
using Link = BasicLink<v1::AttachRequest, v1::AttachResponse>;
using Request = Link::Sent;
using Dialer = std::function<std::unique_ptr<Link>(Link::Handlers)>;

/// A request that `fill` has written.
template <class Fill>
Request make_request(Fill fill) {
  auto request = std::make_shared<v1::AttachRequest>();
  fill(*request);
  return request;
}

/// Makes each call on a gRPC connection of its own, and asks `control` anew for each.
Dialer grpc_dialer(EventLoop& loop, std::function<Access()> control);

/// For a service that is behind one of several ports. Each call goes to all of them, and stays with
/// the first that answers.
Dialer searching_dialer(EventLoop& loop, std::vector<Dialer> candidates);

/// To or from another agent.
using PeerLink = BasicLink<v1::Beat, v1::Beat>;

/// Agents call each other by number, for which no site has issued a certificate.
inline Access access_to_agent(const v1::Endpoint& endpoint, const Tls& tls) {
  return {.address = {endpoint.address(), endpoint.port()},
          .authorization = "Bearer " + endpoint.key(),
          .tls = tls.trusting_token()};
}

/// The metadata of a call that asks for addresses.
inline constexpr const char* kLocateKey = "farside-locate";

std::unique_ptr<PeerLink> call_peer(EventLoop& loop, const Access& peer,
                                    PeerLink::Handlers handlers, bool locates = false);

}  // namespace farside::services
