#include "base/socket.hpp"

#include <netinet/in.h>

#include <array>

#include "base/failure.hpp"

namespace farside {

ResolvedAddress::ResolvedAddress(const std::string& host, const std::string& port, int socket_type,
                                 int flags) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV | flags, .ai_socktype = socket_type};
  addrinfo* found = nullptr;
  problem_ = getaddrinfo(host.c_str(), port.c_str(), &hints, &found);
  if (problem_ == 0) list_.reset(found);
}

std::string number_of(const sockaddr* address) {
  std::array<char, NI_MAXHOST> number{};
  getnameinfo(address, address->sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in),
              number.data(), number.size(), nullptr, 0, NI_NUMERICHOST);
  return number.data();
}

int port_of(const Fd& socket) {
  sockaddr_in6 bound{};  // The port is at the same place in both families.
  socklen_t length = sizeof bound;
  if (getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &length) != 0) {
    fail_errno("read a socket's port");
  }
  return ntohs(bound.sin6_port);
}

}  // namespace farside
