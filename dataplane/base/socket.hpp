#pragma once

#include <netdb.h>
#include <sys/socket.h>

#include <memory>
#include <string>

#include "base/fd.hpp"

namespace farside {

/// What `getaddrinfo` has found.
class ResolvedAddress {
 public:
  /// `port` is a number. With `AI_NUMERICHOST` in `flags`, no name is looked up.
  ResolvedAddress(const std::string& host, const std::string& port, int socket_type = SOCK_STREAM,
                  int flags = 0);

  /// The first of a list, or null if there is none. `problem()` then says why.
  [[nodiscard]] const addrinfo* get() const noexcept { return list_.get(); }
  const addrinfo* operator->() const noexcept { return get(); }
  [[nodiscard]] const char* problem() const noexcept { return gai_strerror(problem_); }

 private:
  std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> list_{nullptr, freeaddrinfo};
  int problem_;
};

/// An IPv4 or IPv6 address as text, without its port. Empty for another family.
std::string number_of(const sockaddr* address);

/// The port that the socket is bound to.
int port_of(const Fd& socket);

template <class Value>
void set_option(const Fd& socket, int level, int name, const Value& value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

}  // namespace farside
