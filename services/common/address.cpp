#include "common/address.hpp"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/failure.hpp"
#include "base/interfaces.hpp"
#include "base/socket.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

ResolvedAddress resolve(const Address& address, int socket_type) {
  return {address.host, concat(address.port), socket_type};
}

/// Each once, in the resolver's order.
std::vector<std::string> numbers_of(const Address& address) {
  std::vector<std::string> numbers;
  const ResolvedAddress list = resolve(address, SOCK_STREAM);
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    std::string number = number_of(entry->ai_addr);
    if (std::find(numbers.begin(), numbers.end(), number) == numbers.end()) {
      numbers.push_back(std::move(number));
    }
  }
  return numbers;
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

RouteEnds route_to(const Address& peer) {
  const ResolvedAddress list = resolve(peer, SOCK_DGRAM);
  RouteEnds link_local;
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    const Fd probe(socket(entry->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage storage{};
    auto* local = reinterpret_cast<sockaddr*>(&storage);
    socklen_t length = sizeof storage;
    if (connect(probe.get(), entry->ai_addr, entry->ai_addrlen) == 0 &&
        getsockname(probe.get(), local, &length) == 0) {
      RouteEnds ends{number_of(local), number_of(entry->ai_addr)};
      if (!is_link_local(ends.local)) return ends;
      if (link_local.local.empty()) link_local = ends;
    }
  }
  if (link_local.local.empty()) return {};
  // Other hosts are given this address, so any other of the same interface is better.
  link_local.local =
      address_of_interface(interface_with_address(link_local.local), link_local.local);
  return link_local;
}

std::vector<BoundSocket> bind_sockets(const Address& address, std::string_view purpose) {
  const std::string action = concat("listen on ", address.text(), " for ", purpose);
  const std::vector<std::string> hosts =
      address.is_wildcard() ? std::vector<std::string>{"::", "0.0.0.0"} : numbers_of(address);
  if (hosts.empty())
    fail(ErrorCode::kInvalidArgument, "cannot ", action, ": the host is not known");
  std::vector<BoundSocket> bound;
  int problem = 0;
  for (const std::string& host : hosts) {
    Address own{host, bound.empty() ? address.port : bound.front().address.port};
    const ResolvedAddress entry = resolve(own, SOCK_STREAM);
    Fd socket(::socket(entry->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int on = 1;
    const int off = 0;
    if (socket && setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        (entry->ai_family != AF_INET6 ||
         setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) == 0) &&
        bind(socket.get(), entry->ai_addr, entry->ai_addrlen) == 0) {
      own.port = port_of(socket);
      bound.push_back({std::move(socket), std::move(own)});
      if (address.is_wildcard()) break;
    } else if (problem = errno; problem == EADDRINUSE) {
      fail(ErrorCode::kSystem, "cannot ", action, ": the port is already in use; choose another");
    }
  }
  if (bound.empty()) fail_errno(action, problem);
  return bound;
}

}  // namespace farside::services
