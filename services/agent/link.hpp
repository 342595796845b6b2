#pragma once

#include <absl/status/status.h>

#include <functional>
#include <memory>
#include <string>

#include "agent/event_loop.hpp"
#include "common/address.hpp"
#include "farside/v1/bootstrap.pb.h"

namespace farside::services {

using Request = std::shared_ptr<const v1::AttachRequest>;

/// One `Attach` call, seen from the agent. Destroying it cancels the call and silences it.
class Link {
 public:
  /// Called on the event loop, never from inside `send`. Both may destroy the link.
  struct Handlers {
    std::function<void(const v1::AttachResponse&)> receive;
    std::function<void(const absl::Status&)> closed;
  };

  virtual ~Link() = default;
  virtual void send(Request request) = 0;
};

using Dialer = std::function<std::unique_ptr<Link>(Link::Handlers)>;

/// Makes each call on a gRPC connection of its own.
Dialer grpc_dialer(EventLoop& loop, const Address& control, std::string authorization);

}  // namespace farside::services
