// The collectives that combine data. The order of their operations depends only on the placement,
// and where two ranks compute one value they do it from the same operands in the same order.

#include <bit>
#include <numeric>
#include <vector>

#include "coll/data_call.hpp"

namespace farside {

void DataCall::fold_contributions(int last, std::span<std::byte> to, const Reducer& reducer) const {
  copy_bytes(to.data(), {call_.contribution_of(0), to.size()});
  for (int member = 1; member <= last; ++member) {
    reducer.append(to.data(), {call_.contribution_of(member), to.size()});
  }
}

/// Going node by node is the order of the ranks only where each node's are consecutive.
void DataCall::keep_rank_order() {
  if (!placement_->in_order()) placement_ = &call_.team().flat_placement();
}

void DataCall::reduce(Bytes from, std::byte* to, const Reducer& reducer, int root) {
  if (open(from, from.size())) {
    if (to != nullptr) fold_contributions(size() - 1, {to, from.size()}, reducer);
    return;
  }
  if (!reducer.commutes()) keep_rank_order();
  if (placement_->node_count() == 1) return on_node().reduce(from, to, reducer);

  const bool leads = placement_->local_index() == 0;
  std::vector<std::byte> scratch(leads && to == nullptr ? std::min(from.size(), kPieceBytes) : 0);
  const auto reduce_piece = [&](std::size_t at, std::size_t bytes) {
    std::byte* const partial = to != nullptr ? to + at : scratch.data();
    on_node().reduce(from.subspan(at, bytes), leads ? partial : nullptr, reducer);
    if (root == CallSignature::kNoRoot) {
      if (leads) combine_at_all_nodes({partial, bytes}, reducer);
      return on_node().broadcast({partial, bytes}, 0);
    }
    if (leads) combine_at_first_node({partial, bytes}, reducer);
    if (root != 0 && rank() == 0) send(root, {partial, bytes});
    if (root != 0 && rank() == root) copy_bytes(partial, receive(0, bytes));
  };
  for_each_piece(from.size(), kPieceBytes, reducer.element_bytes(), reduce_piece);
}

void DataCall::combine_at_first_node(std::span<std::byte> partial, const Reducer& reducer) {
  const int node = placement_->node();
  for (int distance = 1; distance < placement_->node_count(); distance *= 2) {
    if ((node & distance) != 0) return send(placement_->leader_of(node - distance), partial);
    if (node + distance < placement_->node_count()) {
      reducer.append(partial.data(),
                     receive(placement_->leader_of(node + distance), partial.size()));
    }
  }
}

/// Recursive doubling, after the first nodes have paired up to leave a power of two.
void DataCall::combine_at_all_nodes(std::span<std::byte> partial, const Reducer& reducer) {
  const int node = placement_->node();
  const int players =
      static_cast<int>(std::bit_floor(static_cast<unsigned>(placement_->node_count())));
  const int pairs = placement_->node_count() - players;
  const bool paired = node < 2 * pairs;
  if (paired && node % 2 == 0) {
    send(placement_->leader_of(node + 1), partial);
    return copy_bytes(partial.data(), receive(placement_->leader_of(node + 1), partial.size()));
  }
  if (paired)
    reducer.prepend(receive(placement_->leader_of(node - 1), partial.size()).data(), partial);
  const int player = paired ? node / 2 : node - pairs;
  for (int bit = 1; bit < players; bit *= 2) {
    const int other = player ^ bit;
    const int partner = placement_->leader_of(other < pairs ? 2 * other + 1 : other + pairs);
    send(partner, partial);
    const std::span<std::byte> theirs = receive(partner, partial.size());
    other < player ? reducer.prepend(theirs.data(), partial)
                   : reducer.append(partial.data(), theirs);
  }
  if (paired) send(placement_->leader_of(node - 1), partial);
}

void DataCall::scan(Bytes from, std::byte* to, const Reducer& reducer) {
  if (open(from, from.size())) return fold_contributions(rank(), {to, from.size()}, reducer);
  keep_rank_order();
  if (placement_->node_count() == 1) return on_node().scan(from, to, reducer);

  const int last = placement_->size_of(placement_->node()) - 1;
  std::vector<std::byte> earlier;
  const auto scan_piece = [&](std::size_t at, std::size_t bytes) {
    on_node().scan(from.subspan(at, bytes), to + at, reducer);
    earlier.resize(bytes);
    if (placement_->local_index() == last) sum_up_earlier_nodes({to + at, bytes}, earlier, reducer);
    if (placement_->node() == 0) return;
    on_node().broadcast(earlier, last);
    reducer.prepend(earlier.data(), {to + at, bytes});
  };
  for_each_piece(from.size(), kPieceBytes, reducer.element_bytes(), scan_piece);
}

/// For each node's last rank, whose `own` is the node's total.
void DataCall::sum_up_earlier_nodes(Bytes own, std::span<std::byte> earlier,
                                    const Reducer& reducer) {
  const int node = placement_->node();
  const auto last_of = [this](int other) { return placement_->first_position_of(other + 1) - 1; };
  std::vector<std::byte> running(own.begin(), own.end());
  for (int distance = 1; distance < placement_->node_count(); distance *= 2) {
    if (node + distance < placement_->node_count()) send(last_of(node + distance), running);
    if (node < distance) continue;
    const std::span<std::byte> before = receive(last_of(node - distance), own.size());
    if (distance > 1) reducer.append(before.data(), earlier);
    copy_bytes(earlier.data(), before);
    copy_bytes(running.data(), before);
    reducer.append(running.data(), own);
  }
}

}  // namespace farside
