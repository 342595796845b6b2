#include "topology/node_map.hpp"

#include <numeric>
#include <utility>

namespace farside {

NodeMap::NodeMap(int size, int keys, detail::FunctionRef<int(int)> key_of) {
  // Each key's count of ranks, and then the position of its next one.
  std::vector<int> next(keys);
  Sequence leaders;
  for (int rank = 0; rank < size; ++rank) {
    if (next[key_of(rank)]++ == 0) leaders.push_back(rank);
  }
  int position = 0;
  Sequence first_positions;
  leaders.for_each([&](int /*node*/, std::int64_t leader) {
    first_positions.push_back(position);
    position += std::exchange(next[key_of(static_cast<int>(leader))], position);
  });
  first_positions.push_back(size);
  leaders_ = PeriodicList(std::move(leaders));
  first_positions_ = PeriodicList(std::move(first_positions));
  for (int rank = 0; rank < size; ++rank) positions_.push_back(next[key_of(rank)]++);
}

NodeMap NodeMap::flat(int size) {
  NodeMap map;
  map.positions_ = Sequence::identity(size);
  map.leaders_ = PeriodicList(Sequence::identity(size));
  map.first_positions_ = PeriodicList(Sequence::identity(size + 1));
  return map;
}

std::vector<int> NodeMap::ranks_on(int node) const {
  const int first = first_position_of(node);
  std::vector<int> ranks(size_of(node));
  if (in_order()) {
    std::iota(ranks.begin(), ranks.end(), first);
    return ranks;
  }
  positions_.for_each([&](int rank, std::int64_t position) {
    if (position >= first && position - first < std::ssize(ranks)) ranks[position - first] = rank;
  });
  return ranks;
}

std::string NodeMap::encode() const {
  std::string bytes;
  positions_.encode(bytes);
  for (const PeriodicList* list : {&first_positions_, &leaders_}) list->unfolded().encode(bytes);
  return bytes;
}

NodeMap NodeMap::decode(std::string_view bytes) {
  NodeMap map;
  map.positions_ = Sequence::decode(bytes);
  for (PeriodicList* list : {&map.first_positions_, &map.leaders_}) {
    *list = PeriodicList(Sequence::decode(bytes));
  }
  return map;
}

}  // namespace farside
