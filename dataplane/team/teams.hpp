#pragma once

#include <cstdint>
#include <farside/team.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "am/tag_matcher.hpp"
#include "coll/agreement.hpp"
#include "coll/collectives.hpp"
#include "memory/arena.hpp"

namespace farside {

/// What a rank keeps about a team that it is in.
struct TeamState {
  template <class... Members>
  explicit TeamState(const Placement& job, Members&&... job_ranks)
      : members(job, std::forward<Members>(job_ranks)...) {}

  Membership members;
  /// Empty for the two teams that last as long as the job.
  Mapping memory;
  std::uint64_t arena_offset = 0;
  std::optional<Collectives> collectives;
  /// For `Losses::of_team`, its last answer, and the log's version then. They need `Teams`'s mutex.
  std::uint64_t epoch = 0;
  std::optional<Losses::Trouble> trouble;
  std::uint64_t trouble_version = 0;
};

inline Team handle_of(const Collectives& team) noexcept {
  return {team.key(), team.members().rank(), team.members().size()};
}

/// This rank's teams, by key. A key follows from how its team came about, so that the members agree
/// on it without an exchange.
class Teams {
 public:
  struct Parts {
    AmSender& am_sender;
    Arena& arena;
    /// The job's ranks on this host, and the host's number.
    Sequence host_ranks;
    int host;
    /// `Collectives::shared_bytes` for the world, and for the host's team.
    std::byte* world_memory;
    std::byte* host_memory;
    /// Null unless the job survives the loss of hosts.
    Agreements* agreements;
  };

  explicit Teams(Parts parts);

  [[nodiscard]] TeamState& world() noexcept { return world_; }
  [[nodiscard]] TeamState& host() noexcept { return host_; }
  [[nodiscard]] TeamState& find(std::uint64_t key, const char* action) {
    return key == detail::kWorldTeam ? world_ : find_other(key, action);
  }
  [[nodiscard]] TagMatcher& matcher() noexcept { return matcher_; }

  TeamState& create_from_list(const std::vector<int>& job_ranks);
  /// For one of the teams that `parent`'s last collective call has decided on: a split, or with no
  /// `colour` a duplicate.
  TeamState& create_child(const Collectives& parent, std::optional<std::int64_t> colour,
                          Sequence job_ranks);

  /// For one that an agreement has decided on. `origin` is that call's name.
  TeamState& create_decided(const bootstrap::Decided& decided, const char* origin,
                            Sequence job_ranks);

  /// Collective, unless `alone`. The team must have no segment left.
  void free(TeamState& team, bool alone = false);

  [[nodiscard]] std::vector<std::uint64_t> keys();
  /// Empty too for a key that no team here has.
  [[nodiscard]] std::optional<Losses::Trouble> trouble_of(std::uint64_t key);
  /// A replacement does not know how many teams each list has made, so all count anew.
  void forget_lists();

 private:
  TeamState& find_other(std::uint64_t key, const char* action);
  TeamState& create(std::uint64_t key, const std::string& name, Sequence job_ranks);
  void publish(const TeamState& team) const;

  AmSender& am_sender_;
  ProgressEngine& engine_;
  Arena& arena_;
  Agreements* agreements_;
  StepRouter router_;
  TagMatcher matcher_;
  TeamState world_;
  TeamState host_;
  /// Guards these two. It is not the engine's lock, which a thread that holds a `HandlerLock` must
  /// not wait for.
  std::mutex mutex_;
  std::map<std::uint64_t, std::unique_ptr<TeamState>> others_;
  /// How many teams each list of ranks has made, by its hash.
  std::map<std::uint64_t, std::uint64_t> lists_;
};

}  // namespace farside
