#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/link.hpp"

namespace farside::services {

/// Serves `PeerService` to callers who know `key`. The links must be destroyed before this is.
class PeerPort {
 public:
  /// Called on the event loop with each call. Returns what to do with its messages.
  using Accept = std::function<PeerLink::Handlers(std::unique_ptr<PeerLink>)>;

  /// Calls with `kLocateKey` go to `accept_question`. Throws `Error` if it cannot listen.
  PeerPort(EventLoop& loop, const Address& address, const Tls& tls, const std::string& key,
           Accept accept, Accept accept_question = nullptr);
  ~PeerPort();

  [[nodiscard]] int port() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace farside::services
