#pragma once

#include <vector>

#include "auth/access.hpp"
#include "common/event_loop.hpp"

namespace farside::services {

/// Tells this user's commands on this host how to call an embedded control service. It is an
/// abstract socket, so it leaves no file behind, and both ends check the other's user.
class DiscoverySocket {
 public:
  /// Tells what `access`, which must outlive it, holds at the time. Throws `Error`.
  DiscoverySocket(EventLoop& loop, const Access& access);

 private:
  void answer() const;

  const Access& access_;
  Fd socket_;
  Watch watch_;
};

/// What the beacons say that answer within a moment.
std::vector<Access> find_embedded_services();

}  // namespace farside::services
