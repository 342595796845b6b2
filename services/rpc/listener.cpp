#include "rpc/listener.hpp"

#include "base/process.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>

#include "base/bytes.hpp"
#include "base/socket.hpp"

namespace farside::services {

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
  // A caller that says nothing is not accepted for some seconds, and costs nothing meanwhile.
  for (const Fd& socket : sockets_) set_option(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, 5);
  std::vector<pollfd> sources;
  for (TimePoint next_tick; !stopping_;) {
    if (handlers_.tick && Clock::now() >= next_tick) {
      handlers_.tick();
      next_tick = Clock::now() + std::chrono::seconds(1);
    }
    sources.clear();
    for (const Caller& caller : callers_) sources.push_back({caller.socket.get(), POLLIN});
    for (const Fd& socket : sockets_) sources.push_back({socket.get(), POLLIN});
    bool moved = false;
    if (poll(sources.data(), sources.size(), handlers_.tick ? 1000 : -1) > 0 && !stopping_) {
      auto source = sources.begin();
      moved = callers_.remove_if(
                  [&](Caller& caller) { return source++->revents != 0 && hear(caller); }) != 0;
      for (; source != sources.end(); ++source) {
        moved |= source->revents != 0 && accept_from(source->fd);
      }
    }
    // The kernel does not tell when a descriptor is closed.
    if (!moved && !stopping_) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

bool Listener::hear(Caller& caller) const {
  constexpr std::size_t kRecordHeaderBytes = 5;
  std::array<char, 8192> bytes;
  const ssize_t count = recv(caller.socket.get(), bytes.data(), bytes.size(), MSG_PEEK);
  if (count <= 0) return count == 0 || errno != EAGAIN;
  // It is readable with less than was waited for only once the caller has closed it.
  if (count < caller.awaited_bytes) return true;
  const std::string_view greeting(bytes.data(), count);
  std::size_t whole = is_tls(greeting) ? kRecordHeaderBytes : 1;
  if (is_tls(greeting) && greeting.size() >= whole) {
    whole = std::min(whole + ntohs(load<std::uint16_t>(&bytes[3])), bytes.size());
  }
  const bool complete = greeting.size() >= whole;
  const int awaited = complete ? 1 : static_cast<int>(whole);
  if (std::exchange(caller.awaited_bytes, awaited) != awaited) {
    set_option(caller.socket, SOL_SOCKET, SO_RCVLOWAT, awaited);
  }
  if (complete) handlers_.serve(std::move(caller.socket), greeting, caller.limit);
  return complete;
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
  if (std::exchange(short_, is_short) != is_short) handlers_.shortage_changed(is_short ? limit : 0);
  if (room <= reserve * 2 / 3) {
    // If no refusal is open, the process itself has used them up, and may keep them for long.
    if (Clock::now() < refusing_until_) return false;
    spare_ = Fd();
  }

  Caller caller{Fd(accept4(socket, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)),
                is_short ? limit : 0};
  if (!caller.socket) return errno == EAGAIN || errno == ECONNABORTED;
  if (is_short) refusing_until_ = Clock::now() + kRefusalTime;
  if (hear(caller)) return true;
  callers_.push_back(std::move(caller));
  if (std::ssize(callers_) > std::clamp(limit / 16, 2, 64)) {
    callers_.pop_front();
    handlers_.dropped();
  }
  return true;
}

}  // namespace farside::services
