#include "agent/rank_votes.hpp"

#include "agent/membership.hpp"
#include "agent/votes.hpp"
#include "bootstrap/gathered.hpp"

namespace farside::services {

std::optional<v1::Vote> RankVotes::add(int rank, const bootstrap::Vote& vote) {
  using Purpose = bootstrap::Vote::Purpose;
  v1::Vote own;
  own.set_topic(vote.topic);
  own.set_hosts(vote.hosts);
  own.set_purpose(vote.purpose == Purpose::kShrink   ? v1::PURPOSE_SHRINK
                  : vote.purpose == Purpose::kRegrow ? v1::PURPOSE_REGROW
                                                     : v1::PURPOSE_UNSPECIFIED);
  own.set_terms(vote.terms);
  own.set_detail(vote.detail);
  own.set_consent(vote.consent);
  Open& open = open_.try_emplace(vote.topic, Open{own, {}}).first->second;
  combine(open.total, own);
  open.voters.push_back(rank);
  return std::ssize(open.voters) == vote.voters ? std::optional(open.total) : std::nullopt;
}

void RankVotes::tell(const v1::Membership& membership) {
  told_.resize(membership.members_size());
  for (const v1::Member& member : membership.members()) {
    Told& told = told_[member.host()];
    if (member.since() != told.since) {
      // Only a replacement has missed a loss.
      if (!told.lost) {
        ranks_.send(bootstrap::HostLost{member.since() - 1, member.host(),
                                        describe_member(member) + " has been replaced"});
      }
      const std::vector<std::string_view> addresses(member.addresses().begin(),
                                                    member.addresses().end());
      ranks_.send(bootstrap::HostAdmitted{member.since(), member.host()},
                  {bootstrap::Gathered::create(addresses).get()});
      told = {member.since()};
    }
    if (member.until() != 0 && !std::exchange(told.lost, true)) {
      ranks_.send(bootstrap::HostLost{member.until(), member.host(), member.loss().message()});
    }
  }
  if (std::exchange(told_waiting_, membership.waiting()) != membership.waiting()) {
    ranks_.send(bootstrap::HostsWaiting{told_waiting_});
  }
}

void RankVotes::tell(const v1::Change& change, std::uint64_t epoch) {
  for (const std::uint64_t team : change.revoked()) ranks_.send(bootstrap::Revoke{team, epoch});
  for (const v1::Vote& vote : change.decided()) {
    const auto open = open_.extract(vote.topic());
    if (open.empty()) continue;
    for (const int rank : open.mapped().voters) {
      if (const RankConnection* connection = ranks_[rank].connection) {
        connection->send(bootstrap::Decided{epoch, vote.topic(), vote.detail(), vote.mismatch(),
                                            vote.consent()});
      }
    }
  }
}

}  // namespace farside::services
