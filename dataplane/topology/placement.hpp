#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "topology/node_map.hpp"

namespace farside {

/// In a team of up to this many ranks, each keeps a table of all. See `Placement::is_tabled`.
inline constexpr int kMaxTabledRanks = 512;

/// Which ranks share memory, as one of them sees it. A node is a largest set of ranks that do: a
/// host, or a single rank where all traffic is sent through the network.
class Placement : public NodeMap {
 public:
  Placement(NodeMap nodes, int rank, int most_tabled);

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] bool contains(int rank) const noexcept {
    return static_cast<std::uint32_t>(rank) < static_cast<std::uint32_t>(size());
  }
  [[nodiscard]] int node() const noexcept { return node_; }

  /// Whether the ranks tell each other of themselves in one round. Otherwise they learn only
  /// totals, and ask a rank for the rest when they need it.
  [[nodiscard]] bool is_tabled() const noexcept {
    return size() <= most_tabled_ || node_count() == 1;
  }
  [[nodiscard]] int most_tabled() const noexcept { return most_tabled_; }

  /// The ranks of this node, ascending.
  [[nodiscard]] std::span<const int> neighbours() const noexcept { return neighbours_; }
  /// The rank's place among `neighbours()`, or -1.
  [[nodiscard]] int local_index(int rank) const noexcept {
    const auto index = static_cast<std::uint32_t>(rank - first_neighbour_);
    if (index < consecutive_) [[likely]]
      return static_cast<int>(index);
    return scattered_ ? search(rank) : -1;
  }
  [[nodiscard]] int local_index() const noexcept { return own_index_; }

  /// Throws unless `rank` is one of these. `action` is what the caller wanted to do.
  void check_rank(int rank, const char* action) const {
    if (!contains(rank)) [[unlikely]]
      fail_rank(rank, action);
  }

 private:
  [[noreturn]] void fail_rank(int rank, const char* action) const;
  [[nodiscard, gnu::noinline, gnu::pure]] int search(int rank) const noexcept;

  int rank_;
  int node_;
  int most_tabled_;
  std::vector<int> neighbours_;
  int first_neighbour_;
  bool scattered_;
  /// How many neighbours there are, or 0 if they are scattered.
  std::uint32_t consecutive_;
  int own_index_;
};

}  // namespace farside
