#pragma once

#include <string>

namespace farside {

/// The network interface that has the given IPv4 or IPv6 address.
std::string interface_with_address(const std::string& address);

}  // namespace farside
