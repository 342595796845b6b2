#include "coll/agreement.hpp"

namespace farside {
namespace {

/// Keeps the topic of `among_whole` apart from that of `among`, and from every other team's.
constexpr std::uint64_t kWholeTeam = std::uint64_t{1} << 61;

}  // namespace

void Agreements::count_voters(const Membership& members, std::uint64_t epoch,
                              bootstrap::Vote& vote) const {
  const Losses& losses = engine_.losses();
  const int self = engine_.placement().rank();
  const int own_host = losses.host_of(self);
  if (const auto loss = losses.of_rank(self, losses.awaits_admission() ? 0 : epoch)) {
    engine_.raise_loss(*loss);
  }
  std::set<int> hosts;
  for (int member = 0; member < members.size(); ++member) {
    const int host = losses.host_of(members.job_rank(member));
    hosts.insert(host);
    vote.voters += host == own_host ? 1 : 0;
  }
  for (const bootstrap::HostLost& loss : losses.log().losses(epoch)) hosts.erase(loss.host);
  vote.hosts.resize(*hosts.rbegin() / 8 + 1);
  for (const int host : hosts) {
    vote.hosts[host / 8] = static_cast<char>(vote.hosts[host / 8] | 1 << host % 8);
  }
}

bootstrap::Decided Agreements::among(const Membership& members, std::uint64_t epoch,
                                     Collective call, bootstrap::Vote vote) {
  count_voters(members, epoch, vote);
  return *decide(call, vote, vote.topic, [] { return false; });
}

bootstrap::Decided Agreements::among_whole(const Membership& members, std::uint64_t epoch,
                                           Collective call, bootstrap::Vote vote) {
  const std::uint64_t team = std::exchange(vote.topic, vote.topic ^ kWholeTeam);
  count_voters(members, epoch, vote);
  std::optional<Losses::Trouble> trouble;
  const std::optional<bootstrap::Decided> decided = decide(call, std::move(vote), team, [&] {
    if (engine_.degraded()) trouble = engine_.losses().of_team(members, team, epoch);
    return trouble.has_value();
  });
  // A loss in the decision's own epoch is told ahead of it, but may have come after the last look.
  if (engine_.degraded()) trouble = engine_.losses().of_team(members, team, epoch);
  if (decided && (!trouble || decided->epoch < trouble->epoch)) return *decided;
  engine_.agent().ask(bootstrap::Vote{.topic = team ^ kWholeTeam, .voters = 0});
  engine_.raise_loss(trouble->error);
}

bootstrap::Decided Agreements::among_all(Collective call, bootstrap::Vote vote) {
  const Losses& losses = engine_.losses();
  if (losses.awaits_admission() && call != Collective::kRegrow) {
    fail(ErrorCode::kMisuse, name_of(call), " in a replacement that has yet to call regrow()");
  }
  const int own_host = losses.host_of(engine_.placement().rank());
  vote.topic = bootstrap::kAllLiving;
  vote.voters = static_cast<int>(losses.ranks_on({&own_host, 1}).size());
  return *decide(call, vote, vote.topic, [] { return false; });
}

std::optional<bootstrap::Decided> Agreements::decide(Collective call, bootstrap::Vote vote,
                                                     std::uint64_t team,
                                                     detail::FunctionRef<bool()> gives_up) {
  const std::uint64_t topic = vote.topic;
  if (const std::lock_guard held(mutex_); !open_.insert(topic).second) {
    fail(ErrorCode::kMisuse, name_of(call),
         " while another thread of this rank is in a collective call of the same team");
  }
  vote.terms.insert(0, 1, static_cast<char>(call));
  engine_.agent().ask(std::move(vote));
  std::optional<bootstrap::Decided> decided;
  engine_.wait({.cause = telemetry::WaitCause::kAgreement,
                .detail = team,
                .operand = static_cast<std::uint64_t>(call)},
               [&] {
                 // In this order, so that a decision which came first is not missed.
                 const bool given_up = gives_up();
                 return (decided = engine_.agent().take_decision(topic)) || given_up;
               });
  engine_.catch_up();
  const std::lock_guard held(mutex_);
  open_.erase(topic);
  return decided;
}

void Agreements::check_match(const bootstrap::Decided& decided, Collective call) {
  if (!decided.mismatch) return;
  fail(ErrorCode::kMismatch, name_of(call), " here, and another call or other arguments on ",
       "another rank; all must make the same collective calls in one order");
}

}  // namespace farside
