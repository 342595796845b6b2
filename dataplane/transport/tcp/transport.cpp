#include "transport/tcp/transport.hpp"

#include <fcntl.h>
#include <sys/epoll.h>

#include <array>

#include "base/failure.hpp"
#include "base/socket.hpp"
#include "transport/tcp/link.hpp"

namespace farside::tcp {
namespace {

/// A socket for each link, and one epoll for them all.
///
/// The link that has received last is the busy one, and `progress` reads it without asking epoll,
/// which saves a system call for each packet. One that stays busy leaves the epoll until `arm`, so
/// that the kernel has nobody to tell of its packets.
class TcpTransport final : public Transport {
 public:
  TcpTransport(TransportOptions options, const std::string& host, const PortRange& ports)
      : options_(std::move(options)),
        host_(host),
        socket_(listen_on(host, ports)),
        epoll_(epoll_create1(EPOLL_CLOEXEC)) {
    epoll_event event{.events = EPOLLIN, .data{.ptr = nullptr}};
    if (!epoll_ || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket_.get(), &event) != 0) {
      fail_errno("watch the network");
    }
  }

  [[nodiscard]] TransportKind kind() const noexcept override { return TransportKind::kTcp; }
  void listen(Listener& listener) override { listener_ = &listener; }
  [[nodiscard]] std::string address() const override {
    return concat(host_, " port ", port_of(socket_));
  }
  [[nodiscard]] std::string route_to(int peer) const override {
    return std::string(options_.address_of(peer));
  }

  std::unique_ptr<Link> dial(int peer) override {
    const std::string address = route_to(peer);
    try {
      return std::make_unique<WatchedLink>(
          *this, std::make_unique<SocketStream>(address.substr(0, address.find(' ')),
                                                std::stoi(address.substr(address.rfind(' ')))));
    } catch (const std::exception& error) {
      options_.on_fatal(concat("cannot connect to rank ", peer, " at ", address, ": ",
                               without_signature(error.what())));
      throw;
    }
  }

  void resume_accepting() override { watch_port(EPOLLIN); }

  bool progress(std::uint64_t now_ns) override {
    // With no other link, epoll has only callers to report.
    constexpr std::uint64_t kListenPeriodNs = 50'000;
    const bool received = busy_ != nullptr && busy_->receive_more();
    if (received) note_received(*busy_);
    const bool sent = busy_ != nullptr && busy_->unsent() != 0 && send_more(*busy_);
    const bool may_skip = received || (busy_ != nullptr && links_ == 1);
    if (may_skip && now_ns < last_epoll_ns_ + kListenPeriodNs) return received || sent;
    last_epoll_ns_ = now_ns;
    return handle_events() || received || sent;
  }

  bool arm() override {
    streak_ = 0;
    last_epoll_ns_ = 0;
    if (busy_ != nullptr) watch(*busy_);
    return true;
  }
  [[nodiscard]] int event_fd() const override { return epoll_.get(); }

 private:
  /// How often in a row the busy link receives before it leaves the epoll.
  static constexpr int kLongStreak = 32;

  class WatchedLink final : public StreamLink {
   public:
    WatchedLink(TcpTransport& transport, std::unique_ptr<SocketStream> stream)
        : WatchedLink(transport, stream->socket().get(), std::move(stream)) {}
    ~WatchedLink() override {
      if (transport_.busy_ == this) transport_.busy_ = nullptr;
      // A forked child may hold the socket too, and closing it would then not end its events.
      transport_.set_events(*this, 0);
      --transport_.links_;
    }

    void send(SharedBuffer packet) override {
      StreamLink::send(std::move(packet));
      if (unsent() != 0 && events != 0) transport_.watch(*this);
    }

    const int socket;
    /// Those that epoll reports. With none, it is not in the epoll.
    std::uint32_t events = 0;

   private:
    WatchedLink(TcpTransport& transport, int number, std::unique_ptr<SocketStream>&& stream)
        : StreamLink(std::move(stream)), socket(number), transport_(transport) {
      ++transport_.links_;
      transport_.watch(*this);
    }

    TcpTransport& transport_;
  };

  void set_events(WatchedLink& link, std::uint32_t events) {
    if (link.events == events) return;
    epoll_event event{.events = events, .data{.ptr = &link}};
    const int action = events == 0        ? EPOLL_CTL_DEL
                       : link.events == 0 ? EPOLL_CTL_ADD
                                          : EPOLL_CTL_MOD;
    if (epoll_ctl(epoll_.get(), action, link.socket, &event) != 0) give_up("watch a connection");
    link.events = events;
  }
  void watch_port(std::uint32_t events) {
    epoll_event event{.events = events, .data{.ptr = nullptr}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, socket_.get(), &event) != 0) {
      give_up("watch the network");
    }
  }
  void watch(WatchedLink& link) {
    set_events(link, link.unsent() != 0 ? EPOLLIN | EPOLLOUT : EPOLLIN);
  }

  bool send_more(WatchedLink& link) {
    const bool sent = link.send_more();
    if (link.events != 0) watch(link);
    return sent;
  }

  void note_received(WatchedLink& link) {
    if (&link == busy_) {
      if (streak_ < kLongStreak && ++streak_ == kLongStreak) set_events(link, 0);
      return;
    }
    if (busy_ != nullptr) {
      watch(*busy_);
      busy_->release_buffer();
    }
    busy_ = &link;
    streak_ = 0;
  }

  bool handle_events() {
    std::array<epoll_event, 16> events;
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
    bool worked = false;
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      auto* link = static_cast<WatchedLink*>(event.data.ptr);
      if (link == nullptr) {
        worked |= accept_link();
        continue;
      }
      if ((event.events & EPOLLOUT) != 0) worked |= send_more(*link);
      if (event.events != EPOLLOUT && link->receive_more()) {
        note_received(*link);
        worked = true;
      }
    }
    return worked;
  }

  /// One at a time, so that each is read before a flood of others can push it out.
  bool accept_link() {
    if (!listener_->may_accept()) {
      watch_port(0);
      return false;
    }
    if (!spare_) spare_ = Fd(fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0));
    Fd accepted(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!accepted && (errno == EMFILE || errno == ENFILE)) {
      const int problem = errno;
      if (listener_->on_exhausted()) return false;
      if (!spare_) give_up("accept a connection", problem);
      spare_ = Fd();
      accepted = Fd(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    }
    if (!accepted) return false;
    listener_->on_accepted(
        std::make_unique<WatchedLink>(*this, std::make_unique<SocketStream>(std::move(accepted))));
    return true;
  }

  void give_up(const char* action, int problem = errno) const {
    try {
      fail_errno(action, problem);
    } catch (const Error& error) {
      options_.on_fatal(std::string(without_signature(error.what())));
    }
  }

  TransportOptions options_;
  std::string host_;
  Fd socket_;
  Fd epoll_;
  /// Makes room for a caller when descriptors have run out, so that a stranger cannot end the job.
  Fd spare_{fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0)};
  Listener* listener_ = nullptr;
  int links_ = 0;
  WatchedLink* busy_ = nullptr;
  int streak_ = 0;
  std::uint64_t last_epoll_ns_ = 0;
};

}  // namespace
}  // namespace farside::tcp

std::unique_ptr<farside::Transport> farside::open_tcp_transport(const TransportOptions& options,
                                                                const std::string& host,
                                                                const PortRange& ports) {
  return std::make_unique<tcp::TcpTransport>(options, host, ports);
}
