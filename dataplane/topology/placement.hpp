#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace farside {

/// Which ranks share memory. A node is a largest set of ranks that do: a host, or a single rank
/// where all traffic is sent through UCX. A rank's position is its place in the order by node.
class Placement {
 public:
  /// Nodes are numbered from 0 with no gaps.
  Placement(std::span<const std::int32_t> node_of_rank, int rank);

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return static_cast<int>(positions_.size()); }
  [[nodiscard]] bool contains(int rank) const noexcept {
    return static_cast<std::size_t>(rank) < positions_.size();
  }
  [[nodiscard]] int position_of(int rank) const noexcept { return positions_[rank]; }

  [[nodiscard]] int node() const noexcept { return node_; }
  [[nodiscard]] int node_of(int rank) const noexcept;
  [[nodiscard]] int node_count() const noexcept { return static_cast<int>(leaders_.size()); }
  /// The node's lowest rank.
  [[nodiscard]] int leader_of(int node) const noexcept { return leaders_[node]; }
  /// For `node_count()` too, where it is the size.
  [[nodiscard]] int first_position_of(int node) const noexcept { return first_positions_[node]; }

  [[nodiscard]] int size_of(int node) const noexcept {
    return first_positions_[node + 1] - first_positions_[node];
  }
  /// Whether every rank's position is its number, so that each node's ranks are consecutive.
  [[nodiscard]] bool in_order() const noexcept { return in_order_; }

  /// The ranks of this node, ascending.
  [[nodiscard]] std::span<const int> neighbours() const noexcept { return neighbours_; }
  /// The rank's place among `neighbours()`, or -1.
  [[nodiscard]] int local_index(int rank) const noexcept {
    const auto index = static_cast<std::uint32_t>(positions_[rank] - first_local_position_);
    return index < local_count_ ? static_cast<int>(index) : -1;
  }
  [[nodiscard]] int local_index() const noexcept { return local_index(rank_); }

  /// Throws unless `rank` is one of these. `action` is what the caller wanted to do.
  void check_rank(int rank, const char* action) const {
    if (!contains(rank)) [[unlikely]]
      fail_rank(rank, action);
  }

 private:
  [[noreturn]] void fail_rank(int rank, const char* action) const;

  int rank_;
  int node_;
  int first_local_position_ = 0;
  std::uint32_t local_count_ = 0;
  bool in_order_ = true;
  std::vector<int> positions_;
  std::vector<int> first_positions_;
  std::vector<int> leaders_;
  std::vector<int> neighbours_;
};

}  // namespace farside
