#include "lone_rank.hpp"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "target.hpp"

namespace farside::fuzz {
namespace {

class Sink final : public Endpoint {
  bool try_send(Bytes, Bytes) override { return true; }
  void send(Bytes, Bytes, Pending&) override {}
  std::unique_ptr<RemoteKey> unpack_key(std::string_view) override { return nullptr; }
  void put(Bytes, std::uint64_t, const RemoteKey&, Pending&) override {}
  void get(std::span<std::byte>, std::uint64_t, const RemoteKey&, Pending&) override {}
  void flush(Pending&) override {}
};

class SilentWire final : public Wire {
  [[nodiscard]] std::string address() const override { return ""; }
  [[nodiscard]] bool has_rdma() const override { return false; }
  std::unique_ptr<Endpoint> connect(int, std::string_view) override {
    return std::make_unique<Sink>();
  }
  std::unique_ptr<Registration> register_memory(std::span<std::byte>) override { return nullptr; }
  bool progress() override { return false; }
  bool arm() override { return true; }
  [[nodiscard]] int event_fd() const override { return events_.get(); }

  Fd events_{eventfd(0, EFD_CLOEXEC)};
};

void be_agent(const host::Channel& rank) {
  const std::string key = packed(LoneRank::kJobKey);
  const std::array<std::string_view, 2> entries{key, key};
  while (const std::optional<host::Received> received = rank.receive()) {
    const host::Message& message = received->message;
    if (std::holds_alternative<host::Hello>(message)) {
      rank.send(host::Welcome{.address = "127.0.0.1"},
                {host::Board::create(std::array{0, 1}, 0).get(), make_memfd("arena", 0).get()});
    } else if (std::holds_alternative<host::Exchange>(message)) {
      rank.send(host::Exchanged{}, {host::Gathered::create(entries).get()});
    } else if (const auto* failure = std::get_if<host::Fail>(&message)) {
      rank.send(host::Ended{.message = failure->cause});
    }
  }
}

}  // namespace

LoneRank::LoneRank() {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0, "there are descriptors");
  agent_ = std::thread(be_agent, host::Channel(Fd(ends[0])));
  runtime_ = std::make_unique<Runtime>(
      JoinOptions{}, Settings{}, host::Rendezvous{0, 2, host::Channel(Fd(ends[1]))},
      [this](WireListener& listener, const std::string& /*local_address*/) {
        listener_ = &listener;
        return std::make_unique<SilentWire>();
      });
  runtime_->segments.claim_slot(0);
  auto record = std::make_unique<SegmentRecord>();
  record->key = kSegment;
  record->team = &runtime_->world;
  record->sizes = {kSegmentBytes, kSegmentBytes};
  record->addresses = {0, 0};
  record->windows = {{memory_.data(), kSegmentBytes, &runtime_->engine.doorbell().word(),
                      reinterpret_cast<std::atomic<detail::AtomicRange>*>(stripes_.data())}};
  record->own = memory_;
  runtime_->segments.add(std::move(record));
}

LoneRank::~LoneRank() {
  runtime_.reset();
  agent_.join();
}

void LoneRank::receive(Bytes head, Bytes body) {
  const Network::Lock held = runtime_->network->lock();
  listener_->on_frame(head, body);
}

}  // namespace farside::fuzz
