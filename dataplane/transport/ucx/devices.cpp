#include "transport/ucx/devices.hpp"

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <memory>

#include "base/failure.hpp"
#include "base/socket.hpp"

namespace farside {

std::string interface_with_address(const std::string& address) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail_errno("list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && address == number_of(entry->ifa_addr)) {
      // An alias such as eth0:1 is no device to UCX.
      const std::string name = entry->ifa_name;
      return name.substr(0, name.find(':'));
    }
  }
  fail(ErrorCode::kSystem, "no network interface has the address '", address,
       "' that routes to the control service; name one in UCX_NET_DEVICES");
}

}  // namespace farside
