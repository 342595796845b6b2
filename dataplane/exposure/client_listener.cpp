#include "exposure/client_listener.hpp"

#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <tuple>

#include "base/clock.hpp"
#include "base/random.hpp"
#include "base/service_thread.hpp"
#include "base/socket.hpp"

namespace farside {

ClientListener::Client::Client(Fd accepted, PeerContext& context, const ClientSecrets& secrets)
    : socket(accepted.get()), peer(Error::kNoRank, context), last_active_ns(monotonic_ns()) {
  auto stream =
      std::make_unique<tcp::StreamLink>(std::make_unique<tcp::SocketStream>(std::move(accepted)));
  link = stream.get();
  const auto find_secret = [&secrets](std::string_view identity) -> std::optional<Secret> {
    if (identity == kReaderIdentity) return secrets.reader;
    if (identity == kWriterIdentity) return secrets.writer;
    return std::nullopt;
  };
  auto made = std::make_unique<SingleLinkConnection>(std::move(stream),
                                                     crypto_library().server(find_secret), peer);
  connection = made.get();
  peer.writer.connect(std::move(made));
}

ClientListener::ClientListener(Parts parts)
    : guard_(std::move(parts.guard)),
      refused_handshakes_(parts.refused_handshakes),
      secrets_(random_value<ClientSecrets>()),
      context_{.router = std::move(parts.router), .max_unsent_frames = 2},
      listener_(tcp::listen_on(parts.host, parts.ports)),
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
  std::array<pollfd, kMaxClients + kMaxHandshakes + 2> sources{
      {{stop_.fd(), POLLIN}, {listener_.get(), POLLIN}}};
  std::size_t count = 2;
  int timeout_ms = -1;
  for (const Client& client : clients_) {
    const bool sending = client.link->unsent() != 0;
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
    if (client.connection->refused()) refused_handshakes_.add_concurrently(1);
    return client.peer.failed();
  });
  if (sources[1].revents != 0) accept_client();
  drop_surplus(true, kMaxClients);
  drop_surplus(false, kMaxHandshakes);
  return true;
}

void ClientListener::attend(Client& client, bool readable) {
  bool moved = client.link->send_more();
  if (!client.peer.held.empty()) client.peer.resume_held();
  if (readable) moved |= client.link->receive_more();
  client.peer.advance();
  if (moved) client.last_active_ns = monotonic_ns();
}

void ClientListener::accept_client() {
  Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
    fail_errno("accept a guest");
  }
  clients_.emplace_back(std::move(socket), context_, secrets_);
}

void ClientListener::drop_surplus(bool established, std::size_t most) {
  if (clients_.size() <= most) return;
  const auto is_of_kind = [&](const Client& client) {
    return client.connection->link().established() == established;
  };
  const auto worth = [&](const Client& client) {
    return std::tuple(!is_of_kind(client), !client.connection->link().identity().empty(),
                      client.peer.authorized, client.last_active_ns);
  };
  while (std::cmp_greater(std::count_if(clients_.begin(), clients_.end(), is_of_kind), most)) {
    clients_.erase(std::min_element(clients_.begin(), clients_.end(), [&](auto& one, auto& other) {
      return worth(one) < worth(other);
    }));
    if (!established) refused_handshakes_.add_concurrently(1);
  }
}

}  // namespace farside
