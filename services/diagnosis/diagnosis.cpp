#include "diagnosis/diagnosis.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "diagnosis/grouping.hpp"

namespace farside::services {
namespace {

/// A shorter wait, or a count that lags for less, is ordinary traffic.
constexpr Duration kSettled = std::chrono::seconds(1);
constexpr std::size_t kMostCrowds = 12;
constexpr std::size_t kMostOfAKind = 4;

using RankList = std::vector<int>;

bool is_alive(const v1::RankState& rank) {
  return rank.activity() == v1::ACTIVITY_RUNNING || rank.activity() == v1::ACTIVITY_SLEEPING ||
         rank.activity() == v1::ACTIVITY_IN_DEVICE_WAIT;
}

Duration time_waited(const v1::RankState& rank) { return from_proto(rank.wait().duration()); }

auto key_of(const v1::MutexId& mutex) {
  return std::tuple(mutex.set(), mutex.home(), mutex.index());
}

/// For a member of the call's team.
bool is_absent(const v1::RankState& rank, const v1::CollectiveCall& call) {
  const v1::CollectiveCall& last = call.non_blocking() ? rank.started() : rank.entered();
  return rank.activity() != v1::ACTIVITY_LOST && !rank.mixed() &&
         (last.team() != call.team() || last.number() < call.number());
}

/// Ranks in the same wait.
struct Crowd {
  const v1::Wait* wait = nullptr;
  RankList ranks;
  Duration shortest = Duration::max();
};

class Diagnosis {
 public:
  Diagnosis(std::span<const v1::RankState> states, const std::optional<v1::RankRange>& focus)
      : states_(states), focus_(focus) {
    for (const v1::RankState& state : states) {
      for_each_rank(state, [&](int rank) {
        if (rank >= size()) by_rank_.resize(rank + 1, &v1::RankState::default_instance());
        by_rank_[rank] = &state;
      });
      for (const v1::MutexId& mutex : state.held_mutexes()) {
        holders_[key_of(mutex)].push_back(state.rank());
      }
    }
    crowd_of_.resize(size(), kNoCrowd);
    mentioned_.resize(size());
    // Two teams may have one name, where that is cut short.
    std::map<std::pair<std::string_view, std::uint64_t>, std::size_t> by_wait;
    for (const v1::RankState& state : states) {
      if (!only_waits(state) || !in_focus(state.rank())) continue;
      const auto [entry, fresh] = by_wait.try_emplace(
          {state.wait().description(), state.wait().collective().team()}, crowds_.size());
      if (fresh) crowds_.push_back({&state.wait()});
      Crowd& crowd = crowds_[entry->second];
      crowd.shortest = std::min(crowd.shortest, time_waited(state));
      for_each_rank(state, [this, number = entry->second](int rank) { crowd_of_[rank] = number; });
    }
    for (int rank = 0; rank < size(); ++rank) {
      if (crowd_of_[rank] != kNoCrowd) crowds_[crowd_of_[rank]].ranks.push_back(rank);
    }
  }

  std::vector<std::string> findings() && {
    // Ranks that cannot reach each other look like a deadlock, and like lost messages.
    const bool cut_off = find_stalls();
    explain_waits();
    explain_the_rest();
    explain_polls();
    if (!cut_off) find_cycle();
    if (!cut_off) compare_counts();
    return std::move(lines_);
  }

 private:
  static constexpr std::size_t kNoCrowd = -1;

  [[nodiscard]] int size() const { return static_cast<int>(by_rank_.size()); }
  [[nodiscard]] bool contains(int rank) const { return rank >= 0 && rank < size(); }
  [[nodiscard]] const v1::RankState& state_of(int rank) const { return *by_rank_[rank]; }
  [[nodiscard]] bool in_focus(int rank) const {
    return !focus_ || (focus_->first() <= rank && rank <= focus_->last());
  }

  /// See `group_alike`.
  [[nodiscard]] bool has_counts(int rank) const {
    return size() <= kMaxListedRanks || (focus_ && in_focus(rank));
  }

  [[nodiscard]] RankList absent_from(const v1::CollectiveCall& call) const {
    RankList absent;
    int rank = 0;
    for (const v1::RankRange& range : call.members()) {
      for (rank = std::max(rank, range.first()); rank <= range.last() && rank < size(); ++rank) {
        if (is_absent(state_of(rank), call)) absent.push_back(rank);
      }
    }
    return absent;
  }

  /// Those that the crowd's wait is for.
  [[nodiscard]] RankList blockers(const Crowd& crowd) const {
    const v1::Wait& wait = *crowd.wait;
    if (wait.has_collective()) return absent_from(wait.collective());
    if (wait.has_peer() && contains(wait.peer())) return {wait.peer()};
    if (wait.has_mutex()) {
      const auto found = holders_.find(key_of(wait.mutex()));
      return found != holders_.end() ? found->second : RankList();
    }
    RankList absent;
    for (int rank = 0; wait.has_control_barrier() && rank < size(); ++rank) {
      const v1::RankState& state = state_of(rank);
      if (!state.mixed() && state.wait().control_barrier() != wait.control_barrier()) {
        absent.push_back(rank);
      }
    }
    return absent;
  }

  [[nodiscard]] std::string name(const RankList& ranks) const {
    const v1::RankState& first = state_of(ranks.front());
    const bool one_host = std::all_of(ranks.begin(), ranks.end(), [&](int rank) {
      return state_of(rank).host() == first.host();
    });
    if (!one_host || first.host().empty()) return name_ranks(ranks);
    if (ranks.size() > 1 || first.pid() == 0)
      return concat(name_ranks(ranks), " (", first.host(), ')');
    return concat(name_ranks(ranks), " (", first.host(), ", pid ", first.pid(), ')');
  }

  /// One clause for each thing that `ranks` do, with the verb that fits their number.
  std::vector<std::string> clauses(const RankList& ranks, const char* singular,
                                   const char* plural) {
    std::map<std::string, RankList> by_activity;
    std::map<const v1::RankState*, RankList*> by_state;
    for (const int rank : ranks) {
      RankList*& doers = by_state[by_rank_[rank]];
      if (doers == nullptr) doers = &by_activity[describe_activity(state_of(rank))];
      doers->push_back(rank);
    }
    std::vector<std::string> result;
    for (const auto& [activity, doers] : by_activity) {
      if (result.size() == kMostOfAKind * 2) {
        result.emplace_back("and others");
        break;
      }
      result.push_back(concat(name(doers), doers.size() == 1 ? singular : plural, activity));
    }
    for (const int rank : ranks) mentioned_[rank] = true;
    return result;
  }

  /// True if there is a pair that cannot connect. A rank that is stopped or gone answers nobody,
  /// and is named for that.
  bool find_stalls() {
    std::size_t pairs = 0;
    for (const v1::RankState& rank : states_) {
      const v1::ConnectionStall& stall = rank.stall();
      const Duration time = from_proto(stall.duration());
      if (time < kSettled / 2 || !contains(stall.peer()) || !in_focus(rank.rank()) ||
          !is_alive(rank)) {
        continue;
      }
      const v1::RankState& peer = state_of(stall.peer());
      if (!is_alive(peer) && peer.activity() != v1::ACTIVITY_UNSPECIFIED) continue;
      if (++pairs > kMostOfAKind) continue;
      lines_.push_back(concat(name({rank.rank()}), " cannot connect to ", name({stall.peer()}),
                              " and has tried for ", format_roughly(time), ", at ",
                              stall.problem()));
    }
    if (pairs > kMostOfAKind) {
      lines_.push_back(concat(pairs - kMostOfAKind, " more ranks cannot connect to a peer"));
    }
    return pairs != 0;
  }

  void explain_waits() {
    std::vector<const Crowd*> longest_first;
    longest_first.reserve(crowds_.size());
    for (const Crowd& crowd : crowds_) longest_first.push_back(&crowd);
    std::stable_sort(longest_first.begin(), longest_first.end(), [](auto* one, auto* other) {
      return one->shortest / kSettled > other->shortest / kSettled;
    });
    RankList others;
    for (const Crowd* crowd : longest_first) {
      if (focus_ || lines_.size() < kMostCrowds) {
        lines_.push_back(explain(*crowd));
      } else {
        others.insert(others.end(), crowd->ranks.begin(), crowd->ranks.end());
      }
    }
    std::sort(others.begin(), others.end());
    if (!others.empty()) lines_.push_back(concat("in other, shorter waits: ", name_ranks(others)));
  }

  std::string explain(const Crowd& crowd) {
    std::string line =
        concat(name_ranks(crowd.ranks), crowd.ranks.size() == 1 ? " has" : " have", " waited ",
               format_roughly(crowd.shortest), ' ', crowd.wait->description());
    const RankList culprits = blockers(crowd);
    for (const std::string& clause :
         crowd.wait->has_mutex() ? clauses(culprits, " holds it: ", " hold it: ")
         : crowd.wait->has_peer()
             ? clauses(culprits, " is ", " are ")
             : clauses(culprits, " has not arrived: ", " have not arrived: ")) {
      line += "; " + clause;
    }
    return line;
  }

  void explain_the_rest() {
    RankList rest;
    for (int rank = 0; rank < size(); ++rank) {
      if (crowd_of_[rank] == kNoCrowd && !mentioned_[rank] && in_focus(rank)) rest.push_back(rank);
    }
    for (std::string& clause : clauses(rest, " is ", " are ")) lines_.push_back(std::move(clause));
  }

  /// A runtime may wait for a collective by testing it in a loop of its own, which is no wait here.
  void explain_polls() {
    std::map<std::uint64_t, const v1::CollectiveCall*> latest_by_team;
    for (const v1::RankState& rank : states_) {
      if (rank.idle_poll().empty() || rank.has_wait() || rank.started().number() == 0) continue;
      const v1::CollectiveCall*& latest = latest_by_team[rank.started().team()];
      if (latest == nullptr || latest->number() < rank.started().number()) latest = &rank.started();
      if (latest_by_team.size() == kMostOfAKind) break;
    }
    for (const auto& [team, call] : latest_by_team) {
      RankList present;
      for (int rank = 0; rank < size(); ++rank) {
        const v1::CollectiveCall& started = state_of(rank).started();
        if (started.team() == team && started.number() == call->number()) present.push_back(rank);
      }
      RankList absent = absent_from(*call);
      // One that has gone on to another team's may have started this one before.
      std::erase_if(absent, [this, team = team](int rank) {
        return state_of(rank).started().team() != team && state_of(rank).started().number() != 0;
      });
      if (absent.empty()) continue;
      lines_.push_back(concat(name_ranks(present), present.size() == 1 ? " has" : " have",
                              " started a barrier or other collective that ", name_ranks(absent),
                              absent.size() == 1 ? " has" : " have", " not"));
    }
  }

  /// A depth-first search over crowds, since all ranks of one wait for the same others. It has a
  /// stack of its own, as a chain of waits may be as long as the job is large.
  void find_cycle() {
    struct Step {
      int rank;
      RankList untried;
    };
    enum class Mark { kNew, kOnPath, kDone };
    std::vector<Mark> marks(crowds_.size(), Mark::kNew);
    std::vector<Step> path;
    const auto visit = [&](int rank) {
      const std::size_t crowd = crowd_of_[rank];
      if (crowd == kNoCrowd || time_waited(state_of(rank)) < kSettled) return false;
      if (marks[crowd] != Mark::kNew) return marks[crowd] == Mark::kOnPath;
      marks[crowd] = Mark::kOnPath;
      path.push_back({rank, blockers(crowds_[crowd])});
      return false;
    };
    for (const Crowd& start : crowds_) {
      visit(start.ranks.front());
      while (!path.empty()) {
        if (path.back().untried.empty()) {
          marks[crowd_of_[path.back().rank]] = Mark::kDone;
          path.pop_back();
          continue;
        }
        const int next = path.back().untried.back();
        path.back().untried.pop_back();
        if (!visit(next)) continue;
        RankList cycle;
        for (; crowd_of_[path.back().rank] != crowd_of_[next]; path.pop_back()) {
          cycle.push_back(path.back().rank);
        }
        cycle.push_back(next);
        std::reverse(cycle.begin(), cycle.end());
        return report_cycle(std::move(cycle));
      }
    }
  }

  void report_cycle(RankList cycle) {
    std::rotate(cycle.begin(), std::min_element(cycle.begin(), cycle.end()), cycle.end());
    std::string line = "a cycle of waits: ";
    for (std::size_t index = 0; index < std::min(cycle.size(), kMostCrowds); ++index) {
      line += concat("rank ", cycle[index], " -> ");
    }
    if (cycle.size() > kMostCrowds) line += concat("... (", cycle.size(), " in all) -> ");
    lines_.push_back(concat(line, "rank ", cycle.front()));
  }

  /// A sender that has waited for long has sent nothing lately, so its messages are not in flight.
  void compare_counts() {
    std::map<std::pair<int, int>, std::uint64_t> handled;
    for (const v1::RankState& rank : states_) {
      for (const v1::PeerCounts& peer : rank.peers()) {
        handled[{peer.peer(), rank.rank()}] = peer.handled();
      }
    }
    std::size_t pairs = 0;
    for (const v1::RankState& sender : states_) {
      if (time_waited(sender) < kSettled || !in_focus(sender.rank())) continue;
      for (const v1::PeerCounts& peer : sender.peers()) {
        if (!contains(peer.peer()) || !has_counts(peer.peer())) continue;
        const v1::Activity activity = state_of(peer.peer()).activity();
        if (activity == v1::ACTIVITY_UNSPECIFIED || activity == v1::ACTIVITY_LOST) continue;
        const std::uint64_t done = handled[{sender.rank(), peer.peer()}];
        if (done >= peer.sent() || ++pairs > kMostOfAKind) continue;
        lines_.push_back(concat("rank ", peer.peer(), " has handled ", done, " of the ",
                                peer.sent(), " messages that rank ", sender.rank(),
                                " has sent it"));
      }
    }
    if (pairs > kMostOfAKind) {
      lines_.push_back(concat("the counts of ", pairs - kMostOfAKind, " more pairs disagree"));
    }
  }

  std::span<const v1::RankState> states_;
  const std::optional<v1::RankRange>& focus_;
  std::vector<const v1::RankState*> by_rank_;
  std::map<std::tuple<std::uint64_t, int, std::uint64_t>, RankList> holders_;
  std::vector<Crowd> crowds_;
  std::vector<std::size_t> crowd_of_;
  std::vector<bool> mentioned_;
  std::vector<std::string> lines_;
};

}  // namespace

bool only_waits(const v1::RankState& rank) {
  return rank.has_wait() && is_alive(rank) && rank.handler().empty() && !rank.mixed();
}

std::vector<std::string> diagnose(std::span<const v1::RankState> states,
                                  const std::optional<v1::RankRange>& focus) {
  std::vector<std::string> lines = Diagnosis(states, focus).findings();
  for (std::string& line : lines) line = plain_text(line);
  return lines;
}

bool all_have_waited(std::span<const v1::RankState> ranks, Duration time) {
  return std::all_of(ranks.begin(), ranks.end(), [&](const v1::RankState& rank) {
    return rank.activity() == v1::ACTIVITY_LOST || (rank.has_wait() && time_waited(rank) >= time);
  });
}

std::string describe_activity(const v1::RankState& rank) {
  if (rank.mixed()) return "doing various things, which --ranks shows";
  if (is_alive(rank) && !rank.handler().empty())
    return concat("in handler ", quote(rank.handler()));
  if (only_waits(rank)) return concat("waiting ", rank.wait().description());
  if (is_alive(rank) && !rank.idle_poll().empty()) {
    return concat("polling, with no message to handle, ", rank.idle_poll());
  }
  switch (rank.activity()) {
    case v1::ACTIVITY_NOT_JOINED: return "yet to call join()";
    case v1::ACTIVITY_RUNNING: return "computing";
    case v1::ACTIVITY_SLEEPING: return "asleep outside Farside";
    case v1::ACTIVITY_IN_DEVICE_WAIT: return "waiting for a disk or another device";
    case v1::ACTIVITY_STOPPED: return "stopped by a signal";
    case v1::ACTIVITY_TRACED: return "stopped by a debugger";
    case v1::ACTIVITY_FINISHED: return "finished";
    case v1::ACTIVITY_LOST: return "on a host that is lost";
    case v1::ACTIVITY_GONE:
      if (!rank.handler().empty())
        return concat("gone, last seen in handler ", quote(rank.handler()));
      return rank.has_wait() ? concat("gone, last seen waiting ", rank.wait().description())
                             : "gone";
    default: return "on a host whose agent does not answer";
  }
}

}  // namespace farside::services
