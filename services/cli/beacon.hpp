#pragma once

#include <vector>

#include "agent/event_loop.hpp"
#include "common/access.hpp"

namespace farside::cli {

/// Tells this user's commands on this host how to call an embedded control service. It is an
/// abstract socket, so it leaves no file behind, and both ends check the other's user.
class Beacon {
 public:
  /// Tells what `access`, which must outlive it, holds at the time. Throws `Error`.
  Beacon(services::EventLoop& loop, const services::Access& access);

 private:
  void answer() const;

  const services::Access& access_;
  Fd socket_;
  services::Watch watch_;
};

/// What the beacons say that answer within a moment.
std::vector<services::Access> find_embedded_services();

}  // namespace farside::cli
