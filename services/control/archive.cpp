#include "control/archive.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "common/jobs.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

/// A key among those of the states.
constexpr const char* kUnsuccessful = "unsuccessful";

}  // namespace

bool belongs_to(const v1::Registration& agent, std::uint64_t number,
                const google::protobuf::Timestamp& start_time) {
  if (!agent.has_start_time()) return agent.attempt() == number;
  return agent.start_time().seconds() == start_time.seconds() &&
         agent.start_time().nanos() == start_time.nanos();
}

bool matches(const v1::JobFilter& filter, const v1::Job& job) {
  const WallTime end = job.has_end_time() ? from_timestamp(job.end_time()) : WallTime::max();
  return (filter.owner().empty() || filter.owner() == job.owner()) &&
         (filter.user().empty() || filter.user() == job.origin().user()) &&
         (filter.states().empty() || std::ranges::count(filter.states(), job.state()) != 0) &&
         (!filter.unsuccessful() || is_unsuccessful(job)) &&
         (!filter.has_since() || end >= from_timestamp(filter.since())) &&
         (!filter.has_until() || end < from_timestamp(filter.until())) &&
         (filter.name().empty() || fnmatch(filter.name().c_str(), job.name().c_str(), 0) == 0);
}

std::string Archive::Pruned::describe() const {
  const auto& [name, number] = attempts.front();
  const bool one = attempts.size() == 1;
  return concat(
      "the history drops ",
      one ? concat("job ", quote(name), " attempt ", number) : concat(attempts.size(), " attempts"),
      " of ", owner.empty() ? "no known owner" : quote(owner),
      one ? ", which ended at " : ", the last of which ended at ",
      format_date(last_end, TimeZone::kUtc), ", for ", for_age ? "--keep-for" : "--keep-jobs");
}

std::vector<std::pair<Archive::Indexes*, std::string>> Archive::indexes_of(const v1::Job& job) {
  std::vector<std::pair<Indexes*, std::string>> keys{{&by_owner_, job.owner()},
                                                     {&by_user_, job.origin().user()},
                                                     {&by_state_, state_name(job.state())}};
  if (is_unsuccessful(job)) keys.emplace_back(&by_state_, kUnsuccessful);
  return keys;
}

void Archive::add(Record record) {
  const v1::Job& job = record.job();
  erase(job.name(), job.attempt());
  const Place place{from_timestamp(job.end_time()), ++added_};
  places_[{job.name(), job.attempt()}] = place;
  all_.insert(place);
  for (const auto& [indexes, key] : indexes_of(job)) (*indexes)[key].insert(place);
  if (!record.hosts().empty()) detail_bytes_ += detailed_[place] = record.ByteSizeLong();
  records_[place] = std::move(record);
  for (; detail_bytes_ > kMaxDetailBytes; detailed_.erase(detailed_.begin())) {
    detail_bytes_ -= detailed_.begin()->second;
    // A list that is cleared keeps its memory, and its copy does not.
    Record& oldest = records_.at(detailed_.begin()->first);
    oldest.clear_hosts();
    oldest.clear_ranks();
    Record(oldest).Swap(&oldest);
  }
}

void Archive::erase(const std::string& name, std::uint64_t attempt) {
  const auto entry = places_.extract({name, attempt});
  if (!entry) return;
  const Place place = entry.mapped();
  all_.erase(place);
  for (const auto& [indexes, key] : indexes_of(records_.at(place).job())) {
    Index& index = indexes->at(key);
    index.erase(place);
    if (index.empty()) indexes->erase(key);
  }
  if (const auto details = detailed_.extract(place)) detail_bytes_ -= details.mapped();
  records_.erase(place);
}

std::optional<WallTime> Archive::next_expiry() const {
  if (!longest_ || all_.empty()) return std::nullopt;
  return all_.begin()->first + *longest_;
}

std::vector<Archive::Pruned> Archive::prune(WallTime now) {
  std::map<std::pair<std::string, bool>, Pruned> by_owner;
  const auto drop = [&](Place place, bool for_age) {
    const v1::Job& job = records_.at(place).job();
    Pruned& pruned =
        by_owner.try_emplace({job.owner(), for_age}, Pruned{job.owner(), for_age}).first->second;
    pruned.last_end = place.first;
    const auto& [name, attempt] = pruned.attempts.emplace_back(job.name(), job.attempt());
    erase(name, attempt);
  };
  while (next_expiry().value_or(WallTime::max()) <= now) drop(*all_.begin(), true);
  const auto goes_later = [](const auto& one, const auto& other) {
    return one.second.size() != other.second.size() ? one.second.size() < other.second.size()
                                                    : *one.second.begin() > *other.second.begin();
  };
  while (records_.size() > capacity_) {
    drop(*std::ranges::max_element(by_owner_, goes_later)->second.begin(), false);
  }
  std::vector<Pruned> all;
  all.reserve(by_owner.size());
  for (auto& [key, pruned] : by_owner) all.push_back(std::move(pruned));
  return all;
}

const Record* Archive::find(const std::string& name, std::uint64_t attempt) const {
  auto entry = places_.upper_bound(
      {name, attempt == 0 ? std::numeric_limits<std::uint64_t>::max() : attempt});
  if (entry == places_.begin()) return nullptr;
  --entry;
  if (entry->first.first != name || (attempt != 0 && entry->first.second != attempt))
    return nullptr;
  return &records_.at(entry->second);
}

const Record* Archive::find(const v1::Registration& agent) const {
  if (agent.attempt() == 0) return nullptr;
  // An attempt's number can only have grown.
  for (auto entry = places_.lower_bound({agent.job(), agent.attempt()});
       entry != places_.end() && entry->first.first == agent.job(); ++entry) {
    const Record& record = records_.at(entry->second);
    if (belongs_to(agent, record.job().attempt(), record.job().start_time())) return &record;
  }
  return nullptr;
}

const Archive::Index& Archive::index_for(const v1::JobFilter& filter) const {
  static const Index kNone;
  const Index* smallest = &all_;
  const auto consider = [&](const Indexes& indexes, const std::string& key) {
    const auto found = indexes.find(key);
    const Index& index = found != indexes.end() ? found->second : kNone;
    if (index.size() < smallest->size()) smallest = &index;
  };
  if (!filter.owner().empty()) consider(by_owner_, filter.owner());
  if (!filter.user().empty()) consider(by_user_, filter.user());
  if (filter.states_size() == 1) consider(by_state_, state_name(filter.states(0)));
  if (filter.unsuccessful()) consider(by_state_, kUnsuccessful);
  return *smallest;
}

void Archive::visit(const v1::JobFilter& filter, std::optional<Place> start,
                    const std::function<bool(Place, const Record&)>& see) const {
  Place newest = start.value_or(Place{WallTime::max(), 0});
  if (filter.has_until()) newest = std::min(newest, Place{from_timestamp(filter.until()), 0});
  const WallTime oldest = from_timestamp(filter.since());
  const Index& index = index_for(filter);
  auto place = std::make_reverse_iterator(index.upper_bound(newest));
  while (place != index.rend() && place->first >= oldest && see(*place, records_.at(*place))) {
    ++place;
  }
}

}  // namespace farside::services
