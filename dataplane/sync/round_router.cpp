#include "sync/round_router.hpp"

#include "sync/rounds.hpp"

namespace farside {

RoundRouter::RoundRouter(Network* network) : network_(network) {
  if (network == nullptr) return;
  network->route(RecordKind::kRound, [this](Peer& /*source*/, const Record& record) {
    const auto header = record.describe<StepHeader>();
    if (const auto team = teams_.find(header.team); team != teams_.end()) {
      return team->second->on_step(header, record.data);
    }
    if (header.round != 1) fail_malformed("a barrier step for a team that this rank is not in");
    early_[header.team].push_back({header, {record.data.begin(), record.data.end()}});
  });
}

void RoundRouter::add(std::uint64_t team, Rounds& rounds) {
  if (network_ == nullptr) return;
  const Network::Lock held = network_->lock();
  teams_[team] = &rounds;
  if (const auto steps = early_.extract(team)) {
    for (const auto& [header, entries] : steps.mapped()) rounds.on_step(header, entries);
  }
}

void RoundRouter::remove(std::uint64_t team) {
  if (network_ == nullptr) return;
  const Network::Lock held = network_->lock();
  teams_.erase(team);
}

}  // namespace farside
