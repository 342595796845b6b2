#pragma once

#include <optional>
#include <span>

#include "coll/collectives.hpp"
#include "coll/reducer.hpp"

namespace farside {

/// The parts of collectives that stay within a node, in chunks through its `ShmScratch`. All the
/// node's members make each call, and know each other by their numbers on the node. A `to` is null
/// at a member that wants no result.
class NodeSteps {
 public:
  NodeSteps(Collectives::Call& call, const Placement& placement) noexcept
      : call_(call),
        scratch_(call.scratch()),
        members_(static_cast<int>(placement.neighbours().size())),
        self_(placement.local_index()) {}

  void broadcast(std::span<std::byte> data, int root) const;
  void reduce(Bytes from, std::byte* to, const Reducer& reducer) const;
  void scan(Bytes from, std::byte* to, const Reducer& reducer) const;
  void gather(Bytes from, std::byte* to) const;
  void scatter(const std::byte* from, std::span<std::byte> to, int root) const;
  /// Member i's block is number `places[i]` in every `from` and `to`.
  void all_to_all(const std::byte* from, std::byte* to, std::size_t block,
                  std::span<const int> places) const;

 private:
  /// The part of a chunk that one member reduces for all.
  struct Share {
    std::size_t offset;
    std::size_t bytes;
  };
  [[nodiscard]] Share share_of(int member, std::size_t bytes, std::size_t unit) const noexcept;
  [[nodiscard]] std::byte* next() const noexcept { return scratch_.next().chunk.data(); }
  [[nodiscard]] std::byte* contributed(int member) const noexcept {
    return scratch_.of(member).chunk.data();
  }

  Collectives::Call& call_;
  ShmScratch& scratch_;
  int members_;
  int self_;
};

/// Calls `visit(offset, bytes)` for pieces of `total` that are multiples of `unit`, up to `most`.
template <class Visit>
void for_each_piece(std::size_t total, std::size_t most, std::size_t unit, const Visit& visit) {
  const std::size_t step = most - most % unit;
  for (std::size_t at = 0; at < total; at += step) visit(at, std::min(step, total - at));
}

}  // namespace farside
