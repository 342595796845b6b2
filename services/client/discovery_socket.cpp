#include "client/discovery_socket.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <set>

#include "base/failure.hpp"
#include "bootstrap/agent_socket.hpp"
#include "bootstrap/channel.hpp"
#include "bootstrap/gathered.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

std::string discovery_prefix() { return concat("farside-control-", geteuid(), '-'); }

std::set<std::string> beacon_names() {
  const std::string marker = " @" + discovery_prefix();
  std::set<std::string> names;
  std::ifstream sockets("/proc/net/unix");
  for (std::string line; std::getline(sockets, line);) {
    if (const std::size_t at = line.find(marker); at != std::string::npos) {
      names.insert(line.substr(at + 2));
    }
  }
  return names;
}

std::optional<Access> ask_discovery_socket(const std::string& name) {
  constexpr int kPatienceMs = 2000;
  Fd socket = bootstrap::connect_to_agent(name);
  if (!socket) return std::nullopt;
  if (pollfd entry{socket.get(), POLLIN}; poll(&entry, 1, kPatienceMs) != 1) {
    std::fprintf(stderr, "farside: the agent with pid %d does not answer; is it stopped?\n",
                 bootstrap::peer_of(socket.get()).pid);
    return std::nullopt;
  }
  const std::optional<bootstrap::Received> answer = bootstrap::Channel(std::move(socket)).receive();
  if (!answer || answer->descriptors.empty()) return std::nullopt;
  const bootstrap::Gathered fields(answer->descriptors.front());
  const auto field = [&](std::size_t index) {
    return std::string(index < fields.size() ? fields[index] : "");
  };
  return Access{Address::parse(field(0)), field(1), {field(2), field(3), field(4), field(5)}};
}

}  // namespace

DiscoverySocket::DiscoverySocket(EventLoop& loop, const Access& access)
    : access_(access),
      socket_(bootstrap::listen_as_agent(discovery_prefix() + random_hex(12))),
      watch_(loop, socket_.get(), [this] { answer(); }) {
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
}

void DiscoverySocket::answer() const {
  Fd caller(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!caller || bootstrap::peer_of(caller.get()).uid != geteuid()) return;
  const std::string address = access_.address.text();
  try {
    const Tls tls = access_.resolved_tls();
    const std::array<std::string_view, 6> fields{address, access_.authorization, tls.certificate,
                                                 tls.key, tls.authority,         tls.server_name};
    bootstrap::Channel(std::move(caller))
        .send(bootstrap::Exchanged{}, {bootstrap::Gathered::create(fields).get()});
  } catch (const Error&) {
    // The caller finds its socket closed, and the job goes on.
  }
}

std::vector<Access> find_embedded_services() {
  std::vector<Access> found;
  for (const std::string& name : beacon_names()) {
    try {
      if (auto access = ask_discovery_socket(name)) found.push_back(std::move(*access));
    } catch (const Error&) {
      // Another user's socket with such a name, or another release's.
    }
  }
  return found;
}

}  // namespace farside::services
