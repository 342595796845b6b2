#include "diagnosis/grouping.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "common/ranks.hpp"
#include "diagnosis/diagnosis.hpp"

namespace farside::services {
namespace {

struct AlikeRanks {
  v1::RankState state;
  std::vector<int> ranks;
  std::tuple<std::size_t, bool, std::size_t> order;

  void take(const v1::RankState& other, std::span<const int> its_ranks) {
    ranks.insert(ranks.end(), its_ranks.begin(), its_ranks.end());
    state.clear_pid();
    if (!other.has_wait()) state.clear_wait();
    if (state.has_wait() &&
        from_proto(other.wait().duration()) < from_proto(state.wait().duration())) {
      *state.mutable_wait()->mutable_duration() = other.wait().duration();
    }
  }
};

/// Leaves what a diagnosis uses.
void strip(v1::RankState& state) {
  state.clear_traffic();
  state.clear_connections();
  state.clear_devices();
  state.clear_elapsed();
  state.clear_waits();
  state.clear_segments();
  state.clear_segment_bytes();
}

/// Equal for ranks that differ only in such things as which peer they wait for.
std::string kind_of(const v1::RankState& state) {
  const v1::CollectiveCall& call = state.wait().collective();
  return concat(static_cast<int>(state.activity()), ' ', state.handler().empty(), state.has_stall(),
                state.held_mutexes().empty(), state.idle_poll().empty(), ' ', state.wait().cause(),
                ' ', call.team(), ' ', call.number(), ' ', state.entered().number());
}

/// Puts one of each kind first, then a second of each, and so on. The cause of a hang is most
/// likely a rank that does not just wait, or one of a rare kind.
void order_by_interest(std::vector<AlikeRanks>& groups) {
  std::ranges::stable_sort(groups, std::greater(),
                           [](const AlikeRanks& group) { return group.ranks.size(); });
  struct Counts {
    std::size_t groups = 0;
    std::size_t ranks = 0;
  };
  std::map<std::string, Counts> kinds;
  for (const AlikeRanks& group : groups) kinds[kind_of(group.state)].ranks += group.ranks.size();
  for (AlikeRanks& group : groups) {
    const v1::RankState& state = group.state;
    Counts& kind = kinds[kind_of(state)];
    group.order = {kind.groups++,
                   only_waits(state) && !state.has_stall() && state.held_mutexes().empty(),
                   kind.ranks};
  }
  std::ranges::stable_sort(groups, {}, &AlikeRanks::order);
}

/// Equal for ranks that a diagnosis would not tell apart.
std::string likeness_of(v1::RankState state) {
  if (state.has_stall() || !state.held_mutexes().empty()) return concat(state.rank());
  state.clear_rank();
  state.clear_pid();
  if (state.has_wait()) {
    google::protobuf::Duration& time = *state.mutable_wait()->mutable_duration();
    time.set_seconds(std::min<std::int64_t>(time.seconds(), 1));
    time.clear_nanos();
  }
  return ' ' + state.SerializeAsString();
}

}  // namespace

std::vector<v1::RankState> group_alike(std::vector<v1::RankState> ranks, int job_size,
                                       const v1::RankRange* detailed) {
  if (job_size <= kMaxListedRanks) return ranks;
  const std::size_t most = std::max<std::size_t>(4, 65'536 * ranks.size() / job_size);
  std::vector<v1::RankState> result;
  std::vector<AlikeRanks> groups;
  std::map<std::string, std::size_t> places;
  for (v1::RankState& state : ranks) {
    strip(state);
    const int rank = state.rank();
    if (detailed != nullptr && detailed->first() <= rank && rank <= detailed->last()) {
      result.push_back(std::move(state));
      continue;
    }
    state.clear_peers();
    if (const auto [place, fresh] = places.try_emplace(likeness_of(state), groups.size()); fresh) {
      groups.push_back({std::move(state), {rank}});
    } else {
      groups[place->second].take(state, {&rank, 1});
    }
  }
  order_by_interest(groups);
  for (; groups.size() > most; groups.pop_back()) {
    groups[most - 1].take(groups.back().state, groups.back().ranks);
    groups[most - 1].state.set_mixed(true);
  }
  for (AlikeRanks& group : groups) {
    std::ranges::sort(group.ranks);
    if (group.ranks.size() > 1) *group.state.mutable_alike() = to_ranges(group.ranks);
    result.push_back(std::move(group.state));
  }
  return result;
}

std::vector<v1::RankGroup> summarize(std::span<const v1::RankState> states) {
  std::map<std::string, std::vector<int>> by_doing;
  for (const v1::RankState& state : states) {
    v1::RankState coarse;
    coarse.set_activity(state.activity());
    coarse.set_mixed(state.mixed());
    if (state.has_wait()) coarse.mutable_wait()->set_description('(' + state.wait().cause() + ')');
    std::vector<int>& ranks = by_doing[describe_activity(coarse)];
    for_each_rank(state, [&](int rank) { ranks.push_back(rank); });
  }
  std::vector<v1::RankGroup> rows;
  for (auto& [doing, ranks] : by_doing) {
    if (!std::ranges::is_sorted(ranks)) std::ranges::sort(ranks);
    v1::RankGroup& row = rows.emplace_back();
    row.set_doing(doing);
    row.set_count(static_cast<int>(ranks.size()));
    row.set_ranks(name_ranks(ranks));
  }
  std::ranges::stable_sort(rows, std::greater(), &v1::RankGroup::count);
  return rows;
}

}  // namespace farside::services
