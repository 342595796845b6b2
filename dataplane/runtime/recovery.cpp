#include "runtime/recovery.hpp"

#include <algorithm>

#include "runtime/runtime.hpp"

namespace farside {
namespace {

/// The error, if a loss or a revocation has ended `work`.
template <class Work>
std::optional<Error> loss_in(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if (!error.is_recoverable()) throw;
    return error;
  }
}

/// A further loss is left for the team's next call to report.
TeamState& quiesced(TeamState& team) {
  loss_in([&] {
    Collectives::Call(*team.collectives, Collective::kQuiesce).drain_messages();
    team.collectives->uncount();
  });
  return team;
}

/// While the team is whole, throws on all members if some are in another of its calls. An agreement
/// would wait for those without end.
void compare_calls(TeamState& team, Collective call) {
  loss_in([&] {
    Collectives::Call(*team.collectives, call).sync();
    team.collectives->uncount();
  });
}

}  // namespace

Agreement Recovery::agree(TeamState& team, bool consent) {
  compare_calls(team, Collective::kAgree);
  const bootstrap::Decided decided =
      runtime_.agreements.among(team.members, team.epoch, Collective::kAgree,
                                {.topic = team.collectives->key(), .consent = consent});
  Agreements::check_match(decided, Collective::kAgree);
  std::vector<int> lost = runtime_.losses.lost_ranks(team.epoch, decided.epoch);
  std::erase_if(lost, [&](int rank) { return team.members.rank_of(rank) < 0; });
  return {decided.consent, std::move(lost)};
}

void Recovery::revoke(std::uint64_t team) {
  const Losses& losses = runtime_.losses;
  const auto is_revoked = [&] { return losses.log().revocation_of(team).has_value(); };
  if (losses.awaits_admission()) {
    fail(ErrorCode::kMisuse, "revoke in a replacement that has yet to call regrow()");
  }
  if (!is_revoked()) runtime_.agent.ask(bootstrap::Revoke{team});
  runtime_.engine.wait({.cause = telemetry::WaitCause::kAgreement,
                        .detail = team,
                        .operand = static_cast<std::uint64_t>(Collective::kRevoke)},
                       is_revoked);
}

TeamState& Recovery::form_team(const Membership& members, std::uint64_t epoch,
                               const bootstrap::Decided& decided, const char* origin) {
  const std::vector<int> lost = runtime_.losses.lost_ranks(epoch, decided.epoch);
  Sequence ranks;
  for (int member = 0; member < members.size(); ++member) {
    const int rank = members.job_rank(member);
    if (!std::ranges::binary_search(lost, rank)) ranks.push_back(rank);
  }
  acknowledge(decided.epoch);
  return runtime_.teams.create_decided(decided, origin, std::move(ranks));
}

void Recovery::acknowledge(std::uint64_t epoch) {
  runtime_.losses.acknowledge(epoch);
  runtime_.engine.catch_up();
  runtime_.memory.forget_lost_operations();
}

std::vector<int> Recovery::acknowledge_losses() {
  Losses& losses = runtime_.losses;
  const std::vector<bootstrap::HostLost> known = losses.log().losses(losses.epoch());
  if (known.empty()) return {};
  acknowledge(known.back().epoch);
  return losses.lost_ranks(losses.epoch(), known.back().epoch);
}

TeamState& Recovery::shrink(TeamState& team) {
  runtime_.memory.flush();
  compare_calls(team, Collective::kShrink);
  const bootstrap::Decided decided = runtime_.agreements.among(
      team.members, team.epoch, Collective::kShrink,
      {.topic = team.collectives->key(), .purpose = bootstrap::Vote::Purpose::kShrink});
  Agreements::check_match(decided, Collective::kShrink);
  return quiesced(form_team(team.members, team.epoch, decided, "shrink"));
}

TeamState& Recovery::regrow() {
  runtime_.memory.flush();
  compare_calls(runtime_.teams.world(), Collective::kRegrow);
  const bootstrap::Decided decided = runtime_.agreements.among_all(
      Collective::kRegrow,
      {.purpose = bootstrap::Vote::Purpose::kRegrow, .terms = runtime_.registry.fingerprint()});
  Agreements::check_match(decided, Collective::kRegrow);
  if (runtime_.loss_monitor.admit(decided.epoch)) {
    // A rank refuses the connections of an incarnation that it has not admitted yet.
    Agreements::check_match(runtime_.agreements.among_all(Collective::kRegrow, {}),
                            Collective::kRegrow);
  }
  return quiesced(
      form_team(runtime_.teams.world().members, runtime_.losses.epoch(), decided, "regrow"));
}

void Recovery::confirm(const TeamState& team, Collective call) {
  if (!runtime_.settings.survives) return;
  runtime_.agreements.among_whole(team.members, team.epoch, call,
                                  {.topic = team.collectives->key()});
}

void Recovery::among_survivors(const std::function<void(Collectives&)>& work) {
  const auto agree = [this](bool consent) {
    bootstrap::Decided decided =
        runtime_.agreements.among_all(Collective::kFinish, {.consent = consent});
    Agreements::check_match(decided, Collective::kFinish);
    return decided;
  };
  compare_calls(runtime_.teams.world(), Collective::kFinish);
  bootstrap::Decided decided = agree(true);
  do {
    TeamState& team =
        form_team(runtime_.teams.world().members, runtime_.losses.epoch(), decided, "finish");
    decided = agree(!loss_in([&] { work(*team.collectives); }));
  } while (!decided.consent);
}

bool Recovery::is_abandoned(std::uint64_t team) const {
  const std::optional<Losses::Trouble> trouble = runtime_.engine.trouble_of(team);
  return trouble && trouble->epoch <= runtime_.losses.acknowledged();
}

}  // namespace farside
