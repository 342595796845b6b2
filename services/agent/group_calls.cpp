#include "agent/group_calls.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services {

using GroupAction = bootstrap::Group::Action;

Request GroupCalls::begin(int rank, const bootstrap::Group& call) {
  check_name("group", call.name);
  const auto group = members_.find(call.name);
  const bool member = group != members_.end() && group->second.contains(rank);
  if (call.action == GroupAction::kJoin) {
    const bool joining = std::any_of(open_.begin(), open_.end(), [&](const auto& entry) {
      const Caller& other = entry.second;
      return other.rank == rank && other.call.action == call.action && other.call.name == call.name;
    });
    if (member || joining) {
      fail(ErrorCode::kMisuse, "this rank is already a member of group ", quote(call.name));
    }
  } else if (call.action == GroupAction::kLeave) {
    if (!member) fail(ErrorCode::kMisuse, "this rank is not a member of group ", quote(call.name));
    group->second.erase(rank);
    if (group->second.empty()) members_.erase(group);
  }
  open_[++last_id_] = {rank, call};
  return request_for(last_id_);
}

std::optional<GroupCalls::Caller> GroupCalls::complete(const v1::GroupAnswer& answer) {
  auto entry = open_.extract(answer.id());
  if (!entry) return std::nullopt;
  Caller& caller = entry.mapped();
  if (caller.call.action == GroupAction::kJoin && answer.refusal().empty()) {
    members_[caller.call.name].insert(caller.rank);
  }
  if (!caller.waits) return std::nullopt;
  return std::move(caller);
}

std::optional<GroupCalls::Caller> GroupCalls::give_up(std::uint64_t id, Request& undo) {
  auto entry = open_.extract(id);
  if (!entry) return std::nullopt;
  const Caller& caller = entry.mapped();
  if (caller.call.action != GroupAction::kList) {
    open_[++last_id_] = {caller.rank, {0, GroupAction::kLeave, caller.call.name}, false};
    undo = request_for(last_id_);
  }
  return caller;
}

Request GroupCalls::request_for(std::uint64_t id) const {
  const Caller& caller = open_.at(id);
  return make_request([&](v1::AttachRequest& request) {
    v1::GroupCall& body = *request.mutable_group_call();
    body.set_id(id);
    body.set_name(caller.call.name);
    body.set_rank(caller.rank);
    body.set_action(caller.call.action == GroupAction::kJoin    ? v1::GROUP_ACTION_JOIN
                    : caller.call.action == GroupAction::kLeave ? v1::GROUP_ACTION_LEAVE
                                                                : v1::GROUP_ACTION_LIST);
  });
}

std::vector<Request> GroupCalls::restate() const {
  std::vector<Request> requests;
  requests.reserve(members_.size() + open_.size());
  for (const auto& group : members_) {
    requests.push_back(make_request([&](v1::AttachRequest& request) {
      request.mutable_membership()->set_name(group.first);
      *request.mutable_membership()->mutable_ranks() =
          to_ranges(std::vector<int>(group.second.begin(), group.second.end()));
    }));
  }
  for (const auto& [id, caller] : open_) requests.push_back(request_for(id));
  return requests;
}

}  // namespace farside::services
