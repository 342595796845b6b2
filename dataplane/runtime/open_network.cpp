#include "runtime/open_network.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace farside {
namespace {

/// The other ranks' entries in the exchange. Each is a TCP address, a newline and a UCX address,
/// and rank 0's begins with the secret.
struct Addresses {
  AgentClient& agent;
  const Losses& losses;
  /// All of them, or in a large job rank 0's.
  std::optional<bootstrap::Gathered> exchanged;

  [[nodiscard]] std::optional<std::string_view> entry(int rank) const {
    const int host = losses.host_of(rank);
    if (const bootstrap::Gathered* replaced = losses.log().addresses_of(host, losses.epoch())) {
      const std::vector<int> ranks = losses.ranks_on({&host, 1});
      return (*replaced)[std::ranges::lower_bound(ranks, rank) - ranks.begin()];
    }
    return std::cmp_less(rank, exchanged->size()) ? (*exchanged)[rank]
                                                  : agent.addresses().find(rank);
  }

  [[nodiscard]] std::string_view of(int rank, TransportKind kind) const {
    std::string_view both = entry(rank).value_or("");
    both.remove_prefix(rank == 0 ? sizeof(Secret) : 0);
    const std::size_t newline = both.find('\n');
    return kind == TransportKind::kTcp ? both.substr(0, newline) : both.substr(newline + 1);
  }

  [[nodiscard]] bool look_up(int rank) const {
    if (entry(rank)) return true;
    agent.ask_for_address(rank);
    return false;
  }
};

std::string entry_of(int rank, const OpenedTransports& opened) {
  std::string entry = "\n";
  for (const auto& transport : opened.transports) {
    entry.insert(transport->kind() == TransportKind::kTcp ? 0 : entry.size(), transport->address());
  }
  if (rank != 0) return entry;
  const auto secret = random_value<std::array<char, sizeof(Secret)>>();
  return entry.insert(0, secret.data(), secret.size());
}

}  // namespace

std::unique_ptr<Network> open_network(Runtime& runtime, const OpenTransports& open) {
  const Placement& placement = runtime.placement;
  if (placement.node_count() == 1) return nullptr;
  const Settings& settings = runtime.settings;
  const bootstrap::Welcome& welcome = runtime.admission.welcome;
  FailurePolicy& policy = runtime.failure_policy;
  const Losses& losses = runtime.losses;
  // If it cannot be loaded, `join` says so.
  crypto_library();

  const auto addresses = std::make_shared<Addresses>(Addresses{runtime.agent, losses});
  OpenedTransports opened = open(settings, welcome.address, [&](TransportKind kind) {
    return TransportOptions{
        .rank = placement.rank(),
        .job_size = placement.size(),
        .remote_access = settings.allows_rdma(),
        .address_of = [addresses, kind](int rank) { return addresses->of(rank, kind); },
        .look_up = [addresses](int rank) { return addresses->look_up(rank); },
        .on_fatal = [&policy](const std::string& reason) { policy.on_transport_failed(reason); }};
  });
  if (!opened.warning.empty()) runtime.agent.ask(bootstrap::Warn{opened.warning});
  // Agents that answer for each other could not do without a lost one.
  addresses->exchanged.emplace(
      runtime.agent.exchange_alone({.on_need = !placement.is_tabled() && !settings.survives,
                                    .contribution = entry_of(placement.rank(), opened)}));

  const int index = runtime.layout.own_index;
  telemetry::NetworkStatus& status = runtime.host_state.status_pages()[index].network;
  opened.devices.copy(status.devices.data(), status.devices.size() - 1);
  return std::make_unique<Network>(Network::Parts{
      .sessions =
          {.rank = placement.rank(),
           .transports = std::move(opened.transports),
           .falls_back = settings.transport == Settings::Transport::kAuto,
           .on_fabric_failed = [&policy, ports = opened.rdma_ports](
                                   int peer,
                                   bool goes_on) { policy.on_fabric_failed(ports, peer, goes_on); },
           .secret = load<Secret>((*addresses->exchanged)[0].data()),
           .incarnation_of =
               [&losses](int rank) {
                 return losses.log().incarnation_of(losses.host_of(rank), losses.epoch());
               },
           .protection = {.encrypts = settings.encrypts},
           .has_address = [addresses](int rank) { return addresses->entry(rank).has_value(); },
           .ask_for_address = [addresses](int rank) { addresses->agent.ask_for_address(rank); },
           .max_connections = settings.max_connections,
           .give_up_ns = static_cast<std::uint64_t>(welcome.join_timeout_ms) * 1'000'000,
           .status = &status,
           .peers = runtime.host_state.peer_connections(index)},
      .doorbell = runtime.mailboxes[placement.local_index()].doorbell,
      .on_peer_failed = [&policy](const Peer& peer) { policy.on_peer_failed(peer); },
      .loss_of =
          [&losses, self = placement.rank()](int rank) {
            // A replacement does not have the addresses of its own host's ranks either.
            return losses.awaits_admission() ? losses.of_rank(self, 0) : losses.of_rank(rank);
          }});
}

}  // namespace farside
