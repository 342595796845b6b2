#include "transport/tcp/stream.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <system_error>
#include <utility>

#include "base/failure.hpp"
#include "base/socket.hpp"

namespace farside::tcp {
namespace {

std::pair<Fd, ResolvedAddress> open_socket(const std::string& host, int port) {
  ResolvedAddress address(host, concat(port), SOCK_STREAM, AI_NUMERICHOST);
  if (address.get() == nullptr) {
    fail(ErrorCode::kUnreachable, '\'', printable(host), "' is no IP address");
  }
  Fd opened(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!opened) fail_errno("open a socket");
  return {std::move(opened), std::move(address)};
}

}  // namespace

SocketStream::SocketStream(Fd socket) : socket_(std::move(socket)) {
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
}

SocketStream::SocketStream(const std::string& host, int port) {
  auto [opened, address] = open_socket(host, port);
  socket_ = std::move(opened);
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  if (connect(socket_.get(), address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) {
    problem_ = errno;
  }
}

std::size_t SocketStream::write(Bytes from) {
  if (problem_ != 0) return from.size();
  const ssize_t result = send(socket_.get(), from.data(), from.size(), MSG_NOSIGNAL);
  if (result >= 0) [[likely]] {
    written_ += result;
    return result;
  }
  if (errno == EAGAIN || errno == EINTR) return 0;
  problem_ = errno;
  // Makes it readable, whatever the failure was.
  shutdown(socket_.get(), SHUT_RDWR);
  return from.size();
}

std::size_t SocketStream::read(std::span<std::byte> to) {
  const ssize_t result = recv(socket_.get(), to.data(), to.size(), 0);
  if (result > 0) return result;
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  if (problem_ == 0 && result < 0) problem_ = errno;
  throw Error(
      ErrorCode::kUnreachable, Error::kNoRank,
      problem_ == 0 ? "it has closed the connection" : std::generic_category().message(problem_));
}

bool SocketStream::reaches_host() const {
  tcp_info info{};
  socklen_t length = sizeof info;
  int unacknowledged = 0;
  ioctl(socket_.get(), SIOCOUTQ, &unacknowledged);
  // A firewall may pass TCP's own handshake and nothing else.
  return std::cmp_less(unacknowledged, written_) &&
         getsockopt(socket_.get(), IPPROTO_TCP, TCP_INFO, &info, &length) == 0 &&
         info.tcpi_state == TCP_ESTABLISHED && info.tcpi_retransmits == 0;
}

bool SocketStream::is_draining() {
  int queued = 0;
  ioctl(socket_.get(), SIOCOUTQ, &queued);
  const std::uint64_t delivered = written_ - queued;
  return std::exchange(delivered_, delivered) != delivered && queued != 0;
}

Fd listen_on(const std::string& host, const PortRange& ports) {
  for (int port = ports.first; port <= ports.last; ++port) {
    auto [listener, address] = open_socket(host, port);
    // An earlier job's connections keep the port in TIME_WAIT.
    if (port != 0) set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    // A caller that says nothing is not accepted for some seconds, and costs nothing meanwhile.
    set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 5);
    if (bind(listener.get(), address->ai_addr, address->ai_addrlen) == 0 &&
        listen(listener.get(), SOMAXCONN) == 0) {
      return std::move(listener);
    }
    if (errno != EADDRINUSE || port == 0) fail_errno(concat("listen on ", host, ", port ", port));
  }
  fail(ErrorCode::kSystem, "cannot listen on ", host, ": the ports ", ports.text(), " of ",
       ports.variable,
       " are all in use; each rank of a host needs one, and of --port-range one more if it exposes "
       "memory");
}

}  // namespace farside::tcp
