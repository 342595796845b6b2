#include "bootstrap/agent_socket.hpp"

#include <sys/un.h>
#include <unistd.h>

#include <cstddef>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"

namespace farside::bootstrap {
namespace {

/// A new socket on which `attach`, bind or connect, has succeeded. Empty if it failed with `usual`.
Fd open_socket(std::string_view name, int (*attach)(int, const sockaddr*, socklen_t), int usual) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t copied = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + copied);
  Fd result(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (result && TEMP_FAILURE_RETRY(
                    attach(result.get(), reinterpret_cast<sockaddr*>(&address), length)) == 0) {
    return result;
  }
  if (errno != usual) fail_errno("open the agent's socket");
  return {};
}

}  // namespace

Fd listen_as_agent(std::string_view name) {
  Fd result = open_socket(name, bind, EADDRINUSE);
  if (result && listen(result.get(), kMaxRanksPerHost) != 0) fail_errno("listen for ranks");
  return result;
}

Fd connect_to_agent(std::string_view name) {
  Fd result = open_socket(name, connect, ECONNREFUSED);
  if (result && peer_of(result.get()).uid != geteuid()) {
    fail(ErrorCode::kDenied, "the agent's socket '", printable(name), "' belongs to user ",
         peer_of(result.get()).uid, "; choose another FARSIDE_JOB");
  }
  return result;
}

ucred peer_of(int socket) {
  ucred peer{.pid = 0, .uid = static_cast<uid_t>(-1)};
  socklen_t length = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length);
  return peer;
}

}  // namespace farside::bootstrap
