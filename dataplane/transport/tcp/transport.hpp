#pragma once

#include <memory>
#include <string>

#include "base/settings.hpp"
#include "transport/transport.hpp"

namespace farside {

/// Listens on the IP address `host`, at a free one of `ports`.
std::unique_ptr<Transport> open_tcp_transport(const TransportOptions& options,
                                              const std::string& host, const PortRange& ports);

}  // namespace farside
