#include "topology/placement.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace farside {

Placement::Placement(NodeMap nodes, int rank, int most_tabled)
    : NodeMap(std::move(nodes)),
      rank_(rank),
      node_(node_of(rank)),
      most_tabled_(most_tabled),
      neighbours_(ranks_on(node_)),
      first_neighbour_(neighbours_.front()),
      scattered_(neighbours_.back() - first_neighbour_ >= std::ssize(neighbours_)),
      consecutive_(scattered_ ? 0 : static_cast<std::uint32_t>(neighbours_.size())),
      own_index_(search(rank)) {}

int Placement::search(int rank) const noexcept {
  const auto found = std::ranges::lower_bound(neighbours_, rank);
  return found != neighbours_.end() && *found == rank
             ? static_cast<int>(found - neighbours_.begin())
             : -1;
}

void Placement::fail_rank(int rank, const char* action) const {
  fail(ErrorCode::kOutOfRange, action, " names rank ", rank, ", but the ranks are 0 to ",
       size() - 1);
}

}  // namespace farside
