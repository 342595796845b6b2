#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/settings.hpp"
#include "transport/transport.hpp"

namespace farside {

struct OpenedTransports {
  /// The preferred one first.
  std::vector<std::unique_ptr<Transport>> transports;
  /// Their network devices, for people.
  std::string devices;
  /// Those of them that are RDMA ports.
  std::string rdma_ports;
  /// Why the host's RDMA ports are not used as they should be. Mostly empty.
  std::string warning;
};

/// `options_for` gives each kind its options. `local_address` is this host's IP address on the
/// route to the control service.
using OpenTransports = std::function<OpenedTransports(
    const Settings& settings, const std::string& local_address,
    const std::function<TransportOptions(TransportKind)>& options_for)>;

/// Those that the settings name. By default: UCX if the host has RDMA, and TCP for all other peers.
OpenedTransports open_transports(const Settings& settings, const std::string& local_address,
                                 const std::function<TransportOptions(TransportKind)>& options_for);

}  // namespace farside
