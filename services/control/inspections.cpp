#include "control/inspections.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace farside::services {

Inspections::Open& Inspections::open(std::uint64_t id, int first, int last, TimePoint now,
                                     Done done) {
  Open& inspection = open_[id] = {.deadline = now + kIoTimeout, .done = std::move(done)};
  for (int rank = first; rank <= last; ++rank) {
    v1::RankState& state = inspection.ranks.emplace_back();
    state.set_rank(rank);
    if (const Host* host = roster_.owner(rank)) {
      state.set_host(host->name);
      if (host->stream != nullptr) inspection.awaited.insert(host);
      if (host->finished) state.set_activity(v1::ACTIVITY_FINISHED);
      if (host->loss) state.set_activity(v1::ACTIVITY_LOST);
    } else if (!roster_.resumed()) {
      state.set_activity(v1::ACTIVITY_NOT_JOINED);
    }
  }
  return inspection;
}

void Inspections::ask(int first, int last, bool include_events, TimePoint now, Done done) {
  if (full()) {
    fail(ErrorCode::kExhausted, "the job's agents are already answering ", kMaxOpen,
         " questions, which is the limit; try again");
  }
  const Response question = make_response([&](v1::AttachResponse& response) {
    v1::Inspect& inspect = *response.mutable_inspect();
    inspect.set_id(++last_id_);
    inspect.mutable_ranks()->set_first(first);
    inspect.mutable_ranks()->set_last(last);
    inspect.set_include_events(include_events);
  });
  for (const Host* host : open(last_id_, first, last, now, std::move(done)).awaited) {
    host->stream->send(question);
  }
  expire(now);
}

void Inspections::await_last_reports(TimePoint now, Done done) {
  open(kLastReport, 0, roster_.size() - 1, now, std::move(done));
  expire(now);
}

bool Inspections::awaits_last_report(const Host& host) const {
  const auto found = open_.find(kLastReport);
  return found != open_.end() && found->second.awaited.contains(&host);
}

void Inspections::receive(const Host& host, const v1::Report& report) {
  const auto found = open_.find(report.id());
  if (found == open_.end()) return;
  std::vector<v1::RankState>& ranks = found->second.ranks;
  const int first = ranks.front().rank();
  for (const v1::RankState& state : report.ranks()) {
    if (roster_.owns(host, state.rank()) && state.rank() >= first &&
        state.rank() <= ranks.back().rank()) {
      ranks[state.rank() - first] = state;
    }
  }
  if (!report.more()) found->second.awaited.erase(&host);
  expire(TimePoint::min());
}

void Inspections::excuse(const Host& host) {
  for (auto& [id, inspection] : open_) inspection.awaited.erase(&host);
  expire(TimePoint::min());
}

void Inspections::expire(TimePoint now) {
  for (auto entry = open_.begin(); entry != open_.end();) {
    if (!entry->second.awaited.empty() && entry->second.deadline > now) {
      ++entry;
      continue;
    }
    Open complete = std::move(entry->second);
    entry = open_.erase(entry);
    complete.done(std::move(complete.ranks));
  }
}

TimePoint Inspections::next_deadline() const {
  TimePoint next = kNever;
  for (const auto& [id, inspection] : open_) next = std::min(next, inspection.deadline);
  return next;
}

}  // namespace farside::services
