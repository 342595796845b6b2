#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace farside {

/// An IP address of a network interface that is up.
struct InterfaceAddress {
  /// `eth0` also for an alias such as `eth0:1`.
  std::string interface;
  std::string address;
};

/// Link-local addresses come last.
std::vector<InterfaceAddress> interface_addresses();

/// The interface that has `address`, or an empty name.
std::string interface_with_address(std::string_view address);

/// The best address of `interface`: not link-local, and of the family of `like`, as far as it has
/// one. Empty if it has none.
std::string address_of_interface(std::string_view interface, std::string_view like);

/// Whether an IP address means something only on one link, which another host may not be on and
/// would call by another name.
bool is_link_local(std::string_view address);

}  // namespace farside
