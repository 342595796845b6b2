#pragma once

#include <string>
#include <string_view>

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
  /// Whether it stands for all of a listener's interfaces.
  [[nodiscard]] bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }
};

/// The IP addresses at both ends of a connection.
struct Route {
  std::string local;
  std::string remote;
};

/// The way that packets to `peer` take, or empty addresses if there is none. Sends none.
Route route_to(const Address& peer);

/// Throws an `Error` that gives the reason if nothing can listen on `address`. gRPC and the HTTP
/// server only say that they failed.
void check_can_listen(const Address& address, std::string_view purpose);

}  // namespace farside::services
