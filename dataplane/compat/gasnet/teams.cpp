#include "compat/gasnet/teams.hpp"

#include <deque>
#include <mutex>

using namespace farside;
using namespace farside::gasnet;

gasnet_team_handle_t gasnet_coll_team_split(gasnet_team_handle_t parent, gasnet_node_t color,
                                            gasnet_node_t relrank, void* /*scratch*/) {
  static auto& teams = *new std::deque<farside_gasnet_team>;
  static std::mutex adding;
  return value_or_die(__func__, [=] {
    const Team team = team_of(parent).team.split(color, relrank).value();
    const std::lock_guard held(adding);
    return &teams.emplace_back(farside_gasnet_team{team});
  });
}

gasnet_node_t gasnet_coll_team_size(gasnet_team_handle_t team) {
  return value_or_die(__func__, [=] { return team_of(team).team.size(); });
}

gasnet_node_t gasnet_coll_team_rank2node(gasnet_team_handle_t team, gasnet_node_t rank) {
  return value_or_die(__func__,
                      [=] { return team_of(team).team.job_rank(static_cast<int>(rank)); });
}

gasnet_node_t gasnet_coll_team_node2rank(gasnet_team_handle_t team, gasnet_node_t node) {
  return value_or_die(__func__, [=] {
    const std::optional<int> rank = team_of(team).team.rank_of(static_cast<int>(node));
    if (!rank) throw_error(ErrorCode::kOutOfRange, "node ", node, " is not in the team");
    return *rank;
  });
}
