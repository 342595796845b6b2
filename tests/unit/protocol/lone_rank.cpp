#include "lone_rank.hpp"

#include <sys/eventfd.h>
#include <sys/socket.h>

namespace farside::test {
namespace {

class Sink final : public Connection {
 public:
  explicit Sink(LoneRank& rank) : rank_(rank) {}

  [[nodiscard]] State state() const noexcept override { return State::kUp; }
  void send(Bytes own, Bytes borrowed) override {
    const SharedBuffer frame = copy_frame(own, borrowed);
    if (!rank_.peer_reads) return unsent_.push_back(frame);
    for_each_record(frame->bytes(), [this](const Record& one) {
      ++rank_.sent[static_cast<std::size_t>(one.kind)];
    });
  }
  [[nodiscard]] std::size_t unsent_frames() const noexcept override { return unsent_.size(); }

 private:
  LoneRank& rank_;
  std::vector<SharedBuffer> unsent_;
};

/// A `Sink` takes the place of the one session, so nobody dials.
class UnusedTransport final : public Transport {
 public:
  [[nodiscard]] TransportKind kind() const noexcept override { return TransportKind::kTcp; }
  void listen(Listener& /*listener*/) override {}
  [[nodiscard]] std::string address() const override { return ""; }
  [[nodiscard]] std::string route_to(int /*peer*/) const override { return ""; }
  std::unique_ptr<Link> dial(int /*peer*/) override { std::abort(); }
  bool progress(std::uint64_t /*now_ns*/) override { return false; }
  bool arm() override { return true; }
  [[nodiscard]] int event_fd() const override { return events_.get(); }

 private:
  Fd events_{eventfd(0, EFD_CLOEXEC)};
};

void be_agent(const bootstrap::Channel& rank) {
  const std::string key = packed(Secret{}) + '\n';
  const std::array<std::string_view, 2> entries{key, key};
  while (const std::optional<bootstrap::Received> received = rank.receive()) {
    const bootstrap::Message& message = received->message;
    if (std::holds_alternative<bootstrap::Hello>(message)) {
      rank.send(bootstrap::Welcome{.address = "127.0.0.1"},
                {telemetry::HostSharedState::create(NodeMap::flat(2), 0).get(),
                 make_memfd("arena", 0).get()});
    } else if (std::holds_alternative<bootstrap::Exchange>(message)) {
      rank.send(bootstrap::Exchanged{}, {bootstrap::Gathered::create(entries).get()});
    } else if (const auto* failure = std::get_if<bootstrap::Fail>(&message)) {
      rank.send(bootstrap::Ended{.message = failure->cause});
    }
  }
}

}  // namespace

std::string record(RecordKind kind, const std::string& descriptor, const std::string& data) {
  return packed(RecordHeader{kind, static_cast<std::uint16_t>(descriptor.size()),
                             static_cast<std::uint32_t>(data.size())}) +
         descriptor + data;
}

std::string message(RecordKind kind, int handler, std::string arguments, const std::string& payload,
                    bool is_long) {
  const Envelope envelope{static_cast<std::uint16_t>(handler),
                          static_cast<std::uint8_t>(arguments.size() / 4), is_long,
                          static_cast<std::uint32_t>(payload.size())};
  arguments.resize(envelope.payload_offset());
  return record(kind, packed(envelope), arguments + payload);
}

LoneRank::LoneRank() {
  // As under `farside run`, where a rank lets go of its agent with its runtime.
  setenv("FARSIDE_AGENT", "test", 0);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0) fail_errno("make a socket");
  agent_ = std::thread(be_agent, bootstrap::Channel(Fd(ends[0])));
  runtime_ = std::make_unique<Runtime>(
      JoinOptions{.kept_bytes = kKeptBytes}, Settings{},
      bootstrap::Rendezvous{0, 2, bootstrap::Channel(Fd(ends[1]))}, [](const auto&...) {
        OpenedTransports opened;
        opened.transports.push_back(std::make_unique<UnusedTransport>());
        return opened;
      });
  if (const Network::Lock held = runtime_->network->lock()) {
    runtime_->network->peer(1).writer.connect(std::make_unique<Sink>(*this));
  }
  runtime_->segments.claims().claim();
  auto record = std::make_unique<SegmentRecord>();
  record->key = kSegment;
  record->team = &runtime_->world;
  record->parts = {{kSegmentBytes}, {kSegmentBytes}};
  record->node_sizes = {kSegmentBytes};
  record->windows = {{memory_.data(), kSegmentBytes, &runtime_->engine.doorbell().word(),
                      reinterpret_cast<std::atomic<detail::AtomicRange>*>(stripes_.data())}};
  record->own = memory_;
  runtime_->segments.add(std::move(record));
}

LoneRank::~LoneRank() {
  runtime_.reset();
  agent_.join();
}

void LoneRank::deliver(Bytes frame) {
  const Network::Lock held = runtime_->network->lock();
  static_cast<Connection::Receiver&>(runtime_->network->peer(1)).on_frame(frame);
}

std::string LoneRank::expulsion() {
  const Network::Lock held = runtime_->network->lock();
  const Peer& peer = runtime_->network->peer(1);
  return peer.failed() && peer.closed_by() == Peer::ClosedBy::kThisEnd ? peer.failure().what() : "";
}

}  // namespace farside::test
