#include "support/network.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/failure.hpp"
#include "support/process.hpp"

namespace farside::test {
namespace {

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<std::uint16_t>(port)),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

FreePort::FreePort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in local = loopback(0);
  socklen_t length = sizeof local;
  const int on = 1;
  if (bind(socket_.get(), reinterpret_cast<sockaddr*>(&local), length) != 0 ||
      getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&local), &length) != 0 ||
      setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0) {
    fail_errno("find a free port");
  }
  port_ = ntohs(local.sin_port);
}

std::string FreePort::address() const { return concat("127.0.0.1:", port_); }

void FreePort::occupy() const {
  if (listen(socket_.get(), 1) != 0) fail_errno("listen");
}

Fd FreePort::call() const {
  Fd client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in server = loopback(port_);
  if (connect(client.get(), reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0)
    return {};
  return client;
}

std::string FreePort::http_get(const std::string& path, const std::string& token) const {
  const Fd client = call();
  const timeval limit{.tv_sec = kDeadline.count()};
  setsockopt(client.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  const std::string request =
      concat("GET ", path, " HTTP/1.0\r\n",
             token.empty() ? "" : concat("Authorization: Bearer ", token, "\r\n"), "\r\n");
  if (send(client.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) return {};
  std::string response;
  std::array<char, 4096> block{};
  for (ssize_t length = 0; (length = read(client.get(), block.data(), block.size())) > 0;) {
    response.append(block.data(), length);
  }
  constexpr std::string_view kBlankLine = "\r\n\r\n";
  const std::size_t headers_end = response.find(kBlankLine);
  return headers_end == std::string::npos ? "" : response.substr(headers_end + kBlankLine.size());
}

}  // namespace farside::test
