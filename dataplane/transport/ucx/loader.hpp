#pragma once

#include <memory>
#include <string>

#include "base/settings.hpp"
#include "transport/transport.hpp"

// loader.cpp is part of libfarside. The rest of this folder is a module, so that a job that does
// not use UCX neither waits for it to load nor gets its signal handlers.
namespace farside {

/// Each gives way to what the user has set in UCX's own variables.
struct UcxDefaults {
  /// As in UCX_NET_DEVICES.
  std::string devices;
  /// UCX's TCP listener writes to any address that a caller names, so it is never there unasked.
  bool over_tcp = false;
  PortRange ports;
};

/// Loads the module and opens a transport.
std::unique_ptr<Transport> open_ucx_transport(const TransportOptions& options,
                                              const UcxDefaults& chosen);

/// The module's entry point.
extern "C" [[gnu::visibility("default")]] Transport* farside_make_transport(
    const TransportOptions& options);

}  // namespace farside
