// A rank's frames to a gateway. An input is what comes back for an atomic.

#include <poll.h>
#include <sys/socket.h>

#include "base/socket.hpp"
#include "exposure/client_connection.hpp"
#include "target.hpp"

namespace farside::fuzz {
namespace {

constexpr RecordHeader kValueHeader{RecordKind::kResponse, 0, 8};

}  // namespace

std::vector<std::string> seeds() {
  return {packed(tcp::FrameHeader{.body_bytes = 16}, kValueHeader, std::uint64_t{5})};
}

void try_input(std::string_view input) {
  static const Fd listener = tcp::listen_on("127.0.0.1", 1);
  ClientConnection client("127.0.0.1", port_of(listener));
  pollfd calling{listener.get(), POLLIN};
  poll(&calling, 1, -1);
  const Fd rank(accept(listener.get(), nullptr, nullptr));
  send(rank.get(), input.data(), input.size(), MSG_DONTWAIT);
  shutdown(rank.get(), SHUT_WR);
  const std::uint64_t earlier = client.atomic({}, 0, {.width = 8});
  require(input.find(packed(kValueHeader)) != std::string_view::npos &&
              input.find(packed(earlier)) != std::string_view::npos,
          "only a whole response gives a value");
}

}  // namespace farside::fuzz
