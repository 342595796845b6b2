#include "transport/tcp/stream.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <system_error>
#include <utility>

#include "base/failure.hpp"
#include "base/socket.hpp"

namespace farside::tcp {
namespace {

[[noreturn]] void fail_stream() {
  fail(ErrorCode::kUnreachable, std::generic_category().message(errno));
}

std::size_t bytes_moved(ssize_t result) {
  if (result < 0 && errno != EAGAIN && errno != EINTR) fail_stream();
  return result < 0 ? 0 : result;
}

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

std::size_t SocketStream::write(std::span<const iovec> parts) {
  const msghdr message{.msg_iov = const_cast<iovec*>(parts.data()), .msg_iovlen = parts.size()};
  return bytes_moved(sendmsg(socket_.get(), &message, MSG_NOSIGNAL));
}

std::size_t SocketStream::read(std::span<std::byte> to) {
  const ssize_t result = recv(socket_.get(), to.data(), to.size(), 0);
  if (result == 0) fail(ErrorCode::kUnreachable, "it has closed the connection");
  return bytes_moved(result);
}

Fd listen_on(const std::string& host, int backlog) {
  auto [listener, address] = open_socket(host, 0);
  if (bind(listener.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listener.get(), backlog) != 0) {
    fail_errno(concat("listen on ", host));
  }
  return std::move(listener);
}

Fd connect_to(const std::string& host, int port) {
  auto [connecting, address] = open_socket(host, port);
  if (connect(connecting.get(), address->ai_addr, address->ai_addrlen) != 0 &&
      errno != EINPROGRESS) {
    fail_stream();
  }
  return std::move(connecting);
}

}  // namespace farside::tcp
