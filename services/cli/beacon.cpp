#include "cli/beacon.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <set>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "host/agent_socket.hpp"
#include "host/channel.hpp"
#include "host/gathered.hpp"

namespace farside::cli {
namespace {

std::string beacon_prefix() { return concat("farside-control-", geteuid(), '-'); }

std::set<std::string> beacon_names() {
  const std::string marker = " @" + beacon_prefix();
  std::set<std::string> names;
  std::ifstream sockets("/proc/net/unix");
  for (std::string line; std::getline(sockets, line);) {
    if (const std::size_t at = line.find(marker); at != std::string::npos) {
      names.insert(line.substr(at + 2));
    }
  }
  return names;
}

std::optional<services::Access> ask_beacon(const std::string& name) {
  constexpr int kPatienceMs = 2000;
  Fd socket = host::connect_to_agent(name);
  if (!socket) return std::nullopt;
  if (pollfd entry{socket.get(), POLLIN}; poll(&entry, 1, kPatienceMs) != 1) {
    std::fprintf(stderr, "farside: the agent with pid %d does not answer; is it stopped?\n",
                 host::peer_of(socket.get()).pid);
    return std::nullopt;
  }
  const std::optional<host::Received> answer = host::Channel(std::move(socket)).receive();
  if (!answer || answer->descriptors.empty()) return std::nullopt;
  const host::Gathered fields(answer->descriptors.front());
  const auto field = [&](std::size_t index) {
    return std::string(index < fields.size() ? fields[index] : "");
  };
  return services::Access{
      services::Address::parse(field(0)), field(1), {field(2), field(3), field(4), field(5)}};
}

}  // namespace

Beacon::Beacon(services::EventLoop& loop, const services::Access& access)
    : access_(access),
      socket_(host::listen_as_agent(beacon_prefix() + services::random_hex(12))),
      watch_(loop, socket_.get(), [this] { answer(); }) {
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
}

void Beacon::answer() const {
  Fd caller(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!caller || host::peer_of(caller.get()).uid != geteuid()) return;
  const std::string address = access_.address.text();
  const services::Tls& tls = access_.tls;
  const std::array<std::string_view, 6> fields{address, access_.authorization, tls.certificate,
                                               tls.key, tls.authority,         tls.server_name};
  try {
    host::Channel(std::move(caller))
        .send(host::Exchanged{}, {host::Gathered::create(fields).get()});
  } catch (const Error&) {
    // The caller finds its socket closed, and the job goes on.
  }
}

std::vector<services::Access> find_embedded_services() {
  std::vector<services::Access> found;
  for (const std::string& name : beacon_names()) {
    try {
      if (auto access = ask_beacon(name)) found.push_back(std::move(*access));
    } catch (const Error&) {
      // Another user's socket with such a name, or another release's.
    }
  }
  return found;
}

}  // namespace farside::cli
