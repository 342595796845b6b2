#include "topology/placement.hpp"

#include <algorithm>
#include <numeric>

#include "base/failure.hpp"

namespace farside {

Placement::Placement(std::span<const std::int32_t> node_of_rank, int rank)
    : rank_(rank), node_(node_of_rank[rank]), positions_(node_of_rank.size()) {
  const int nodes = *std::max_element(node_of_rank.begin(), node_of_rank.end()) + 1;
  first_positions_.resize(nodes + 1);
  for (const int node : node_of_rank) ++first_positions_[node + 1];
  std::partial_sum(first_positions_.begin(), first_positions_.end(), first_positions_.begin());

  leaders_.resize(nodes);
  std::vector<int> next = first_positions_;
  for (int other = 0; other < size(); ++other) {
    const int node = node_of_rank[other];
    if (next[node] == first_positions_[node]) leaders_[node] = other;
    if (node == node_) neighbours_.push_back(other);
    positions_[other] = next[node]++;
    in_order_ = in_order_ && positions_[other] == other;
  }
  first_local_position_ = first_positions_[node_];
  local_count_ = static_cast<std::uint32_t>(neighbours_.size());
}

int Placement::node_of(int rank) const noexcept {
  const auto after =
      std::upper_bound(first_positions_.begin(), first_positions_.end(), positions_[rank]);
  return static_cast<int>(after - first_positions_.begin()) - 1;
}

void Placement::fail_rank(int rank, const char* action) const {
  fail(ErrorCode::kOutOfRange, action, " names rank ", rank, ", but the ranks are 0 to ",
       size() - 1);
}

}  // namespace farside
