#include "agent/rank_port.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/failure.hpp"
#include "bootstrap/agent_socket.hpp"

namespace farside::services {
namespace {

bool readable(int fd) {
  pollfd entry{.fd = fd, .events = POLLIN};
  return poll(&entry, 1, 0) > 0;
}

}  // namespace

RankConnection::RankConnection(Fd socket, pid_t pid)
    : channel_(std::move(socket)),
      pid_(pid),
      process_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))) {
  // A stopped rank must not stop its agent.
  const timeval limit{.tv_sec = 1};
  setsockopt(channel_.fd(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

void RankConnection::send(bootstrap::Message message,
                          std::initializer_list<int> descriptors) const {
  try {
    channel_.send(std::move(message), descriptors);
  } catch (const Error&) {
    shutdown(channel_.fd(), SHUT_RDWR);
  }
}

void RankConnection::kill() const {
  if (process_) syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
  shutdown(channel_.fd(), SHUT_RDWR);
}

Fd RankConnection::duplicate_socket() const { return Fd(fcntl(channel_.fd(), F_DUPFD_CLOEXEC, 0)); }

RankPort::RankPort(EventLoop& loop, Fd socket, Listener& listener)
    : loop_(loop), listener_(listener), socket_(std::move(socket)) {
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  watch_.emplace(loop_, socket_.get(), [this] { accept_waiting(); });
  accept_waiting();
}

void RankPort::stop_listening() {
  watch_.reset();
  socket_ = Fd();
}

bool RankPort::has_ranks() const {
  return std::any_of(connections_.begin(), connections_.end(),
                     [](const RankConnection& each) { return each.rank.has_value(); });
}

void RankPort::accept_waiting() {
  while (true) {
    Fd socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket && errno == EAGAIN) return;
    if (!socket) fail_errno("accept a rank's connection");
    const ucred peer = bootstrap::peer_of(socket.get());
    if (peer.uid != geteuid()) {
      RankConnection(std::move(socket), 0)
          .send(bootstrap::Refused{ErrorCode::kDenied, "this agent belongs to another user"});
      continue;
    }
    RankConnection& added = connections_.emplace_back(std::move(socket), peer.pid);
    added.socket_watch_.emplace(loop_, added.channel_.fd(), [this, &added] { read(added, false); });
    if (added.process_) {
      added.process_watch_.emplace(loop_, added.process_.get(),
                                   [this, &added] { read(added, true); });
    }
  }
}

void RankPort::read(RankConnection& connection, bool process_ended) {
  bool gone = process_ended;
  while (readable(connection.channel_.fd())) {
    std::optional<bootstrap::Received> received;
    try {
      received = connection.channel_.receive();
    } catch (const Error& error) {
      listener_.on_message(connection, bootstrap::Fail{error.what()});
    }
    if (!received) {
      gone = true;
      break;
    }
    listener_.on_message(connection, std::move(received->message));
  }
  if (!gone) return;
  listener_.on_gone(connection);
  connections_.remove_if([&](const RankConnection& each) { return &each == &connection; });
}

}  // namespace farside::services
