#include "runtime/loss_monitor.hpp"

#include <numeric>

#include "runtime/runtime.hpp"

namespace farside {

LossMonitor::LossMonitor(Runtime& runtime) : runtime_(runtime), losses_(runtime.losses) {
  runtime.engine.set_loss_handler(*this);
}

void LossMonitor::catch_up() {
  const std::uint64_t version = losses_.log().version();
  if (version_.load() == version) return;
  const ProgressEngine::Lock held = runtime_.engine.lock();
  version_ = version;
  // Before the calls, so that one which is made later fails as it is sent.
  if (runtime_.network) runtime_.network->close_lost_peers();
  std::vector<int> lost = losses_.lost_ranks(losses_.epoch());
  std::erase_if(lost, [this](int rank) { return !losses_.of_rank(rank); });
  runtime_.engine.drop_messages_from(lost);
  runtime_.calls.fail_lost(lost);
  for (const int rank : lost) {
    runtime_.matcher.forget_sender(rank);
    runtime_.teams.matcher().forget_sender(rank);
  }
  if (losses_.awaits_admission()) return;  // It has made no collective call with another node.
  for (const std::uint64_t team : runtime_.teams.keys()) {
    if (const std::optional<Losses::Trouble> trouble = trouble_of(team)) {
      runtime_.teams.matcher().discard(team);
      runtime_.async_collectives.fail_team(team, trouble->error);
    }
  }
}

std::optional<Losses::Trouble> LossMonitor::trouble_of(std::uint64_t team) {
  return runtime_.teams.trouble_of(team);
}

std::optional<Error> LossMonitor::unacknowledged_revocation() {
  for (const std::uint64_t team : losses_.log().revoked_after(losses_.acknowledged())) {
    if (const std::optional<Losses::Trouble> trouble = trouble_of(team)) return trouble->error;
  }
  return std::nullopt;
}

std::optional<Error> LossMonitor::obstacle_to(const Wait& wait) {
  using enum telemetry::WaitCause;
  if (wait.cause == kBarrier || wait.cause == kCollective || wait.cause == kQuiesce) {
    std::optional<Losses::Trouble> trouble = trouble_of(wait.detail);
    return trouble ? std::optional(std::move(trouble->error)) : std::nullopt;
  }
  // The other waits are for what a rank's library does by itself, and fail with their operation.
  const bool for_program =
      wait.cause == kMessage || wait.cause == kWord || (wait.cause == kCondition && !wait.carried);
  if (!for_program) return std::nullopt;
  const bool names_rank = wait.cause == kMessage && wait.subject != telemetry::kAnything;
  std::optional<Error> loss =
      names_rank ? losses_.of_rank(static_cast<int>(wait.subject)) : losses_.unacknowledged();
  return loss ? loss : unacknowledged_revocation();
}

void LossMonitor::settle() { runtime_.memory.settle(); }

bool LossMonitor::admit(std::uint64_t epoch) {
  const std::vector<int> hosts = losses_.log().admitted(losses_.epoch(), epoch);
  if (hosts.empty()) return false;
  ProgressEngine& engine = runtime_.engine;
  const ProgressEngine::Lock held = engine.lock();
  // What the lost ranks have sent, and what waits to go to them, must not pass for the new ones'.
  catch_up();
  engine.drain_remote_messages();
  const bool first = losses_.awaits_admission();
  std::vector<int> ranks = losses_.ranks_on(hosts);
  if (first) {
    ranks.resize(runtime_.placement.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    std::erase_if(ranks, [this](int rank) { return runtime_.placement.local_index(rank) >= 0; });
  }
  runtime_.am_sender.deferred().drop_for(ranks);
  for (const int rank : ranks) {
    for (const Lane lane : {Lane::kRequest, Lane::kReply}) {
      engine.peer_counts(rank).sent[index_of(lane)].set(0);
      engine.peer_counts(rank).handled[index_of(lane)].set(0);
    }
  }
  if (!first) runtime_.segments.forget_parts_at(ranks);
  runtime_.teams.forget_lists();
  {
    const Network::Lock network = runtime_.network->lock();
    losses_.advance_to(epoch);
    runtime_.network->renew_lost_peers(ranks);
  }
  version_ = 0;
  catch_up();
  return true;
}

}  // namespace farside
