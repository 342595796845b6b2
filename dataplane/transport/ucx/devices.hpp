#pragma once

#include <string>
#include <vector>

namespace farside {

/// The RDMA ports that are up, as UCX names them: `mlx5_0:1`.
std::vector<std::string> active_rdma_ports();

/// The network interface that has the given IPv4 or IPv6 address.
std::string interface_with_address(const std::string& address);

}  // namespace farside
