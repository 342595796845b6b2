// A rank's answers to a gateway. An input is what comes back for an atomic.

#include <unistd.h>

#include "guest/line.hpp"
#include "guest/sockets.hpp"
#include "target.hpp"

namespace farside::fuzz {
namespace {

int listen_on(const Fd& listener) {
  const SocketAddress any = socket_address("127.0.0.1", 0);
  sockaddr_in bound{};
  socklen_t bytes = sizeof bound;
  require(bind(listener.get(), any->ai_addr, any->ai_addrlen) == 0 &&
              listen(listener.get(), 1) == 0 &&
              getsockname(listener.get(), reinterpret_cast<sockaddr*>(&bound), &bytes) == 0,
          "a port is free");
  return ntohs(bound.sin_port);
}

}  // namespace

std::vector<std::string> seeds() { return {packed(GuestAnswer{0, 8}, std::uint64_t{5})}; }

void try_input(std::string_view input) {
  static const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
  static const int port = listen_on(listener);
  GuestLine line("127.0.0.1", port);
  const Fd rank(accept(listener.get(), nullptr, nullptr));
  send(rank.get(), input.data(), input.size(), MSG_DONTWAIT);
  shutdown(rank.get(), SHUT_WR);

  const std::uint64_t earlier = line.atomic({}, 0, {});
  require(input.starts_with(packed(GuestAnswer{0, sizeof earlier}, earlier)),
          "only a whole answer gives a value");
}

}  // namespace farside::fuzz
