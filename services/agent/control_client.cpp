#include "agent/control_client.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "common/limits.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstBackoff = 10ms;
constexpr Duration kLongestBackoff = 500ms;

std::vector<int> listed(const std::set<int>& ranks) { return {ranks.begin(), ranks.end()}; }

}  // namespace

ControlClient::ControlClient(EventLoop& loop, Dialer dialer, Options options, Listener& listener)
    : loop_(loop),
      dialer_(std::move(dialer)),
      options_(std::move(options)),
      listener_(listener),
      agent_id_(random_hex(16)),
      redial_(loop),
      backoff_(kFirstBackoff) {
  if (options_.slot) slot_deadline_ = Clock::now() + from_proto(options_.slot->timeout());
  dial();
}

void ControlClient::dial() {
  host_map_.clear();
  gathered_parts_.clear();
  link_ = dialer_({.receive = [this](const v1::AttachResponse& response) { receive(response); },
                   .closed = [this](const absl::Status& status) { stream_closed(status); }});
  send(registration());
  failure_told_ = finish_.has_failure();
  // The join tells the service that it has all this host's members.
  for (const Request& request : groups_.restate()) send(request);
  for (const Request& request : exposures_.restate()) send(request);
  if (!joined_.ranks.empty()) send(join_request(listed(joined_.ranks)));
  for (const Request& part : previous_contribution_) send(part);
  for (const Request& part : contribution_) send(part);
  for (const auto& [name, waiting] : arrivals_) send(arrival(name, listed(waiting.ranks)));
  if (totals_) send(totals_);
  for (const auto& [kind, request] : lasting_) send(request);
  for (const Request& part : last_report_) send(part);
}

void ControlClient::close() {
  closed_ = true;
  attached_ = false;
  redial_.cancel();
  link_.reset();
}

void ControlClient::stream_closed(const absl::Status& status) {
  if (status.ok()) {
    attached_ = false;
    if (owes_failure()) return dial();
    close();
    dismissed_ = true;
    listener_.on_dismissed();
    return;
  }
  link_.reset();
  attached_ = false;
  redial_.start(backoff_, [this] { dial(); });
  backoff_ = std::min(2 * backoff_, kLongestBackoff);
  listener_.on_detached(status);
}

void ControlClient::send(const Request& request) {
  if (link_) link_->send(request);
}

void ControlClient::send_lasting(const Request& request) {
  lasting_[request->body_case()] = request;
  send(request);
}

Request ControlClient::registration() const {
  std::set<int> ranks = joined_.ranks;
  ranks.insert(options_.ranks.begin(), options_.ranks.end());
  return make_request([&](v1::AttachRequest& request) {
    v1::Registration& body = *request.mutable_registration();
    body.set_job(options_.job);
    body.set_size(options_.size);
    body.set_agent_id(agent_id_);
    body.set_host_name(plain_text(options_.host_name));
    *body.mutable_ranks() = to_ranges(listed(ranks));
    body.set_attempt(attempt_);
    if (attempt_ != 0) *body.mutable_start_time() = start_time_;
    body.set_returning(returning_);
    body.set_exchanges(exchanges_);
    body.mutable_barriers()->Assign(barriers_.recent().begin(), barriers_.recent().end());
    body.set_launch(plain_text(options_.launch));
    body.set_renamed(renamed());
    body.set_unnamed(options_.unnamed);
    *body.mutable_origin() = options_.origin;
    body.mutable_arguments()->Assign(options_.arguments.begin(), options_.arguments.end());
    body.set_protocol(kControlProtocol);
    body.set_least_protocol(kLeastControlProtocol);
    if (finish_.has_failure()) *body.mutable_late_failure() = finish_.failure();
    body.set_survives(attempt_ != 0 && terms_.survives);
    body.set_replacement(replacement_);
    if (membership_) *body.mutable_membership() = *membership_;
    if (!options_.slot) return;
    *body.mutable_slot() = *options_.slot;
    *body.mutable_slot()->mutable_timeout() = to_proto(slot_deadline_ - Clock::now());
  });
}

Request ControlClient::join_request(std::span<const int> ranks) const {
  return make_request([&](v1::AttachRequest& request) {
    v1::Join& body = *request.mutable_join();
    *body.mutable_ranks() = to_ranges(ranks);
    body.set_library_version(plain_text(terms_.library_version));
    body.set_settings(plain_text(terms_.settings));
    body.set_survives(terms_.survives);
    if (attempt_ == 0) *body.mutable_timeout() = to_proto(joined_.deadline - Clock::now());
  });
}

Request ControlClient::arrival(const std::string& name, std::span<const int> ranks) const {
  return make_request([&](v1::AttachRequest& request) {
    v1::Arrival& body = *request.mutable_arrival();
    body.set_name(name);
    *body.mutable_ranks() = to_ranges(ranks);
    *body.mutable_timeout() = to_proto(arrivals_.at(name).deadline - Clock::now());
    body.set_generation(barriers_.generation());
  });
}

void ControlClient::join(std::span<const int> sorted_ranks, const Terms& terms,
                         TimePoint deadline) {
  terms_ = terms;
  joined_.ranks.insert(sorted_ranks.begin(), sorted_ranks.end());
  joined_.deadline = std::min(joined_.deadline, deadline);
  send(join_request(sorted_ranks));
}

bool ControlClient::locate(const v1::Locate& question) {
  if (attached_) send(make_request([&](auto& request) { *request.mutable_locate() = question; }));
  return attached_;
}

void ControlClient::contribute(bool on_need, std::vector<v1::Entry> entries) {
  previous_contribution_ = std::exchange(contribution_, {});
  for (auto entry = entries.begin(); entry != entries.end();) {
    contribution_.push_back(make_request([&](v1::AttachRequest& request) {
      v1::Contribution& body = *request.mutable_contribution();
      body.set_exchange(exchanges_);
      body.set_on_need(on_need);
      for (std::size_t bytes = 0; entry != entries.end() && bytes < kChunkBytes; ++entry) {
        bytes += entry->data().size();
        *body.add_entries() = std::move(*entry);
      }
    }));
    send(contribution_.back());
  }
}

void ControlClient::arrive(const std::string& name, std::span<const int> sorted_ranks,
                           TimePoint deadline) {
  Waiting& waiting = arrivals_[name];
  waiting.ranks.insert(sorted_ranks.begin(), sorted_ranks.end());
  waiting.deadline = deadline;
  send(arrival(name, sorted_ranks));
}

void ControlClient::call_group(int rank, const bootstrap::Group& call) {
  try {
    const Request request = groups_.begin(rank, call);
    send(request);
    const std::uint64_t id = request->group_call().id();
    group_timeouts_.try_emplace(id, loop_).first->second.start(
        options_.call_timeout, [this, id] { give_up_group_call(id); });
  } catch (const Error& error) {
    listener_.on_group_answer(rank, {call.call, false, error.code(), error.what()}, {});
  }
}

void ControlClient::give_up_group_call(std::uint64_t id) {
  group_timeouts_.erase(id);
  Request undo;
  const std::optional<GroupCalls::Caller> caller = groups_.give_up(id, undo);
  if (undo) send(undo);
  if (!caller) return;
  const std::string why = no_answer_to("a call on group " + quote(caller->call.name));
  listener_.on_group_answer(caller->rank, {caller->call.call, false, ErrorCode::kUnreachable, why},
                            {});
}

std::string ControlClient::no_answer_to(const std::string& call) const {
  return concat(call, " has had no answer from the control service for ",
                format_duration(options_.call_timeout), " (--join-timeout)");
}

void ControlClient::expose(int rank, const bootstrap::Expose& notice) {
  try {
    send(exposures_.expose(rank, notice));
    const std::pair part{rank, notice.handle};
    expose_timeouts_.try_emplace(part, loop_).first->second.start(options_.call_timeout, [=, this] {
      expose_timeouts_.erase(part);
      if (!exposures_.confirm(rank, part.second)) return;
      listener_.on_exposed(rank, {part.second, no_answer_to("expose"), ErrorCode::kUnreachable});
    });
  } catch (const Error& error) {
    listener_.on_exposed(rank, {notice.handle, error.what()});
  }
}

void ControlClient::announce(const v1::Endpoint& endpoint) {
  send_lasting(make_request([&](auto& request) { *request.mutable_endpoint() = endpoint; }));
}

void ControlClient::report(std::uint64_t id, std::vector<v1::RankState> ranks) {
  auto rank = ranks.begin();
  do {
    const Request part = make_request([&](v1::AttachRequest& request) {
      v1::Report& body = *request.mutable_report();
      body.set_id(id);
      for (std::size_t bytes = 0; rank != ranks.end() && bytes < kChunkBytes; ++rank) {
        bytes += rank->ByteSizeLong();
        *body.add_ranks() = std::move(*rank);
      }
      body.set_more(rank != ranks.end());
    });
    if (id == 0) last_report_.push_back(part);
    send(part);
  } while (rank != ranks.end());
}

void ControlClient::report_totals(const std::vector<v1::RankState>& ranks) {
  send(totals_ = make_request([&](v1::AttachRequest& request) {
         request.mutable_totals()->mutable_ranks()->Assign(ranks.begin(), ranks.end());
       }));
}

void ControlClient::report_stall(Duration time) {
  send(make_request([&](auto& request) { *request.mutable_stalled() = to_proto(time); }));
}

void ControlClient::report(const v1::Usage& usage) {
  send_lasting(make_request([&](auto& request) { *request.mutable_usage() = usage; }));
}

void ControlClient::offer_metrics(const Address& address) {
  send_lasting(make_request([&](auto& request) { request.set_metrics_address(address.text()); }));
}

void ControlClient::report_absence(const v1::Outcome& outcome) {
  if (lasting_.contains(v1::AttachRequest::kAbsence)) return;
  send_lasting(make_request([&](auto& request) { *request.mutable_absence() = outcome; }));
}

void ControlClient::end(const v1::Outcome& outcome) {
  send_lasting(make_request([&](auto& request) { *request.mutable_end() = outcome; }));
}

void ControlClient::depart(const v1::Outcome& outcome) {
  send_lasting(make_request([&](auto& request) { *request.mutable_departure() = outcome; }));
}

void ControlClient::report(const v1::Membership& membership) {
  membership_ = membership;
  for (v1::Member& member : *membership_->mutable_members()) member.clear_addresses();
  send(make_request([&](auto& request) { *request.mutable_members() = *membership_; }));
}

void ControlClient::resume_as_member(const v1::Membership& membership) {
  link_.reset();
  replacement_ = false;
  exchanges_ = 1;  // That of the addresses.
  report(membership);
  redial();
}

void ControlClient::redial() {
  redial_.cancel();
  attached_ = false;
  backoff_ = kFirstBackoff;
  if (!closed_) dial();
}

void ControlClient::warn(const v1::Outcome& outcome) {
  send_lasting(make_request([&](auto& request) { *request.mutable_warning() = outcome; }));
}

void ControlClient::finish(const v1::Finish& finish) {
  finish_ = finish;
  finish_noted_ = false;
  send_lasting(make_request([&](auto& request) { *request.mutable_finish() = finish; }));
  if (!dismissed_ || !owes_failure()) return;
  closed_ = dismissed_ = false;
  dial();
}

void ControlClient::receive(const v1::AttachResponse& response) {
  switch (response.body_case()) {
    case v1::AttachResponse::kRegistered:
      attached_ = returning_ = true;
      embedded_ = response.registered().embedded();
      if (!response.registered().job().empty()) job_ = response.registered().job();
      backoff_ = kFirstBackoff;
      return listener_.on_attached();
    case v1::AttachResponse::kPlaced: return receive(response.placed());
    case v1::AttachResponse::kFinishNoted: return receive(response.finish_noted());
    case v1::AttachResponse::kReplacement: return listener_.on_replacement(response.replacement());
    case v1::AttachResponse::kStarted: return receive(response.started());
    case v1::AttachResponse::kGathered: return receive(response.gathered());
    case v1::AttachResponse::kLocated: return listener_.on_located(response.located());
    case v1::AttachResponse::kBarrierPassed:
      if (!barriers_.add(response.barrier_passed())) return;
      arrivals_.erase(response.barrier_passed().name());
      return listener_.on_barrier_passed(response.barrier_passed().name());
    case v1::AttachResponse::kBarrierFailed: return receive(response.barrier_failed());
    case v1::AttachResponse::kGroupAnswer: return receive(response.group_answer());
    case v1::AttachResponse::kExposed:
      expose_timeouts_.erase({response.exposed().rank(), response.exposed().handle()});
      if (!exposures_.confirm(response.exposed().rank(), response.exposed().handle())) return;
      return listener_.on_exposed(response.exposed().rank(), {response.exposed().handle()});
    case v1::AttachResponse::kInspect: return listener_.on_inspect(response.inspect());
    case v1::AttachResponse::kStall: {
      const auto& findings = response.stall().findings();
      return listener_.on_stall(std::vector<std::string>(findings.begin(), findings.end()));
    }
    case v1::AttachResponse::kEnded: return listener_.on_ended(response.ended());
    case v1::AttachResponse::BODY_NOT_SET: return;  // From a later version.
  }
}

void ControlClient::receive(const v1::Placed& placed) {
  if (!options_.ranks.empty() || placed.ranks().empty()) return;
  replacement_ = placed.replacement();
  options_.size = placed.size();
  options_.ranks = from_ranges(placed.ranks(), placed.size());
  listener_.on_placed(options_.ranks, options_.size);
}

void ControlClient::receive(const v1::Finish& noted) {
  failure_told_ |= noted.has_failure();
  finish_noted_ =
      noted.exiting() == finish_.exiting() && noted.has_failure() == finish_.has_failure();
  listener_.on_finish_noted();
}

void ControlClient::receive(const v1::Started& part) {
  host_map_ += part.host_map();
  if (part.has_membership()) first_membership_ = part.membership();
  if (part.more()) return;
  if (host_map_.empty()) {
    const v1::Outcome outcome = make_outcome(
        v1::CAUSE_MISMATCH, "the control service is of an earlier release; upgrade it");
    end(outcome);
    return listener_.on_ended(outcome);
  }
  Layout layout{part.attempt(), NodeMap::decode(std::exchange(host_map_, {}))};
  layout.address = part.address();
  layout.successor_name = part.successor_name();
  layout.predecessor_name = part.predecessor_name();
  if (part.has_successor()) layout.successor = part.successor();
  layout.membership = std::exchange(first_membership_, std::nullopt);
  if (part.has_replacement()) layout.replacement = part.replacement();
  if (part.has_collector()) layout.collector = part.collector();
  attempt_ = layout.attempt;
  start_time_ = part.start_time();
  listener_.on_started(layout);
}

void ControlClient::receive(const v1::Gathered& part) {
  if (part.exchange() != exchanges_) return;
  gathered_parts_.push_back(part);
  if (part.more()) return;
  const std::vector<v1::Gathered> parts = std::exchange(gathered_parts_, {});
  std::vector<std::string_view> entries;
  for (const v1::Gathered& each : parts) {
    std::string_view data = each.data();
    for (const std::uint32_t length : each.lengths()) {
      entries.push_back(data.substr(0, length));
      data.remove_prefix(entries.back().size());
    }
  }
  ++exchanges_;
  if (contribution_.front()->contribution().on_need()) listener_.on_shortcuts(part);
  listener_.on_exchanged(entries);
}

void ControlClient::receive(const v1::BarrierFailed& failure) {
  const auto found = arrivals_.find(failure.name());
  if (found == arrivals_.end()) return;
  const std::vector<int> missing = from_ranges(failure.missing(), options_.size);
  std::erase_if(found->second.ranks, [&](int rank) {
    return !std::binary_search(missing.begin(), missing.end(), rank);
  });
  if (found->second.ranks.empty()) arrivals_.erase(found);
  listener_.on_barrier_failed(failure.name(), missing);
}

void ControlClient::receive(const v1::GroupAnswer& answer) {
  group_timeouts_.erase(answer.id());
  const std::optional<GroupCalls::Caller> caller = groups_.complete(answer);
  if (!caller) return;
  listener_.on_group_answer(
      caller->rank,
      {caller->call.call, answer.refusal().empty(), ErrorCode::kExhausted, answer.refusal()},
      from_ranges(answer.members(), options_.size));
}

}  // namespace farside::services
