#pragma once

#include <farside/detail/function_ref.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "topology/periodic_list.hpp"

namespace farside {

/// Which rank is on which node or host. Those are numbered in the order of their lowest ranks, and
/// a rank's position is its place in the order by node. Where ranks are dealt out in blocks, or one
/// at a time, its size does not grow with their number.
class NodeMap {
 public:
  NodeMap() = default;
  /// Ranks are on one node if they have the same `key_of(rank)`, which is under `keys`.
  NodeMap(int size, int keys, detail::FunctionRef<int(int)> key_of);
  /// Every rank as a node of its own.
  static NodeMap flat(int size);

  [[nodiscard]] int size() const noexcept { return positions_.size(); }
  [[nodiscard]] int position_of(int rank) const noexcept { return positions_.at(rank); }
  /// Whether every rank's position is its number, so that each node's ranks are consecutive.
  [[nodiscard]] bool in_order() const noexcept { return positions_.is_identity(); }

  [[nodiscard]] int node_count() const noexcept { return leaders_.size(); }
  [[nodiscard]] int node_of(int rank) const noexcept {
    return first_positions_.last_at_most(position_of(rank));
  }
  /// The node's lowest rank.
  [[nodiscard]] int leader_of(int node) const noexcept { return leaders_.at(node); }
  /// For `node_count()` too, where it is the size.
  [[nodiscard]] int first_position_of(int node) const noexcept { return first_positions_.at(node); }
  [[nodiscard]] int size_of(int node) const noexcept {
    return first_position_of(node + 1) - first_position_of(node);
  }
  /// Ascending.
  [[nodiscard]] std::vector<int> ranks_on(int node) const;

  /// What its memory grows with.
  [[nodiscard]] std::size_t runs() const noexcept {
    return positions_.runs() + first_positions_.runs() + leaders_.runs();
  }

  [[nodiscard]] std::string encode() const;
  static NodeMap decode(std::string_view bytes);

 private:
  Sequence positions_;
  PeriodicList first_positions_;
  PeriodicList leaders_;
};

}  // namespace farside
