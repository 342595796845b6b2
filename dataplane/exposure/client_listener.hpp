#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "base/timer_fd.hpp"
#include "exposure/client_records.hpp"
#include "protocol/peer.hpp"
#include "session/single_link.hpp"
#include "telemetry/status_page.hpp"
#include "transport/tcp/link.hpp"

namespace farside {

/// Where clients connect to a rank: a listening socket and a thread. They share no connection with
/// the job's own traffic, and of its locks only those of the stripes that they update.
///
/// Nothing is read from a client while one of its records is held. So whatever it does, it costs
/// the frame that it is sending, that frame's held records, and a few frames of responses.
class ClientListener {
 public:
  /// Of those that have finished the handshake, and of those that have not. One more takes the
  /// place of the one of its kind that has been quiet longest, and has proved least.
  static constexpr std::size_t kMaxClients = 32;
  static constexpr std::size_t kMaxHandshakes = 16;

  struct Parts {
    /// An IP address, of which it takes a free one of `ports`.
    std::string host;
    PortRange ports;
    telemetry::Counter& refused_handshakes;
    RecordRouter router;
    /// Called with `attend`, which it must call. That runs the router's handlers for one client,
    /// and does not block.
    std::function<void(const std::function<void()>& attend)> guard;
  };
  explicit ClientListener(Parts parts);
  ~ClientListener();

  [[nodiscard]] int port() const noexcept { return port_; }
  [[nodiscard]] const ClientSecrets& secrets() const noexcept { return secrets_; }

 private:
  struct Client {
    Client(Fd accepted, PeerContext& context, const ClientSecrets& secrets);

    int socket;
    Peer peer;
    tcp::StreamLink* link;
    SingleLinkConnection* connection;
    std::uint64_t last_active_ns;
  };

  void run() noexcept;
  /// False once the listener is to close.
  bool serve_round();
  void accept_client();
  void drop_surplus(bool established, std::size_t most);
  static void attend(Client& client, bool readable);

  std::function<void(const std::function<void()>&)> guard_;
  telemetry::Counter& refused_handshakes_;
  const ClientSecrets secrets_;
  PeerContext context_;
  Fd listener_;
  int port_;
  TimerFd stop_;
  std::list<Client> clients_;
  std::thread thread_;
};

}  // namespace farside
