#pragma once

#include "agent/link.hpp"
#include "control/server.hpp"

namespace farside::services {

/// For a control service in this process, which must outlive the links.
Dialer local_dialer(EventLoop& loop, const ControlServer& control);

}  // namespace farside::services
