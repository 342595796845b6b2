#include "fabric.hpp"

#include <sys/eventfd.h>

#include <algorithm>

#include "base/failure.hpp"
#include "transport/tcp/link.hpp"
#include "transport/ucx/sequencer.hpp"

namespace farside::test {
namespace {

using Wire = Fabric::Wire;

/// One end of a cable, as its transport sees it.
class Plug {
 public:
  Plug(Fabric& fabric, Wire& out, Wire& in, std::vector<Plug*>& all)
      : fabric_(fabric), out_(out), in_(in), all_(all) {
    all_.push_back(this);
  }
  virtual ~Plug() {
    std::erase(all_, this);
    out_.closed = true;
  }

  virtual bool progress() = 0;
  [[nodiscard]] bool has_event() const {
    return in_.readable() || in_.ended() || (has_unsent() && out_.room() != 0);
  }

 protected:
  [[nodiscard]] virtual bool has_unsent() const = 0;

  Fabric& fabric_;
  Wire& out_;
  Wire& in_;

 private:
  std::vector<Plug*>& all_;
};

void post(Fabric& fabric, Wire& wire, Bytes bytes, std::uint32_t sequence) {
  Fabric::pass(Fabric::kSendNs);
  Wire::Packet packet{
      Fabric::now() + fabric.below(Fabric::kMaxDelayNs), sequence, {bytes.begin(), bytes.end()}};
  // On a stream only the oldest is ever due.
  if (fabric.kind() == Fabric::Kind::kStream && !wire.packets.empty()) {
    packet.due_ns = std::max(packet.due_ns, wire.packets.back().due_ns);
  }
  if (fabric.records) wire.history.push_back(packet);
  if (!wire.blackholed && !wire.reset) wire.inject(std::move(packet));
}

class SimulatedStream final : public tcp::Stream {
 public:
  SimulatedStream(Fabric& fabric, Wire& out, Wire& in) : fabric_(fabric), out_(out), in_(in) {}

  std::size_t write(Bytes from) override {
    std::size_t count = std::min(from.size(), out_.room());
    if (count == 0) return 0;
    if (fabric_.below(4) == 0) count = 1 + fabric_.below(count);
    fabric_.partial_writes += count != from.size() ? 1 : 0;
    post(fabric_, out_, from.first(count), 0);
    return count;
  }

  std::size_t read(std::span<std::byte> to) override {
    if (in_.ended()) fail(ErrorCode::kUnreachable, in_.reset ? "reset" : "closed");
    if (in_.packets.empty() || in_.packets.front().due_ns > Fabric::now()) return 0;
    std::vector<std::byte>& bytes = in_.packets.front().bytes;
    const std::size_t count = std::min(to.size(), bytes.size());
    std::copy_n(bytes.begin(), count, to.begin());
    bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(count));
    if (bytes.empty()) in_.packets.pop_front();
    in_.bytes -= count;
    return count;
  }

  [[nodiscard]] bool reaches_host() const override { return !out_.blackholed && !out_.reset; }
  bool is_draining() override { return false; }

 private:
  Fabric& fabric_;
  Wire& out_;
  Wire& in_;
};

class OverStream final : public tcp::StreamLink, public Plug {
 public:
  OverStream(Fabric& fabric, Wire& out, Wire& in, std::vector<Plug*>& all)
      : StreamLink(std::make_unique<SimulatedStream>(fabric, out, in)),
        Plug(fabric, out, in, all) {}

  bool progress() override {
    const bool sent = send_more();
    return receive_more() || sent;
  }

 private:
  [[nodiscard]] bool has_unsent() const override { return unsent() != 0; }
};

class OverDatagrams final : public Link, public Plug {
 public:
  using Plug::Plug;

  void send(SharedBuffer packet) override {
    unsent_.push_back(std::move(packet));
    if (unsent_.size() == 1 && fabric_.below(4) != 0) send_more();
  }
  [[nodiscard]] std::size_t unsent() const noexcept override { return unsent_.size(); }
  [[nodiscard]] bool reaches_host() const override { return !out_.blackholed && !out_.reset; }

  bool progress() override {
    if (!has_event()) return false;
    if (in_.ended()) report_closed(in_.reset ? "reset" : "closed", false);
    send_more();
    while (in_.readable()) {
      const auto first = std::min_element(in_.packets.begin(), in_.packets.end(),
                                          [](auto& a, auto& b) { return a.due_ns < b.due_ns; });
      fabric_.reordered += first != in_.packets.begin() ? 1 : 0;
      Wire::Packet packet = std::move(*first);
      in_.packets.erase(first);
      in_.bytes -= packet.bytes.size();
      const auto deliver = [this](std::span<std::byte> next) {
        if (receiver_ != nullptr) receiver_->on_packet(next);
      };
      if (!incoming_.accept(packet.sequence, packet.bytes, ucx::Sequencer::kMaxBytes, deliver)) {
        report_closed("out of order", true);
      }
    }
    return true;
  }

 private:
  [[nodiscard]] bool has_unsent() const override { return !unsent_.empty(); }
  void send_more() {
    for (; has_unsent() && out_.room() != 0; unsent_.pop_front()) {
      post(fabric_, out_, unsent_.front()->bytes(), sent_++);
    }
  }

  std::deque<SharedBuffer> unsent_;
  std::uint32_t sent_ = 0;
  ucx::Sequencer incoming_;
};

class SimulatedTransport final : public Transport {
 public:
  SimulatedTransport(Fabric& fabric, int rank) : fabric_(fabric), rank_(rank) {}

  [[nodiscard]] TransportKind kind() const noexcept override { return TransportKind::kTcp; }
  void listen(Listener& listener) override { listener_ = &listener; }
  [[nodiscard]] std::string address() const override { return ""; }
  [[nodiscard]] std::string route_to(int peer) const override { return concat("port ", peer); }

  std::unique_ptr<Link> dial(int peer) override {
    Fabric::Cable& cable = fabric_.dial(rank_, peer);
    return plug_in(cable.forth, cable.back);
  }

  bool progress(std::uint64_t /*now_ns*/) override {
    Fabric::Cable* cable = calling();
    if (cable != nullptr) {
      cable->accepted = true;
      listener_->on_accepted(plug_in(cable->back, cable->forth));
    }
    bool worked = cable != nullptr;
    // A link's receiver may dial.
    for (Plug* plug : std::vector(plugs_)) worked |= plug->progress();
    return worked;
  }

  /// A test stands in for the descriptor, and takes false for its being readable.
  bool arm() override {
    return calling() == nullptr &&
           std::none_of(plugs_.begin(), plugs_.end(), std::mem_fn(&Plug::has_event));
  }
  [[nodiscard]] int event_fd() const override { return never_.get(); }

 private:
  std::unique_ptr<Link> plug_in(Wire& out, Wire& in) {
    if (fabric_.kind() == Fabric::Kind::kStream) {
      return std::make_unique<OverStream>(fabric_, out, in, plugs_);
    }
    return std::make_unique<OverDatagrams>(fabric_, out, in, plugs_);
  }

  Fabric::Cable* calling() {
    for (Fabric::Cable& cable : fabric_.cables) {
      if (cable.target == rank_ && !cable.accepted && cable.forth.readable()) return &cable;
    }
    return nullptr;
  }

  Fabric& fabric_;
  int rank_;
  Listener* listener_ = nullptr;
  std::vector<Plug*> plugs_;
  Fd never_{eventfd(0, EFD_CLOEXEC)};
};

}  // namespace

bool Wire::readable() const {
  return !reset && std::any_of(packets.begin(), packets.end(),
                               [](const Packet& packet) { return packet.due_ns <= now(); });
}

void Wire::inject(Packet packet) {
  bytes += packet.bytes.size();
  packets.push_back(std::move(packet));
}

Fabric::Fabric(Kind kind, std::uint64_t seed) : kind_(kind), random_(seed) { now_ns = 1; }

std::unique_ptr<Transport> Fabric::open(int rank) {
  return std::make_unique<SimulatedTransport>(*this, rank);
}

Fabric::Cable& Fabric::dial(int from, int to) {
  Cable& cable = cables.emplace_back(Cable{from, to});
  cable.forth.reset = cable.back.reset = refused.contains({from, to});
  return cable;
}

std::vector<Wire*> Fabric::wires(int from, int to) {
  std::vector<Wire*> found;
  for (Cable& cable : cables) {
    if (std::minmax(cable.dialler, cable.target) == std::minmax(from, to) && !cable.forth.closed &&
        !cable.back.closed) {
      found.push_back(&cable.from(from));
    }
  }
  return found;
}

void Fabric::reset(int one, int other) {
  for (Wire* wire : wires(one, other)) wire->reset = true;
  for (Wire* wire : wires(other, one)) wire->reset = true;
}

std::vector<std::byte> Fabric::random_bytes(std::size_t count) {
  std::vector<std::byte> bytes(count + 8);
  for (std::size_t at = 0; at < count; at += 8) copy_bytes(&bytes[at], bytes_of(random_()));
  return {bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(count)};
}

}  // namespace farside::test
