#include "progress/losses.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace farside {

std::vector<int> Losses::ranks_on(std::span<const int> sorted_hosts) const {
  std::vector<int> ranks;
  for (const int host : sorted_hosts) {
    std::ranges::copy(hosts_.ranks_on(host), std::back_inserter(ranks));
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

Error Losses::error_for(int rank, const bootstrap::HostLost& loss) const {
  if (loss.host != host_of(rank_)) {
    return {ErrorCode::kRankLost, rank, concat("rank ", rank, " is gone, since ", loss.message)};
  }
  return {ErrorCode::kRankLost, rank,
          concat("rank ", rank_, " replaces one that was lost, and is in no team of that one's; ",
                 "use the team that regrow() returns")};
}

std::optional<Error> Losses::of_rank(int rank, std::uint64_t epoch) const {
  const std::optional<bootstrap::HostLost> loss = log_.loss_of(host_of(rank), epoch);
  return loss ? std::optional(error_for(rank, *loss)) : std::nullopt;
}

std::optional<Error> Losses::of_rank(int rank) const {
  if (host_of(rank) == host_of(rank_)) return std::nullopt;
  return of_rank(awaits_admission() ? rank_ : rank, epoch());
}

std::optional<Losses::Trouble> Losses::of_team(const Membership& members, std::uint64_t key,
                                               std::uint64_t epoch) const {
  const std::optional<std::uint64_t> revoked = log_.revocation_of(key);
  for (const bootstrap::HostLost& loss : log_.losses(epoch)) {
    for (int member = 0; epoch != kOwnHost && member < members.size(); ++member) {
      const int rank = members.job_rank(member);
      if (host_of(rank) != loss.host) continue;
      // A rank revokes a team for a loss, which is the better reason to give.
      return Trouble{error_for(rank, loss), std::min(loss.epoch, revoked.value_or(loss.epoch))};
    }
  }
  if (!revoked) return std::nullopt;
  return Trouble{{ErrorCode::kRevoked, Error::kNoRank,
                  "a member has revoked the team; call shrink() or regrow() for another"},
                 *revoked};
}

std::vector<int> Losses::lost_ranks(std::uint64_t epoch, std::uint64_t until) const {
  std::vector<int> hosts;
  for (const bootstrap::HostLost& loss : log_.losses(epoch)) {
    if (loss.epoch <= until) hosts.push_back(loss.host);
  }
  std::ranges::sort(hosts);
  return ranks_on(hosts);
}

void Losses::acknowledge(std::uint64_t epoch) noexcept {
  std::uint64_t known = acknowledged();
  while (known < epoch && !acknowledged_.compare_exchange_weak(known, epoch)) continue;
}

std::optional<Error> Losses::unacknowledged() const {
  for (const bootstrap::HostLost& loss : log_.losses(epoch())) {
    if (loss.epoch > acknowledged()) return error_for(ranks_on({&loss.host, 1}).front(), loss);
  }
  return std::nullopt;
}

}  // namespace farside
