#include "control/inspections.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "diagnosis/grouping.hpp"

namespace farside::services {

void Inspections::open(std::uint64_t id, const v1::Inspect& question, TimePoint now, Done done) {
  Open& inspection =
      open_[id] = {.first = question.ranks().first(),
                   .last = question.ranks().last(),
                   .grouped = question.grouped(),
                   .deadline = now + (question.include_stacks() ? kStacksTimeout : kIoTimeout),
                   .done = std::move(done)};
  inspection.reported.resize(inspection.last - inspection.first + 1);
  const Host* previous = nullptr;
  for (int rank = inspection.first; rank <= inspection.last; ++rank) {
    const Host* host = roster_.owner(rank);
    if (std::exchange(previous, host) != host && host != nullptr && host->stream != nullptr) {
      inspection.awaited.insert(host);
    }
  }
}

void Inspections::ask(v1::Inspect question, TimePoint now, Done done) {
  if (full()) {
    fail(ErrorCode::kExhausted, "the job's agents are already answering ", most_open(),
         " questions, which is the limit; try again");
  }
  question.set_id(++last_id_);
  const Response response = make_response([&](auto& made) { *made.mutable_inspect() = question; });
  open(last_id_, question, now, std::move(done));
  for (const Host* host : open_.at(last_id_).awaited) host->stream->send(response);
  expire(now);
}

v1::Inspect Inspections::about_all() const {
  v1::Inspect question;
  question.mutable_ranks()->set_last(roster_.size() - 1);
  question.set_grouped(roster_.size() > kMaxListedRanks);
  return question;
}

void Inspections::await_last_reports(TimePoint now, Done done) {
  open(kLastReport, about_all(), now, std::move(done));
  expire(now);
}

bool Inspections::awaits_last_report(const Host& host) const {
  const auto found = open_.find(kLastReport);
  return found != open_.end() && found->second.awaited.contains(&host);
}

bool Inspections::claim(Open& inspection, const Host& host, const v1::RankState& state) const {
  const auto is_new = [&](int rank) {
    return roster_.owns(host, rank) && rank >= inspection.first && rank <= inspection.last &&
           !inspection.reported[rank - inspection.first];
  };
  int after = 0;
  for (const v1::RankRange& range : state.alike()) {
    if (!inspection.grouped || range.first() < after || range.last() < range.first()) return false;
    for (after = range.first(); after <= range.last(); ++after) {
      if (!is_new(after)) return false;
    }
  }
  if (!is_new(state.rank())) return false;
  for_each_rank(state, [&](int rank) { inspection.reported[rank - inspection.first] = true; });
  return true;
}

void Inspections::receive(const Host& host, const v1::Report& report, TimePoint now) {
  const auto found = open_.find(report.id());
  if (found == open_.end()) return;
  Open& inspection = found->second;
  for (const v1::RankState& state : report.ranks()) {
    if (claim(inspection, host, state)) inspection.states.push_back(state);
  }
  if (!report.more() && inspection.awaited.erase(&host) != 0) {
    // The answers of thousands of hosts take longer to read than one takes to come.
    inspection.deadline = std::max(inspection.deadline, now + kIoTimeout / 4);
  }
  expire(TimePoint::min());
}

void Inspections::excuse(const Host& host) {
  for (auto& [id, inspection] : open_) inspection.awaited.erase(&host);
  expire(TimePoint::min());
}

void Inspections::add_unreported(Open& inspection) const {
  std::map<const Host*, std::vector<int>> missing;
  for (int rank = inspection.first; rank <= inspection.last; ++rank) {
    if (!inspection.reported[rank - inspection.first]) missing[roster_.owner(rank)].push_back(rank);
  }
  for (const auto& [host, ranks] : missing) {
    v1::RankState state;
    if (host != nullptr) {
      state.set_host(host->name);
      if (host->finished) state.set_activity(v1::ACTIVITY_FINISHED);
      if (host->loss) state.set_activity(v1::ACTIVITY_LOST);
    } else if (!roster_.resumed()) {
      state.set_activity(v1::ACTIVITY_NOT_JOINED);
    }
    if (inspection.grouped) *state.mutable_alike() = to_ranges(ranks);
    for (const int rank : std::span(ranks).first(inspection.grouped ? 1 : ranks.size())) {
      inspection.states.emplace_back(state).set_rank(rank);
    }
  }
}

void Inspections::expire(TimePoint now) {
  for (auto entry = open_.begin(); entry != open_.end();) {
    if (!entry->second.awaited.empty() && entry->second.deadline > now) {
      ++entry;
      continue;
    }
    Open complete = std::move(entry->second);
    entry = open_.erase(entry);
    add_unreported(complete);
    std::ranges::sort(complete.states, {}, &v1::RankState::rank);
    complete.done(std::move(complete.states));
  }
}

TimePoint Inspections::next_deadline() const {
  TimePoint next = kNever;
  for (const auto& [id, inspection] : open_) next = std::min(next, inspection.deadline);
  return next;
}

}  // namespace farside::services
