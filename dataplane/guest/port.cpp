#include "guest/port.hpp"

#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/failure.hpp"
#include "base/service_thread.hpp"
#include "guest/sockets.hpp"

namespace farside {
namespace {

bool would_block() { return errno == EAGAIN || errno == EINTR; }

void grow(std::vector<std::byte>& buffer, std::size_t bytes) {
  if (buffer.size() >= bytes) return;
  buffer.reserve(bytes);  // no more than that
  buffer.resize(bytes);
}

}  // namespace

std::byte* GuestSocket::answer(std::size_t bytes, std::int32_t error) {
  grow(answer_, sizeof(GuestAnswer) + bytes);
  copy_bytes(answer_.data(), bytes_of(GuestAnswer{error, static_cast<std::uint32_t>(bytes)}));
  answer_bytes_ = sizeof(GuestAnswer) + bytes;
  sent_ = 0;
  return answer_.data() + sizeof(GuestAnswer);
}

bool GuestSocket::send_more() {
  const ssize_t count = send(socket_.get(), &answer_[sent_], answer_bytes_ - sent_, MSG_NOSIGNAL);
  if (count < 0) return would_block();
  sent_ += count;
  return true;
}

bool GuestSocket::receive_more() {
  // Most requests are small, and come whole with their header.
  constexpr std::size_t kLeastRoom = 4096;
  grow(request_, kLeastRoom);
  const ssize_t count = recv(socket_.get(), &request_[received_], request_.size() - received_, 0);
  if (count <= 0) return count < 0 && would_block();
  received_ += count;
  return true;
}

GuestPort::GuestPort(const std::string& host, Serve serve) : serve_(std::move(serve)) {
  const SocketAddress address = socket_address(host, 0);
  listener_ = Fd(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_in6 bound{};  // The port is at the same place in both families.
  socklen_t length = sizeof bound;
  if (!listener_ || bind(listener_.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listener_.get(), kMaxGuests) != 0 ||
      getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&bound), &length) != 0) {
    fail_errno(concat("listen for guests on ", host));
  }
  number_ = ntohs(bound.sin6_port);
  // Its connections inherit this.
  set_option(listener_, IPPROTO_TCP, TCP_NODELAY, 1);
  thread_ = start_service_thread("the thread that serves guests", [this] { run(); });
}

GuestPort::~GuestPort() {
  stop_.set(monotonic_ns());
  thread_.join();
}

void GuestPort::run() noexcept {
  pthread_setname_np(pthread_self(), "farside-guests");
  ask_for_short_slices();
  for (bool open = true; open;) {
    try {
      open = serve_round();
    } catch (const std::exception&) {
      // Memory or descriptors have run out. The job needs them more than its guests do.
      guests_.clear();
      pollfd stop{stop_.fd(), POLLIN};
      poll(&stop, 1, 100);
    }
  }
}

bool GuestPort::serve_round() {
  std::array<pollfd, kMaxGuests + 2> sources{{{stop_.fd(), POLLIN}, {listener_.get(), POLLIN}}};
  std::size_t count = 2;
  int timeout_ms = -1;
  for (const GuestSocket& guest : guests_) {
    const int wanted = guest.blocked_ ? POLLRDHUP : guest.sending() ? POLLOUT : POLLIN;
    sources[count++] = {guest.socket_.get(), static_cast<short>(wanted)};
    if (guest.blocked_) timeout_ms = 1;
  }
  if (poll(sources.data(), count, timeout_ms) < 0 && errno != EINTR) fail_errno("wait for guests");
  if (sources[0].revents != 0) return false;
  const pollfd* source = &sources[2];
  for (auto guest = guests_.begin(); guest != guests_.end(); ++source) {
    // The write of a guest that has given up could land after one that it has made since.
    const bool gone = (source->revents & (POLLHUP | POLLRDHUP | POLLERR)) != 0;
    const bool idle = source->revents == 0 && !guest->blocked_;
    guest = idle || (!gone && attend(*guest)) ? std::next(guest) : guests_.erase(guest);
  }
  if (sources[1].revents != 0) admit();
  return true;
}

void GuestPort::admit() {
  Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    if (would_block() || errno == ECONNABORTED) return;
    fail_errno("accept a guest");
  }
  if (guests_.size() == kMaxGuests) {
    guests_.erase(std::min_element(guests_.begin(), guests_.end(), [](auto& one, auto& other) {
      return std::tie(one.known, one.last_active_ns_) <
             std::tie(other.known, other.last_active_ns_);
    }));
  }
  guests_.emplace_back(std::move(socket)).last_active_ns_ = monotonic_ns();
}

bool GuestPort::attend(GuestSocket& guest) {
  guest.last_active_ns_ = monotonic_ns();
  if (!std::exchange(guest.blocked_, false)) {
    if (guest.sending()) return guest.send_more();
    if (!guest.receive_more()) return false;
    guest.steps_done = 0;
  }
  if (guest.received_ < sizeof(GuestRequest)) return true;
  const auto request = load<GuestRequest>(guest.request_.data());
  const std::size_t bytes = sizeof request + request.data_bytes;
  // After any of these the next request cannot be found. A guest waits for each answer.
  const bool in_step = request.magic == kGuestMagic &&
                       request.data_bytes <= sizeof(detail::Action) + kGuestRecordBytes &&
                       guest.received_ <= bytes;
  if (in_step && guest.received_ < bytes) {
    grow(guest.request_, bytes);
    return true;
  }
  try {
    if (!in_step) fail(ErrorCode::kInvalidArgument, "this is no request of this release's gateway");
    const Bytes data = Bytes(guest.request_).subspan(sizeof request, request.data_bytes);
    guest.blocked_ = serve_(request, data, guest) == Served::kBlocked;
    if (guest.blocked_) return true;
  } catch (const Error& error) {
    const Bytes text = std::as_bytes(std::span(std::string_view(error.what())));
    copy_bytes(guest.answer(text.size(), static_cast<std::int32_t>(error.code())), text);
  }
  guest.received_ = 0;
  return (!guest.sending() || guest.send_more()) && in_step;
}

}  // namespace farside
