// An attempt that survives the loss of hosts. Its agents decide who is in it; the service follows
// their membership, and introduces replacements to them.

#include <algorithm>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "control/attempt.hpp"

namespace farside::services {
namespace {

Response announce_replacement(const v1::Member& member) {
  return make_response([&](auto& response) { *response.mutable_replacement() = member; });
}

}  // namespace

bool Attempt::has_no_placed_host() const {
  return !running_ && !sized_ && !outcome_ && slots_.has_unplaced();
}

void Attempt::send_agents_away() {
  while (!attached_.empty()) {
    dismiss(*attached_.begin()->second, absl::UnavailableError("the job's other hosts are back"));
  }
}

void Attempt::adopt(const v1::Membership& membership) {
  if (membership_ && membership.epoch() <= membership_->epoch()) return;
  for (const v1::Member& member : membership.members()) {
    if (from_ranges(member.ranks(), size()).empty()) {
      fail(ErrorCode::kInvalidArgument, "the job's membership has a host without ranks");
    }
  }
  // What had happened before this service knew the job is no news to its metrics.
  if (!membership_) earlier_losses_ = membership.losses();
  membership_ = membership;
  for (const v1::Member& member : membership.members()) {
    const std::vector<int> ranks = from_ranges(member.ranks(), size());
    if (const Host* owner = roster_.owner(ranks.front());
        owner != nullptr && owner->agent_id != member.agent_id()) {
      Host& replaced = hosts_.at(owner->agent_id);
      give_up(replaced, make_outcome(v1::CAUSE_HOST_LOST, "this host has been replaced"));
      roster_.release(replaced);
    }
    if (member.until() == 0 && member.since() == 0) continue;
    Host& host = hosts_[member.agent_id()];
    host.agent_id = member.agent_id();
    host.name = plain_text(member.name());
    roster_.claim(host, size(), ranks);
    if (member.until() == 0) continue;
    give_up(host, member.loss());
    roster_.excuse(host);
  }
}

void Attempt::give_up(Host& host, const v1::Outcome& loss) {
  if (host.loss) return;
  host.loss = loss;
  host.totals = host.totals.without_segments();
  for (const int rank : host.ranks) exposures_.forget(rank);
  groups_.remove(host.ranks);
  if (host.stream != nullptr) host.stream->send(announce_end(loss));
  dismiss(host, absl::OkStatus());
}

void Attempt::attach_replacement(Stream& stream, const v1::Registration& registration,
                                 const Response& greeting) {
  const v1::HostSlot& slot = registration.slot();
  if (!membership_) {
    fail(ErrorCode::kUnreachable, "the hosts of job ", quote(name_), " are not all back yet");
  }
  if (slot.hosts() != membership_->members_size()) {
    fail(ErrorCode::kAlreadyExists, "job ", quote(name_), " is already running, on ",
         membership_->members_size(),
         " hosts; give a replacement the same --hosts, or another job ", "another name");
  }
  const v1::Member& place = membership_->members(slot.index());
  if (const auto ranks = std::ssize(from_ranges(place.ranks(), size())); ranks != slot.ranks()) {
    fail(ErrorCode::kMismatch, "host index ", slot.index(), " of the running job ", quote(name_),
         " has ", ranks, " ranks, and its replacement has ", slot.ranks());
  }
  if (place.until() == 0) {
    // The others may have yet to find it lost.
    fail(ErrorCode::kUnreachable, "host index ", slot.index(), " of the running job ", quote(name_),
         " is taken, by ", place.name());
  }
  for (auto entry = replacements_.begin(); entry != replacements_.end();) {
    const auto& [other, earlier] = *entry++;
    if (earlier.member.host() != slot.index()) continue;
    if (earlier.member.agent_id() == registration.agent_id()) {
      other->close(absl::UnavailableError("the agent has opened another stream"));
      replacements_.erase(std::prev(entry));
    } else {
      turn_away(*other, make_outcome(v1::CAUSE_TAKEN,
                                     concat("another replacement for host index ", slot.index(),
                                            " has come, on ", registration.host_name())));
    }
  }
  Replacement& replacement = replacements_[&stream] = {.started = registration.attempt() != 0};
  replacement.member.set_host(slot.index());
  *replacement.member.mutable_ranks() = place.ranks();
  replacement.member.set_name(plain_text(registration.host_name()));
  replacement.member.set_agent_id(registration.agent_id());
  stream.send(greeting);
  stream.send(make_response([&](v1::AttachResponse& response) {
    *response.mutable_placed()->mutable_ranks() = place.ranks();
    response.mutable_placed()->set_size(size());
    response.mutable_placed()->set_replacement(true);
  }));
}

void Attempt::handle_replacement(Stream& stream, const v1::AttachRequest& request) {
  Replacement& replacement = replacements_.at(&stream);
  v1::Member& member = replacement.member;
  if (request.has_departure() || request.has_end() || request.has_finish()) {
    replacements_.erase(&stream);
    return stream.close(absl::OkStatus());
  }
  if (request.has_endpoint()) {
    *member.mutable_endpoint() = reachable(request.endpoint(), outer_address(*membership_));
  } else if (request.has_join()) {
    try {
      roster_.check_terms(concat("the replacement on ", member.name()), request.join());
      for (const int rank : from_ranges(request.join().ranks(), size())) {
        replacement.joined.insert(rank);
      }
    } catch (const Error& error) {
      return turn_away(stream, refusal_outcome(error));
    }
  } else {
    return;
  }
  if (!member.has_endpoint() ||
      replacement.joined.size() < from_ranges(member.ranks(), size()).size()) {
    return;
  }
  replacement.introduced = true;
  broadcast(announce_replacement(member));
  if (std::exchange(replacement.started, true)) return;
  stream.send(make_response([&](v1::AttachResponse& response) {
    v1::Started& started = *response.mutable_started();
    started.set_attempt(number_);
    *started.mutable_start_time() = start_time_;
    started.set_host_map(map_of(*membership_, size()).encode());
    started.set_address(member.endpoint().address());
    *started.mutable_membership() = *membership_;
    *started.mutable_replacement() = member;
  }));
}

void Attempt::introduce_replacements(Stream& stream) const {
  for (const auto& [own_stream, replacement] : replacements_) {
    if (replacement.introduced) stream.send(announce_replacement(replacement.member));
  }
}

void Attempt::turn_away(Stream& stream, const v1::Outcome& outcome) {
  replacements_.erase(&stream);
  stream.send(announce_end(outcome));
  stream.close(absl::OkStatus());
}

}  // namespace farside::services
