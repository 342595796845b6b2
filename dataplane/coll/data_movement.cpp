// The collectives that move data as it is.

#include <algorithm>
#include <bit>
#include <vector>

#include "coll/data_call.hpp"

namespace farside {
namespace {

/// A binomial tree over the nodes, which it numbers from the root's on. A node's subtree is the
/// nodes that follow it, so the data of a subtree's ranks is one range in the order of `place_of`.
class Tree {
 public:
  Tree(const Placement& placement, int root)
      : placement_(placement),
        root_(root),
        first_node_(placement.node_of(root)),
        nodes_(placement.node_count()),
        own_((placement.node() - first_node_ + nodes_) % nodes_),
        reach_(own_ == 0 ? static_cast<int>(std::bit_ceil(static_cast<unsigned>(nodes_)))
                         : own_ & -own_) {}

  /// The rank that sends and receives for this node: the root, or else its leader.
  [[nodiscard]] int delegate() const { return delegate_of(own_); }
  [[nodiscard]] bool is_delegate() const { return delegate() == placement_.rank(); }
  [[nodiscard]] int parent() const { return delegate_of(own_ - reach_); }
  [[nodiscard]] std::size_t subtree_ranks() const { return ranks_between(own_, own_ + reach_); }

  struct Child {
    int delegate;
    /// Its subtree's ranks within this node's subtree.
    std::size_t first;
    std::size_t count;
  };
  /// The largest subtree first.
  [[nodiscard]] std::vector<Child> children() const {
    std::vector<Child> all;
    for (int distance = reach_ / 2; distance != 0; distance /= 2) {
      const int child = own_ + distance;
      if (child >= nodes_) continue;
      all.push_back(
          {delegate_of(child), ranks_between(own_, child), ranks_between(child, child + distance)});
    }
    return all;
  }

  [[nodiscard]] std::size_t place_of(int rank) const {
    return place_at(placement_.position_of(rank));
  }

 private:
  [[nodiscard]] int node(int number) const { return (first_node_ + number) % nodes_; }
  [[nodiscard]] int delegate_of(int number) const {
    return number == 0 ? root_ : placement_.leader_of(node(number));
  }
  [[nodiscard]] std::size_t place_at(int position) const {
    return (position - placement_.first_position_of(first_node_) + placement_.size()) %
           placement_.size();
  }
  [[nodiscard]] std::size_t ranks_before(int number) const {
    return number >= nodes_ ? placement_.size()
                            : place_at(placement_.first_position_of(node(number)));
  }
  [[nodiscard]] std::size_t ranks_between(int first, int end) const {
    return ranks_before(end) - ranks_before(first);
  }

  const Placement& placement_;
  int root_;
  int first_node_;
  int nodes_;
  int own_;
  int reach_;
};

}  // namespace

std::span<std::byte> DataCall::receive(int rank, std::size_t bytes) {
  if (receive(rank).size() != bytes) {
    const int sender = team_.members().job_rank(rank);
    team_.engine().abort_connection(sender, "malformed message: collective data of the wrong size");
    team_.engine().raise({ErrorCode::kUnreachable, sender, ""}, call_.waiting());
  }
  return {const_cast<std::byte*>(received_->data().data()), bytes};
}

void DataCall::broadcast(std::span<std::byte> data, int root) {
  if (!open(rank() == root ? data : Bytes(), data.size())) return spread(data, root);
  if (rank() != root) copy_bytes(data.data(), {call_.contribution_of(root), data.size()});
}

void DataCall::spread(std::span<std::byte> data, int root) {
  const Tree tree(*placement_, root);
  const std::vector<Tree::Child> children = tree.children();
  for_each_piece(data.size(), kPieceBytes, 1, [&](std::size_t at, std::size_t bytes) {
    const std::span<std::byte> piece = data.subspan(at, bytes);
    if (tree.is_delegate()) {
      if (rank() != root) copy_bytes(piece.data(), receive(tree.parent(), bytes));
      for (const Tree::Child& child : children) send(child.delegate, piece);
    }
    on_node().broadcast(piece, placement_->local_index(tree.delegate()));
  });
}

void DataCall::gather(Bytes from, std::byte* to, int root) {
  const std::size_t block = from.size();
  if (open(from, block)) {
    for (int member = 0; to != nullptr && member < size(); ++member) {
      copy_bytes(to + member * block, {call_.contribution_of(member), block});
    }
    return;
  }
  if (placement_->node_count() == 1) return on_node().gather(from, to);

  const int top = std::max(root, 0);
  const Tree tree(*placement_, top);
  std::vector<std::byte> subtree(tree.is_delegate() ? tree.subtree_ranks() * block : 0);
  on_node().gather(from, tree.is_delegate() ? subtree.data() : nullptr);
  if (tree.is_delegate()) {
    for (const auto& [delegate, first, count] : tree.children()) {
      copy_bytes(&subtree[first * block], receive(delegate, count * block));
    }
    if (rank() != top) send(tree.parent(), subtree);
  }
  for (int member = 0; rank() == top && member < size(); ++member) {
    copy_bytes(to + member * block, {&subtree[tree.place_of(member) * block], block});
  }
  if (root == CallSignature::kNoRoot) spread({to, size() * block}, top);
}

void DataCall::scatter(const std::byte* from, std::span<std::byte> to, int root) {
  const std::size_t block = to.size();
  if (open({from, rank() == root ? size() * block : 0}, size() * block)) {
    return copy_bytes(to.data(), {call_.contribution_of(root) + rank() * block, block});
  }
  if (placement_->node_count() == 1) return on_node().scatter(from, to, root);

  const Tree tree(*placement_, root);
  std::vector<std::byte> ordered(rank() == root ? size() * block : 0);
  for (int member = 0; rank() == root && member < size(); ++member) {
    copy_bytes(&ordered[tree.place_of(member) * block], {from + member * block, block});
  }
  Bytes subtree = ordered;
  if (tree.is_delegate()) {
    if (rank() != root) subtree = receive(tree.parent(), tree.subtree_ranks() * block);
    for (const auto& [delegate, first, count] : tree.children()) {
      send(delegate, subtree.subspan(first * block, count * block));
    }
  }
  on_node().scatter(subtree.data(), to, placement_->local_index(tree.delegate()));
}

void DataCall::all_to_all(Bytes from, std::byte* to) {
  const std::size_t block = from.size() / size();
  if (open(from, from.size())) {
    for (int member = 0; member < size(); ++member) {
      copy_bytes(to + member * block, {call_.contribution_of(member) + rank() * block, block});
    }
    return;
  }
  // Forwarding saves messages and multiplies the bytes, so large blocks go straight to their ranks.
  constexpr std::size_t kMaxForwardedBlock = 256;
  constexpr std::size_t kMaxLeaderBytes = 64 << 20;
  const int nodes = placement_->node_count();
  if (nodes > 1 && block <= kMaxForwardedBlock && from.size() * size() / nodes <= kMaxLeaderBytes) {
    return exchange_between_leaders(from, to, block);
  }
  on_node().all_to_all(from.data(), to, block, placement_->neighbours());
  for (int distance = 1; distance < size(); ++distance) {
    const int target = (rank() + distance) % size();
    const int source = (rank() - distance + size()) % size();
    if (placement_->local_index(target) < 0) send(target, from.subspan(target * block, block));
    if (placement_->local_index(source) < 0)
      copy_bytes(to + source * block, receive(source, block));
  }
}

/// Bruck's algorithm. A parcel holds all that one node's ranks have for another's, and is known by
/// the distance between the two; in step k those with bit k in their distance move on by 2^k.
void DataCall::exchange_between_leaders(Bytes from, std::byte* to, std::size_t block) {
  const Placement& placement = *placement_;
  const bool leads = placement.local_index() == 0;
  const int nodes = placement.node_count();
  const int node = placement.node();
  const std::size_t members = placement.size_of(node);
  std::vector<std::byte> rows(leads ? members * from.size() : 0);
  on_node().gather(from, leads ? rows.data() : nullptr);

  if (leads) {
    const auto wrap = [nodes](int number) { return (number % nodes + nodes) % nodes; };
    std::vector<std::vector<std::byte>> parcels(nodes);
    for (int distance = 0; distance < nodes; ++distance) {
      parcels[distance].resize(members * placement.size_of(wrap(node + distance)) * block);
    }
    // Calls `visit` for each block of `rows`, with its other rank's node and place on that node.
    const auto for_each_block = [&](const auto& visit) {
      for (int other = 0; other < size(); ++other) {
        const int its_node = placement.node_of(other);
        const std::size_t place =
            placement.position_of(other) - placement.first_position_of(its_node);
        for (std::size_t member = 0; member < members; ++member) {
          visit(&rows[member * from.size() + other * block], member, its_node, place);
        }
      }
    };
    for_each_block([&](const std::byte* own, std::size_t member, int target, std::size_t place) {
      copy_bytes(
          &parcels[wrap(target - node)][(member * placement.size_of(target) + place) * block],
          {own, block});
    });
    for (int step = 1; step < nodes; step *= 2) {
      std::vector<std::byte> leaving;
      for (int distance = step; distance < nodes; distance = (distance + 1) | step) {
        leaving.insert(leaving.end(), parcels[distance].begin(), parcels[distance].end());
      }
      send(placement.leader_of(wrap(node + step)), leaving);
      std::size_t arriving_bytes = 0;
      for (int distance = step; distance < nodes; distance = (distance + 1) | step) {
        const int source = wrap(node - distance % (2 * step));
        parcels[distance].resize(block * placement.size_of(source) *
                                 placement.size_of(wrap(source + distance)));
        arriving_bytes += parcels[distance].size();
      }
      Bytes arriving = receive(placement.leader_of(wrap(node - step)), arriving_bytes);
      for (int distance = step; distance < nodes; distance = (distance + 1) | step) {
        copy_bytes(parcels[distance].data(), arriving.first(parcels[distance].size()));
        arriving = arriving.subspan(parcels[distance].size());
      }
    }
    for_each_block([&](std::byte* own, std::size_t member, int source, std::size_t place) {
      copy_bytes(own, {&parcels[wrap(node - source)][(place * members + member) * block], block});
    });
  }
  on_node().scatter(rows.data(), {to, from.size()}, 0);
}

}  // namespace farside
