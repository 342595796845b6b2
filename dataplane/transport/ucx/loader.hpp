#pragma once

#include <memory>
#include <string>

#include "base/pinning.hpp"
#include "base/settings.hpp"
#include "transport/transport.hpp"

// loader.cpp is part of libfarside. The rest of this folder is a module, so that a job that does
// not use UCX neither waits for it to load nor gets its signal handlers.
namespace farside {

struct UcxSetup {
  /// What UCX pins for its own queues and buffers, with room for them to grow.
  static constexpr std::uint64_t kOwnPinnedBytes = 128 << 20;

  /// As in UCX_NET_DEVICES.
  std::string rdma_ports;
  /// UCX's TCP listener writes to any address that a caller names, so without this there is none.
  std::string tcp_interface;
  PortRange ports;
  std::uint64_t pinning_limit = kNoPinningLimit;
};

/// Loads the module and opens a transport.
std::unique_ptr<Transport> open_ucx_transport(const TransportOptions& options,
                                              const UcxSetup& setup);

/// The module's entry point. `shared` says that something else, such as MPI, has loaded UCX.
extern "C" [[gnu::visibility("default")]] Transport* farside_make_transport(
    const TransportOptions& options, const UcxSetup& setup, bool shared);

}  // namespace farside
