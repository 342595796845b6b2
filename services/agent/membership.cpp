#include "agent/membership.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "bootstrap/messages.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services {
namespace {

constexpr int kKeptEvents = 100;

v1::HostEvent& add_event(v1::Losses& losses, v1::HostEventKind kind, const v1::Change& change,
                         const std::string& message) {
  if (losses.events_size() == kKeptEvents) losses.mutable_events()->DeleteSubrange(0, 1);
  v1::HostEvent& event = *losses.add_events();
  event.set_kind(kind);
  *event.mutable_time() = change.time();
  event.set_message(plain_text(message));
  return event;
}

std::string describe_survivors(const v1::Membership& membership) {
  int all = 0;
  int living = 0;
  for (const v1::Member& member : membership.members()) {
    for (const v1::RankRange& range : member.ranks()) {
      all += range.last() - range.first() + 1;
      if (member.until() == 0) living += range.last() - range.first() + 1;
    }
  }
  return concat("the job goes on with ", living, " of its ", all, " ranks");
}

}  // namespace

std::vector<int> living_hosts(const v1::Membership& membership) {
  std::vector<int> hosts;
  for (const v1::Member& member : membership.members()) {
    if (member.until() == 0) hosts.push_back(member.host());
  }
  std::ranges::stable_sort(hosts, {}, [&](int host) { return membership.members(host).since(); });
  return hosts;
}

std::string describe_member(const v1::Member& member) {
  return concat("host ", member.host(), " (", member.name(), ", ",
                name_ranks(from_ranges(member.ranks(), bootstrap::kMaxJobSize)), ')');
}

void apply(const v1::Change& change, v1::Membership& membership) {
  membership.set_epoch(membership.epoch() + 1);
  membership.set_waiting(change.waiting());
  v1::Losses& losses = *membership.mutable_losses();
  for (const v1::Suspicion& lost : change.lost()) {
    v1::Member& member = *membership.mutable_members(lost.host());
    member.set_until(membership.epoch());
    *member.mutable_loss() = lost.cause();
    member.mutable_loss()->set_message(
        plain_text(concat(describe_member(member), " is lost: ", lost.cause().message())));
    *add_event(losses, v1::HOST_EVENT_KIND_LOST, change, member.loss().message()).mutable_ranks() =
        member.ranks();
    losses.set_lost(losses.lost() + 1);
    membership.set_recovering(true);
  }
  for (const v1::Member& admitted : change.admitted()) {
    v1::Member& member = *membership.mutable_members(admitted.host()) = admitted;
    member.set_since(membership.epoch());
    *add_event(losses, v1::HOST_EVENT_KIND_REJOINED, change,
               describe_member(member) + " has rejoined")
         .mutable_ranks() = member.ranks();
    losses.set_rejoined(losses.rejoined() + 1);
  }
  const bool forms_team = std::ranges::any_of(change.decided(), [](const v1::Vote& vote) {
    return vote.purpose() != v1::PURPOSE_UNSPECIFIED && !vote.mismatch();
  });
  if (!forms_team || !membership.recovering()) return;
  membership.set_recovering(false);
  add_event(losses, v1::HOST_EVENT_KIND_RECOVERED, change, describe_survivors(membership));
  losses.set_recovered(losses.recovered() + 1);
}

}  // namespace farside::services
