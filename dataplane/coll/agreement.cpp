#include "coll/agreement.hpp"

namespace farside {

bootstrap::Decided Agreements::among(const Membership& members, std::uint64_t epoch,
                                     Collective call, bootstrap::Vote vote) {
  const Losses& losses = engine_.losses();
  const int own_host = losses.host_of(engine_.placement().rank());
  if (losses.awaits_admission()) engine_.raise_loss(*losses.of_rank(engine_.placement().rank(), 0));
  std::set<int> hosts;
  for (int member = 0; member < members.size(); ++member) {
    const int host = losses.host_of(members.job_rank(member));
    hosts.insert(host);
    vote.voters += host == own_host ? 1 : 0;
  }
  for (const bootstrap::HostLost& loss : losses.log().losses(epoch)) {
    if (loss.host == own_host)
      engine_.raise_loss(*losses.of_rank(engine_.placement().rank(), epoch));
    hosts.erase(loss.host);
  }
  vote.hosts.resize(*hosts.rbegin() / 8 + 1);
  for (const int host : hosts) {
    vote.hosts[host / 8] = static_cast<char>(vote.hosts[host / 8] | 1 << host % 8);
  }
  return decide(call, std::move(vote));
}

bootstrap::Decided Agreements::among_all(Collective call, bootstrap::Vote vote) {
  const Losses& losses = engine_.losses();
  if (losses.awaits_admission() && call != Collective::kRegrow) {
    fail(ErrorCode::kMisuse, name_of(call), " in a replacement that has yet to call regrow()");
  }
  const int own_host = losses.host_of(engine_.placement().rank());
  vote.topic = bootstrap::kAllLiving;
  vote.voters = static_cast<int>(losses.ranks_on({&own_host, 1}).size());
  return decide(call, std::move(vote));
}

bootstrap::Decided Agreements::decide(Collective call, bootstrap::Vote vote) {
  const std::uint64_t topic = vote.topic;
  if (const std::lock_guard held(mutex_); !open_.insert(topic).second) {
    fail(ErrorCode::kMisuse, name_of(call),
         " while another thread of this rank is in a collective call of the same team");
  }
  vote.terms.insert(0, 1, static_cast<char>(call));
  engine_.agent().ask(std::move(vote));
  std::optional<bootstrap::Decided> decided;
  engine_.wait({.cause = telemetry::WaitCause::kAgreement,
                .detail = topic,
                .operand = static_cast<std::uint64_t>(call)},
               [&] { return (decided = engine_.agent().take_decision(topic)).has_value(); });
  engine_.catch_up();
  const std::lock_guard held(mutex_);
  open_.erase(topic);
  return *std::move(decided);
}

void Agreements::check_match(const bootstrap::Decided& decided, Collective call) {
  if (!decided.mismatch) return;
  fail(ErrorCode::kMismatch, name_of(call), " here, and another call or other arguments on ",
       "another rank; all must make the same collective calls in one order");
}

}  // namespace farside
