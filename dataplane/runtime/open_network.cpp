#include "runtime/open_network.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace farside {
namespace {

/// A rank's entry in the exchange is its TCP address, a newline and its UCX address. Rank 0's
/// begins with the secret.
std::string_view address_in(const bootstrap::Gathered& entries, const Losses& losses, int rank,
                            TransportKind kind) {
  std::string_view entry = entries[rank];
  const int host = losses.host_of(rank);
  if (const bootstrap::Gathered* replaced = losses.log().addresses_of(host, losses.epoch())) {
    const std::vector<int> ranks = losses.ranks_on({&host, 1});
    entry = (*replaced)[std::ranges::lower_bound(ranks, rank) - ranks.begin()];
  }
  entry.remove_prefix(rank == 0 ? sizeof(Secret) : 0);
  const std::size_t newline = entry.find('\n');
  return kind == TransportKind::kTcp ? entry.substr(0, newline) : entry.substr(newline + 1);
}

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

  const auto entries = std::make_shared<std::optional<bootstrap::Gathered>>();
  OpenedTransports opened = open(settings, welcome.address, [&](TransportKind kind) {
    return TransportOptions{
        .rank = placement.rank(),
        .job_size = placement.size(),
        .remote_access = settings.allows_rdma(),
        .address_of = [entries, &losses,
                       kind](int rank) { return address_in(**entries, losses, rank, kind); },
        .on_fatal = [&policy](const std::string& reason) { policy.on_transport_failed(reason); }};
  });
  if (!opened.warning.empty()) runtime.agent.ask(bootstrap::Warn{opened.warning});
  entries->emplace(
      runtime.agent.exchange_alone({.contribution = entry_of(placement.rank(), opened)}));

  const int index = runtime.layout.own_index;
  telemetry::NetworkStatus& status = runtime.host_state.status_pages()[index].network;
  opened.devices.copy(status.devices.data(), status.devices.size() - 1);
  return std::make_unique<Network>(Network::Parts{
      .sessions = {.rank = placement.rank(),
                   .transports = std::move(opened.transports),
                   .falls_back = settings.transport == Settings::Transport::kAuto,
                   .on_fabric_failed =
                       [&policy, ports = opened.rdma_ports](int peer, bool goes_on) {
                         policy.on_fabric_failed(ports, peer, goes_on);
                       },
                   .secret = load<Secret>((**entries)[0].data()),
                   .incarnation_of =
                       [&losses](int rank) {
                         return losses.log().incarnation_of(losses.host_of(rank), losses.epoch());
                       },
                   .protection = {.encrypts = settings.encrypts},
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
