#pragma once

#include <cstdint>
#include <farside/team.hpp>
#include <functional>

#include "team/teams.hpp"

namespace farside {

struct Runtime;

/// The calls with which the ranks of a surviving job go on after a loss.
class Recovery {
 public:
  explicit Recovery(Runtime& runtime) : runtime_(runtime) {}

  /// As their namesakes in `Team` and `Job`.
  Agreement agree(TeamState& team, bool consent);
  void revoke(std::uint64_t team);
  TeamState& shrink(TeamState& team);
  TeamState& regrow();
  std::vector<int> acknowledge_losses();

  /// Ends the collective part of a call that makes a team. In a surviving job it returns on all
  /// living members or on none, since a team that only some had would wait for the rest.
  void confirm(const TeamState& team, Collective call);

  /// For `finish`: runs `work` on a team of all living ranks, and again on another after a loss,
  /// until it has returned on all.
  void among_survivors(const std::function<void(Collectives&)>& work);

  /// Whether the team's collective calls fail, for a reason that the program has acknowledged.
  [[nodiscard]] bool is_abandoned(std::uint64_t team) const;

 private:
  /// Of `members` as they were in `epoch`, without those that were lost by the decision.
  TeamState& form_team(const Membership& members, std::uint64_t epoch,
                       const bootstrap::Decided& decided, const char* origin);
  void acknowledge(std::uint64_t epoch);

  Runtime& runtime_;
};

}  // namespace farside
