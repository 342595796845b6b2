#pragma once

#include <sys/socket.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace farside::services {

/// A TCP endpoint. Port 0 asks a listener to take a free one.
struct Address {
  std::string host = "127.0.0.1";
  int port = 0;

  /// Reads `HOST:PORT` or `[IPV6]:PORT`. Throws `Error`.
  static Address parse(std::string_view text);

  [[nodiscard]] std::string text() const;

  /// Whether the host is `localhost` or a loopback number. No name is looked up.
  [[nodiscard]] bool is_loopback() const;
  /// Whether it stands for all of a listener's interfaces, in IPv4 and IPv6 alike.
  [[nodiscard]] bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }
};

/// The IP addresses at both ends of a connection.
struct RouteEnds {
  std::string local;
  std::string remote;
};

/// The way that packets to `peer` take, or empty addresses if there is none. Sends none.
RouteEnds route_to(const Address& peer);

/// A TCP socket that is bound, and does not block.
struct BoundSocket {
  Fd socket;
  /// By number, with the port that was taken. `::` takes IPv4 too.
  Address address;
};

/// One socket for each IP address of `address`'s host that this machine has, all on one port.
/// Throws an `Error` that names `purpose` if there is none, or the port is in use.
std::vector<BoundSocket> bind_sockets(const Address& address, std::string_view purpose);

}  // namespace farside::services
