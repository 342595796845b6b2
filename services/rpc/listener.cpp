#include "rpc/listener.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <limits>

namespace farside::services {
namespace {

int open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, std::numeric_limits<int>::max()));
}

}  // namespace

Listener::Listener(std::vector<Fd> sockets, Handlers handlers)
    : sockets_(std::move(sockets)),
      handlers_(std::move(handlers)),
      spare_(fcntl(sockets_.front().get(), F_DUPFD_CLOEXEC, 0)),
      thread_([this] { run(); }) {}

Listener::~Listener() {
  stopping_ = true;
  // This wakes the thread's poll.
  for (const Fd& socket : sockets_) shutdown(socket.get(), SHUT_RDWR);
  thread_.join();
}

void Listener::run() {
  std::vector<pollfd> sources;
  sources.reserve(sockets_.size());
  for (const Fd& socket : sockets_) sources.push_back({.fd = socket.get(), .events = POLLIN});
  while (!stopping_) {
    bool moved = false;
    if (poll(sources.data(), sources.size(), -1) > 0 && !stopping_) {
      for (const pollfd& source : sources) moved |= source.revents != 0 && accept_from(source.fd);
    }
    // The kernel does not tell when a descriptor is closed.
    if (!moved && !stopping_) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

bool Listener::accept_from(int socket) {
  const auto duplicate = [socket] { return Fd(fcntl(socket, F_DUPFD_CLOEXEC, 0)); };
  if (!spare_) spare_ = duplicate();
  // A new descriptor takes the lowest free number, so clients are served on none of the last
  // `reserve` numbers. The first third of those are for refusals, and the rest for the process.
  const int limit = open_file_limit();
  const int reserve = std::max(12, limit / 16);
  const int lowest_free = duplicate().get();
  const int room = lowest_free < 0 ? 0 : limit - lowest_free;
  const bool is_short = room <= reserve;
  if (std::exchange(short_, is_short) != is_short) handlers_.shortage_changed(is_short, limit);
  if (room <= reserve * 2 / 3) {
    // If no refusal is open, the process itself has used them up, and may keep them for long.
    if (Clock::now() < refusing_until_) return false;
    spare_ = Fd();
  }

  const int connection = accept4(socket, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (connection < 0) return errno == EAGAIN || errno == ECONNABORTED;
  if (is_short) {
    refusing_until_ = Clock::now() + kRefusalTime;
    handlers_.refuse(connection, limit);
  } else {
    handlers_.serve(connection);
  }
  return true;
}

}  // namespace farside::services
