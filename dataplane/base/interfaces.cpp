#include "base/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <memory>

#include "base/failure.hpp"
#include "base/socket.hpp"

namespace farside {

std::vector<InterfaceAddress> interface_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail_errno("list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::vector<InterfaceAddress> found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const int family = entry->ifa_addr == nullptr ? AF_UNSPEC : entry->ifa_addr->sa_family;
    if ((entry->ifa_flags & IFF_UP) == 0 || (family != AF_INET && family != AF_INET6)) continue;
    const std::string name = entry->ifa_name;
    found.push_back({name.substr(0, name.find(':')), number_of(entry->ifa_addr)});
  }
  std::stable_partition(found.begin(), found.end(),
                        [](const InterfaceAddress& one) { return !is_link_local(one.address); });
  return found;
}

std::string interface_with_address(std::string_view address) {
  for (const InterfaceAddress& one : interface_addresses()) {
    if (one.address == address) return one.interface;
  }
  return "";
}

std::string address_of_interface(std::string_view interface, std::string_view like) {
  const auto is_ipv6 = [](std::string_view address) {
    return address.find(':') != std::string_view::npos;
  };
  std::string best;
  for (const auto& [name, address] : interface_addresses()) {
    if (name != interface) continue;
    if (!is_link_local(address) && is_ipv6(address) == is_ipv6(like)) return address;
    if (best.empty()) best = address;
  }
  return best;
}

bool is_link_local(std::string_view address) {
  return address.starts_with("169.254.") || address.starts_with("fe80:");
}

}  // namespace farside
