#pragma once

#include <memory>
#include <string>

#include "transport/transport.hpp"

// loader.cpp and devices.cpp are part of libfarside. The rest of this folder is a module, so that a
// job on one host neither waits for UCX to load nor gets its signal handlers.
namespace farside {

/// The devices that the user has named, or else the active RDMA ports and the interface that has
/// `local_address`.
std::string choose_ucx_devices(const std::string& local_address);

/// Loads the module and opens a transport on those devices.
std::unique_ptr<Transport> open_ucx_transport(const TransportOptions& options);

/// The module's entry point.
extern "C" [[gnu::visibility("default")]] Transport* farside_make_transport(
    const TransportOptions& options);

}  // namespace farside
