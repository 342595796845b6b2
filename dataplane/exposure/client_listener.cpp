#include "exposure/client_listener.hpp"

#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <tuple>

#include "base/clock.hpp"
#include "base/service_thread.hpp"
#include "base/socket.hpp"

namespace farside {

ClientListener::Client::Client(Fd accepted, PeerContext& context)
    : socket(accepted.get()), peer(Error::kNoRank, context), last_active_ns(monotonic_ns()) {
  auto made = std::make_unique<tcp::StreamConnection>(
      std::make_unique<tcp::SocketStream>(std::move(accepted)), peer);
  connection = made.get();
  peer.writer.connect(std::move(made));
}

ClientListener::ClientListener(Parts parts)
    : guard_(std::move(parts.guard)),
      context_{.router = std::move(parts.router), .max_unsent_frames = 2},
      listener_(tcp::listen_on(parts.host, kMaxClients)),
      port_(port_of(listener_)),
      thread_(start_service_thread("the thread that serves guests", [this] { run(); })) {}

ClientListener::~ClientListener() {
  stop_.set(monotonic_ns());
  thread_.join();
}

void ClientListener::run() noexcept {
  pthread_setname_np(pthread_self(), "farside-guests");
  ask_for_short_slices();
  for (bool open = true; open;) {
    try {
      open = serve_round();
    } catch (const std::exception&) {
      // Memory or descriptors have run out. The job needs them more than its clients do.
      clients_.clear();
      pollfd stop{stop_.fd(), POLLIN};
      poll(&stop, 1, 100);
    }
  }
}

bool ClientListener::serve_round() {
  std::array<pollfd, kMaxClients + 2> sources{{{stop_.fd(), POLLIN}, {listener_.get(), POLLIN}}};
  std::size_t count = 2;
  int timeout_ms = -1;
  for (const Client& client : clients_) {
    const bool sending = client.connection->has_unsent();
    const bool holding = !client.peer.held.empty();
    const int wanted = (holding ? POLLRDHUP : POLLIN) | (sending ? POLLOUT : 0);
    sources[count++] = {client.socket, static_cast<short>(wanted)};
    // No event tells that a stripe's lock has been released.
    if (holding && !sending) timeout_ms = 1;
  }
  if (poll(sources.data(), count, timeout_ms) < 0 && errno != EINTR) fail_errno("wait for guests");
  if (sources[0].revents != 0) return false;
  const pollfd* source = &sources[2];
  clients_.remove_if([&](Client& client) {
    const int events = source++->revents;
    // The write of a client that has given up could be applied after one that it has made since.
    if ((events & (POLLHUP | POLLRDHUP | POLLERR)) != 0) return true;
    if (events != 0 || !client.peer.held.empty()) {
      guard_([&] { attend(client, (events & POLLIN) != 0); });
    }
    return client.peer.failed();
  });
  if (sources[1].revents != 0) accept_client();
  return true;
}

void ClientListener::attend(Client& client, bool readable) {
  bool moved = client.connection->send_more();
  if (!client.peer.held.empty()) client.peer.resume_held();
  if (readable) moved |= client.connection->receive_more();
  client.peer.advance();
  if (moved) client.last_active_ns = monotonic_ns();
}

void ClientListener::accept_client() {
  Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
    fail_errno("accept a guest");
  }
  if (clients_.size() == kMaxClients) {
    clients_.erase(std::min_element(clients_.begin(), clients_.end(), [](auto& one, auto& other) {
      return std::tie(one.peer.authorized, one.last_active_ns) <
             std::tie(other.peer.authorized, other.last_active_ns);
    }));
  }
  clients_.emplace_back(std::move(socket), context_);
}

}  // namespace farside
