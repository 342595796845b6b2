#include "common/address.hpp"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/failure.hpp"
#include "base/fd.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

using Resolved = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Resolved resolve(const Address& address, int socket_type) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = socket_type};
  addrinfo* list = nullptr;
  const int problem =
      getaddrinfo(address.host.c_str(), concat(address.port).c_str(), &hints, &list);
  return {problem == 0 ? list : nullptr, freeaddrinfo};
}

std::string number_of(const sockaddr* address, socklen_t length) {
  std::array<char, NI_MAXHOST> number{};
  getnameinfo(address, length, number.data(), number.size(), nullptr, 0, NI_NUMERICHOST);
  return number.data();
}

}  // namespace

Address Address::parse(std::string_view text) {
  const std::string_view plain = trim(text);
  const std::size_t colon = plain.rfind(':');
  std::string_view host = plain.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  int port = 0;
  if (colon == std::string_view::npos || host.empty() || plain_text(host) != host ||
      host.find_first_of(bracketed ? " /,[]" : " /,[]:") != std::string_view::npos ||
      !absl::SimpleAtoi(std::string(plain.substr(colon + 1)), &port) || port < 0 || port > 65535) {
    fail(ErrorCode::kInvalidArgument, quote(text),
         " is not an address such as node1:7400, 10.0.0.1:7400 or [::1]:7400");
  }
  return {std::string(host), port};
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? concat(host, ':', port)
                                             : concat('[', host, "]:", port);
}

bool Address::is_loopback() const {
  in_addr number{};
  if (inet_pton(AF_INET, host.c_str(), &number) == 1) {
    return ntohl(number.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "::1" || absl::EqualsIgnoreCase(host, "localhost");
}

Route route_to(const Address& peer) {
  const Resolved list = resolve(peer, SOCK_DGRAM);
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    const Fd probe(socket(entry->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage storage{};
    auto* local = reinterpret_cast<sockaddr*>(&storage);
    socklen_t length = sizeof storage;
    if (connect(probe.get(), entry->ai_addr, entry->ai_addrlen) == 0 &&
        getsockname(probe.get(), local, &length) == 0) {
      return {number_of(local, length), number_of(entry->ai_addr, entry->ai_addrlen)};
    }
  }
  return {};
}

void check_can_listen(const Address& address, std::string_view purpose) {
  const std::string action = concat("listen on ", address.text(), " for ", purpose);
  const Resolved list = resolve(address, SOCK_STREAM);
  if (!list) fail(ErrorCode::kInvalidArgument, "cannot ", action, ": the host is not known");
  int problem = 0;
  bool usable = false;
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    const Fd probe(socket(entry->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (probe && bind(probe.get(), entry->ai_addr, entry->ai_addrlen) == 0) {
      usable = true;
    } else if (problem = errno; problem == EADDRINUSE) {
      fail(ErrorCode::kSystem, "cannot ", action, ": the port is already in use; choose another");
    }
  }
  if (!usable) fail_errno(action, problem);
}

}  // namespace farside::services
