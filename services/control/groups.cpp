#include "control/groups.hpp"

#include <vector>

#include "base/failure.hpp"
#include "common/limits.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services {

void Groups::restore(const std::string& name, std::span<const int> ranks) {
  check_name("group", name);
  if (ranks.empty()) return;
  // Hosts that come back one by one may together bring groups that were joined meanwhile.
  if (members_.size() >= 2 * kMaxGroups && !members_.contains(name)) {
    fail(ErrorCode::kTooLarge, "the job's hosts have more than the limit of ", kMaxGroups,
         " groups");
  }
  members_[name].insert(ranks.begin(), ranks.end());
}

void Groups::call(Host& host, const v1::GroupCall& call) {
  check_name("group", call.name());
  Asked asked{call.name()};
  const auto group = members_.find(call.name());
  if (call.action() == v1::GROUP_ACTION_JOIN) {
    if (group != members_.end() || members_.size() < kMaxGroups) {
      members_[call.name()].insert(call.rank());
    } else {
      asked.refusal = concat("cannot join group ", quote(call.name()), ": the job already has ",
                             kMaxGroups, " groups with members, which is the limit");
    }
  } else if (call.action() == v1::GROUP_ACTION_LEAVE && group != members_.end()) {
    group->second.erase(call.rank());
    if (group->second.empty()) members_.erase(group);
  }
  unanswered_[{&host, call.id()}] = std::move(asked);
}

void Groups::remove(std::span<const int> ranks) {
  for (auto& [name, members] : members_) {
    for (const int rank : ranks) members.erase(rank);
  }
  std::erase_if(members_, [](const auto& group) { return group.second.empty(); });
}

void Groups::answer_all() {
  for (const auto& entry : std::exchange(unanswered_, {})) {
    Stream* stream = entry.first.first->stream;
    if (stream == nullptr) continue;  // It asks again when it is back.
    stream->send(make_response([&](v1::AttachResponse& response) {
      v1::GroupAnswer& answer = *response.mutable_group_answer();
      answer.set_id(entry.first.second);
      answer.set_refusal(entry.second.refusal);
      if (const auto group = members_.find(entry.second.name); group != members_.end()) {
        *answer.mutable_members() =
            to_ranges(std::vector<int>(group->second.begin(), group->second.end()));
      }
    }));
  }
}

}  // namespace farside::services
