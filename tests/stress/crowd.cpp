// All hosts but the first of a job, simulated, with 128 ranks each.
//
//   crowd CONTROL HOSTS RANKS_OF_HOST_0 JOB
//
// Every host of a job does the same in a round. So the step that host 0 sends to the host n places
// after it comes back to it from the host n places before.

#include <unistd.h>

#include <cstdio>
#include <deque>
#include <thread>

#include "agent/heartbeat_ring.hpp"
#include "auth/tokens.hpp"
#include "base/process.hpp"
#include "bench/simulated_job.hpp"
#include "progress/network.hpp"
#include "transport/tcp/transport.hpp"

namespace {

using namespace farside;
using namespace farside::services;

/// The first rank of a simulated host.
struct Leader {
  std::unique_ptr<Transport> transport;
  Doorbell doorbell;
  telemetry::NetworkStatus status{};
  std::optional<Network> network;
};

class Mirror {
 public:
  explicit Mirror(const SimulatedJob::Shape& shape) : shape_(shape), connections_(shape.size()) {
    for (int distance = 1; distance < shape.hosts; distance *= 2) {
      for (const int host : {distance, shape.hosts - distance}) {
        leaders_[shape.first_rank_of(host)].transport = open_tcp_transport(
            {.address_of = [this](int /*rank*/) { return std::string_view(first_address_); }},
            "127.0.0.1", {});
      }
    }
  }

  [[nodiscard]] std::string entry_of(int rank) const {
    const auto found = leaders_.find(rank);
    return (found != leaders_.end() ? found->second.transport->address() : "127.0.0.1 port 1") +
           '\n';
  }

  [[noreturn]] void serve(const std::string& first_entry) {
    first_address_ = first_entry.substr(sizeof(Secret));
    first_address_.resize(first_address_.find('\n'));
    for (auto& [rank, leader] : leaders_) start(rank, leader, load<Secret>(first_entry.data()));
    for (;; usleep(50)) {
      for (auto& [rank, leader] : leaders_) leader.network->poll(true);
      for (const Step& step : std::exchange(steps_, {})) {
        Network& network = *leaders_.at(step.from).network;
        const Network::Lock held = network.lock();
        network.peer(0).writer.add(RecordKind::kBarrierStep, step.descriptor, step.data);
        network.send_now(network.peer(0));
      }
    }
  }

 private:
  struct Step {
    int from;
    std::vector<std::byte> descriptor;
    std::vector<std::byte> data;
  };

  void start(int rank, Leader& leader, const Secret& secret) {
    SessionTable::Options sessions{.rank = rank,
                                   .secret = secret,
                                   .give_up_ns = UINT64_MAX,
                                   .status = &leader.status,
                                   .peers = connections_};
    sessions.transports.push_back(std::move(leader.transport));
    leader.network.emplace(
        Network::Parts{std::move(sessions), leader.doorbell, [](const Peer&) {}});
    const int host = (rank - shape_.real->ranks) / shape_.ranks_per_host + 1;
    leader.network->router().route(
        RecordKind::kBarrierStep, [this, host](Peer& /*source*/, const Record& record) {
          steps_.push_back({shape_.first_rank_of(shape_.hosts - host),
                            {record.descriptor.begin(), record.descriptor.end()},
                            {record.data.begin(), record.data.end()}});
        });
  }

  SimulatedJob::Shape shape_;
  std::vector<telemetry::PeerConnection> connections_;
  std::string first_address_;
  std::map<int, Leader> leaders_;
  std::vector<Step> steps_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  raise_file_limit();
  EventLoop ring_loop;
  const HeartbeatRing ring(ring_loop,
                           {.listen = {"127.0.0.1", 0}, .timeout = std::chrono::hours(1)},
                           {.ended = [](const auto&) {}, .lost = [](const auto&) {}});
  SimulatedJob::Shape shape{.hosts = std::stoi(argv[2]),
                            .ranks_per_host = 128,
                            .real = {{.ranks = std::stoi(argv[3]), .successor = ring.endpoint()}}};
  shape.real->successor.set_address("127.0.0.1");
  std::thread([&] { ring_loop.run_until([] { return false; }); }).detach();
  Mirror mirror(shape);
  shape.real->entry_of = [&](int rank) { return mirror.entry_of(rank); };

  SimulatedJob job({.address = Address::parse(argv[1]),
                    .authorization = Tokens::load(std::nullopt).authorization()},
                   argv[4], shape);
  try {
    job.join();
    std::thread(&Mirror::serve, &mirror, job.exchange_addresses()).detach();
    job.await_dismissal();
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  _exit(1);
}
