#include "fabric.hpp"

#include <sys/eventfd.h>

#include <algorithm>

#include "base/failure.hpp"
#include "transport/tcp/connection.hpp"
#include "transport/ucx/sequencer.hpp"

namespace farside::test {
namespace {

using Wire = Fabric::Wire;

class SimulatedStream final : public tcp::Stream {
 public:
  SimulatedStream(Fabric& fabric, Wire& out, Wire& in) : fabric_(fabric), out_(out), in_(in) {}

  std::size_t write(std::span<const iovec> parts) override {
    if (out_.reset) fail(ErrorCode::kUnreachable, "reset");
    Fabric::pass(Fabric::kSendNs);
    const std::size_t offered = parts[0].iov_len + parts[1].iov_len;
    std::size_t count = std::min(offered, out_.room());
    if (count == 0) return 0;
    if (fabric_.below(4) == 0) count = 1 + fabric_.below(count);
    fabric_.partial_writes += count != offered ? 1 : 0;
    Wire::Packet& packet = out_.packets.emplace_back();
    packet.due_ns = Fabric::now() + fabric_.below(Fabric::kMaxDelayNs);
    for (const iovec& part : parts) {
      const auto* from = static_cast<const std::byte*>(part.iov_base);
      packet.bytes.insert(packet.bytes.end(), from,
                          from + std::min(part.iov_len, count - packet.bytes.size()));
    }
    // Only the oldest is ever due.
    if (out_.packets.size() > 1)
      packet.due_ns = std::max(packet.due_ns, out_.packets.end()[-2].due_ns);
    out_.bytes += count;
    return count;
  }

  std::size_t read(std::span<std::byte> to) override {
    if (in_.reset || (in_.closed && in_.packets.empty())) fail(ErrorCode::kUnreachable, "closed");
    if (!in_.readable()) return 0;
    std::vector<std::byte>& bytes = in_.packets.front().bytes;
    const std::size_t count = std::min(to.size(), bytes.size());
    std::copy_n(bytes.begin(), count, to.begin());
    bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(count));
    if (bytes.empty()) in_.packets.pop_front();
    in_.bytes -= count;
    return count;
  }

 private:
  Fabric& fabric_;
  Wire& out_;
  Wire& in_;
};

/// What both kinds of connection have in common.
class SimulatedConnection : public Connection, protected Connection::Receiver {
 public:
  SimulatedConnection(Wire& out, Wire& in, Connection::Receiver& receiver,
                      SimulatedConnection*& slot)
      : out_(out), in_(in), receiver_(receiver), slot_(slot = this) {}
  ~SimulatedConnection() override {
    slot_ = nullptr;
    out_.closed = true;
  }

  virtual bool progress() = 0;
  [[nodiscard]] bool has_event() const {
    return !closed_ && (in_.readable() || in_.reset || (in_.closed && in_.packets.empty()) ||
                        (has_unsent() && out_.room() != 0));
  }

 protected:
  [[nodiscard]] virtual bool has_unsent() const = 0;
  void on_frame(Bytes head, Bytes body) noexcept override { receiver_.on_frame(head, body); }
  std::byte* place_body(Bytes head, std::size_t body_bytes) noexcept override {
    return receiver_.place_body(head, body_bytes);
  }
  void on_closed(std::string_view reason) noexcept override {
    closed_ = true;
    receiver_.on_closed(reason);
  }

  Wire& out_;
  Wire& in_;
  Connection::Receiver& receiver_;
  SimulatedConnection*& slot_;
  bool closed_ = false;
};

class OverStream final : public SimulatedConnection {
 public:
  OverStream(Fabric& fabric, Wire& out, Wire& in, Connection::Receiver& receiver,
             SimulatedConnection*& slot)
      : SimulatedConnection(out, in, receiver, slot),
        real_(std::make_unique<SimulatedStream>(fabric, out, in), *this) {}

  bool try_send(std::span<std::byte> head, Bytes body) override {
    return real_.try_send(head, body);
  }
  void send(std::span<std::byte> head, Bytes body, InFlight& counter) override {
    real_.send(head, body, counter);
  }
  bool progress() override {
    const bool sent = real_.send_more();
    return real_.receive_more() || sent;
  }

 private:
  [[nodiscard]] bool has_unsent() const override { return real_.has_unsent(); }

  tcp::StreamConnection real_;
};

class OverDatagrams final : public SimulatedConnection {
 public:
  OverDatagrams(Fabric& fabric, Wire& out, Wire& in, Connection::Receiver& receiver,
                SimulatedConnection*& slot)
      : SimulatedConnection(out, in, receiver, slot), fabric_(fabric) {}

  bool try_send(std::span<std::byte> head, Bytes body) override {
    if (has_unsent() || out_.room() == 0 || fabric_.below(4) == 0) return false;
    Fabric::pass(Fabric::kSendNs);
    head = head.subspan(kTransportHeaderBytes);
    post(head, body);
    return true;
  }
  void send(std::span<std::byte> head, Bytes body, InFlight& counter) override {
    if (try_send(head, body)) return;
    ++counter.count;
    unsent_.push_back({head.subspan(kTransportHeaderBytes), body, &counter});
  }

  bool progress() override {
    if (!has_event()) return false;
    if (in_.reset || (in_.closed && in_.packets.empty())) {
      on_closed("closed");
      return true;
    }
    for (; has_unsent() && out_.room() != 0; unsent_.pop_front()) {
      post(unsent_.front().head, unsent_.front().body);
      --unsent_.front().counter->count;
    }
    while (in_.readable()) {
      const auto first = std::min_element(in_.packets.begin(), in_.packets.end(),
                                          [](auto& a, auto& b) { return a.due_ns < b.due_ns; });
      fabric_.reordered += first != in_.packets.begin() ? 1 : 0;
      const Wire::Packet packet = std::move(*first);
      in_.packets.erase(first);
      in_.bytes -= packet.bytes.size();
      const Bytes bytes = packet.bytes;
      if (!incoming_.accept(packet.sequence, bytes.first(packet.head_bytes),
                            bytes.subspan(packet.head_bytes),
                            [this](Bytes head, Bytes body) { on_frame(head, body); })) {
        on_closed("out of order");
      }
    }
    return true;
  }

 private:
  struct Unsent {
    Bytes head;
    Bytes body;
    InFlight* counter;
  };

  [[nodiscard]] bool has_unsent() const override { return !unsent_.empty(); }
  void post(Bytes head, Bytes body) {
    Wire::Packet packet{Fabric::now() + fabric_.below(Fabric::kMaxDelayNs),
                        sent_++,
                        head.size(),
                        {head.begin(), head.end()}};
    packet.bytes.insert(packet.bytes.end(), body.begin(), body.end());
    out_.bytes += packet.bytes.size();
    out_.packets.push_back(std::move(packet));
  }

  Fabric& fabric_;
  std::deque<Unsent> unsent_;
  std::uint32_t sent_ = 0;
  ucx::Sequencer incoming_;
};

class SimulatedTransport final : public Transport {
 public:
  SimulatedTransport(Fabric& fabric, int rank, int job_size)
      : fabric_(fabric), rank_(rank), connections_(job_size), offered_(job_size) {}

  void listen(Listener& listener) override { listener_ = &listener; }
  [[nodiscard]] std::string address() const override { return ""; }

  std::unique_ptr<Connection> connect(int peer, Connection::Receiver& receiver) override {
    offered_[peer] = true;
    Wire& out = fabric_.wire(rank_, peer);
    Wire& in = fabric_.wire(peer, rank_);
    if (fabric_.kind() == Fabric::Kind::kStream) {
      return std::make_unique<OverStream>(fabric_, out, in, receiver, connections_[peer]);
    }
    return std::make_unique<OverDatagrams>(fabric_, out, in, receiver, connections_[peer]);
  }

  bool progress() override {
    bool worked = false;
    for (int peer = 0; peer < std::ssize(connections_); ++peer) {
      if (is_calling(peer)) listener_->on_incoming(peer);
      if (connections_[peer] != nullptr) worked |= connections_[peer]->progress();
    }
    return worked;
  }

  /// A test stands in for the descriptor, and takes false for its being readable.
  bool arm() override {
    for (int peer = 0; peer < std::ssize(connections_); ++peer) {
      if (is_calling(peer) || (connections_[peer] != nullptr && connections_[peer]->has_event())) {
        return false;
      }
    }
    return true;
  }
  [[nodiscard]] int event_fd() const override { return never_.get(); }

 private:
  bool is_calling(int peer) { return !offered_[peer] && fabric_.wire(peer, rank_).readable(); }

  Fabric& fabric_;
  int rank_;
  Listener* listener_ = nullptr;
  std::vector<SimulatedConnection*> connections_;
  std::vector<bool> offered_;
  Fd never_{eventfd(0, EFD_CLOEXEC)};
};

}  // namespace

bool Wire::readable() const {
  return !reset && std::any_of(packets.begin(), packets.end(),
                               [](const Packet& packet) { return packet.due_ns <= now(); });
}

Fabric::Fabric(Kind kind, std::uint64_t seed) : kind_(kind), random_(seed) { now_ns = 1; }

std::unique_ptr<Transport> Fabric::open(int rank, int job_size) {
  return std::make_unique<SimulatedTransport>(*this, rank, job_size);
}

std::vector<std::byte> Fabric::random_bytes(std::size_t count) {
  std::vector<std::byte> bytes(count + 8);
  for (std::size_t at = 0; at < count; at += 8) copy_bytes(&bytes[at], bytes_of(random_()));
  return {bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(count)};
}

}  // namespace farside::test
