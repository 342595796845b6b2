#include "rpc/probation.hpp"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <netinet/in.h>

#include <thread>

#include "base/socket.hpp"

namespace farside::services {
namespace {

std::uint64_t cookie_of(int socket) {
  std::uint64_t cookie = 0;
  socklen_t length = sizeof cookie;
  getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &length);
  return cookie;
}

}  // namespace

Address far_end_of(int socket) {
  sockaddr_in6 peer{};  // The port is at the same place in both families.
  socklen_t length = sizeof peer;
  getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &length);
  const std::string host = number_of(reinterpret_cast<sockaddr*>(&peer));
  return {host.starts_with("::ffff:") ? host.substr(7) : host, ntohs(peer.sin6_port)};
}

bool Probation::add(int connection) {
  bool ended = false;
  std::unique_lock lock(mutex_);
  while (entries_.size() >= places_) {
    const Entry& oldest = entries_.front();
    const bool open = cookie_of(oldest.socket) == oldest.cookie;
    if (open && Clock::now() < oldest.since + least_time_) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      lock.lock();
      continue;
    }
    // A duplicate cannot become another socket between the check and the shutdown.
    const Fd held(open ? fcntl(oldest.socket, F_DUPFD_CLOEXEC, 0) : -1);
    ended = cookie_of(held.get()) == oldest.cookie && shutdown(held.get(), SHUT_RDWR) == 0;
    entries_.pop_front();
  }
  entries_.push_back({connection, cookie_of(connection), far_end_of(connection), Clock::now()});
  return ended;
}

void Probation::release(const Address& peer) {
  const std::lock_guard lock(mutex_);
  entries_.remove_if([&](const Entry& entry) {
    return entry.peer.port == peer.port && entry.peer.host == peer.host;
  });
}

void Probation::note_call(const Address& peer) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    entry.has_called |= entry.peer.port == peer.port && entry.peer.host == peer.host;
  }
}

std::vector<Address> Probation::take_closed() {
  std::vector<Address> callers;
  const std::lock_guard lock(mutex_);
  entries_.remove_if([&](const Entry& entry) {
    const bool closed = cookie_of(entry.socket) != entry.cookie;
    if (closed && !entry.has_called) callers.push_back(entry.peer);
    return closed;
  });
  return callers;
}

Address address_of_peer(const std::string& peer) {
  const std::string address = peer.substr(peer.find(':') + 1);
  const std::size_t colon = address.rfind(':');
  return {absl::StrReplaceAll(address.substr(0, colon),
                              {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}, {"%25", "%"}}),
          static_cast<int>(std::strtol(address.c_str() + colon + 1, nullptr, 10))};
}

}  // namespace farside::services
