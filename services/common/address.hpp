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
};

/// The local IP address from which packets to `peer` leave, or "" if there is no route. Sends none.
std::string local_address_towards(const Address& peer);

/// Throws an `Error` that gives the reason if nothing can listen on `address`. gRPC and the HTTP
/// server only say that they failed.
void check_can_listen(const Address& address, std::string_view purpose);

}  // namespace farside::services
