#include "coll/step_router.hpp"

#include "coll/dissemination_barrier.hpp"

namespace farside {

namespace {

/// What one peer may have held here: the entries of a team, and steps of 4,096 teams.
constexpr std::size_t kMaxEarlyBytes =
    kMaxTabledRanks * sizeof(DisseminationBarrier::Entry) + (1 << 20);

}  // namespace

StepRouter::StepRouter(Network* network) : network_(network) {
  if (network == nullptr) return;
  network->router().route(RecordKind::kBarrierStep,
                          [this](Peer& source, const Record& record) { on_step(source, record); });
}

void StepRouter::on_step(Peer& source, const Record& record) {
  const auto header = record.describe<StepHeader>();
  if (const auto team = teams_.find(header.team); team != teams_.end()) {
    if (team->second != nullptr) team->second->on_step(source.rank, header, record.data);
    return;
  }
  if (header.round != 1) fail_malformed("a barrier step for a team that this rank is not in");
  Early early{source.rank, header, {record.data.begin(), record.data.end()}};
  if ((early_bytes_[source.rank] += early.cost()) > kMaxEarlyBytes) {
    fail_malformed("too many barrier steps for teams that this rank is not in");
  }
  early_[header.team].push_back(std::move(early));
}

void StepRouter::add(std::uint64_t team, DisseminationBarrier& barrier) {
  if (network_ == nullptr) return;
  const Network::Lock held = network_->lock();
  teams_[team] = &barrier;
  const auto steps = early_.extract(team);
  if (steps.empty()) return;
  for (const Early& early : steps.mapped()) {
    early_bytes_[early.source] -= early.cost();
    try {
      barrier.on_step(early.source, early.header, early.data);
    } catch (const ProtocolError& error) {
      network_->peer(early.source).abort_connection(error);
    }
  }
}

void StepRouter::remove(std::uint64_t team, bool abandoned) {
  if (network_ == nullptr) return;
  const Network::Lock held = network_->lock();
  teams_[team] = nullptr;
  if (!abandoned) teams_.erase(team);
}

}  // namespace farside
