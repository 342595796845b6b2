#pragma once

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <memory>
#include <string>

#include "base/failure.hpp"
#include "base/fd.hpp"

namespace farside {

using SocketAddress = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

/// `host` is an IP address. No name is looked up.
inline SocketAddress socket_address(const std::string& host, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), concat(port).c_str(), &hints, &found) != 0) {
    fail(ErrorCode::kUnreachable, '\'', printable(host), "' is no IP address");
  }
  return {found, freeaddrinfo};
}

template <class Value>
void set_option(const Fd& socket, int level, int name, const Value& value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

}  // namespace farside
