#pragma once

#include <bitset>
#include <cstdint>
#include <farside/detail/fast_path.hpp>
#include <mutex>
#include <optional>

namespace farside {

/// An order of the segment table's slots: ascending, or shuffled within each block.
class SlotOrder {
 public:
  static constexpr std::uint64_t kBlock = 1024;

  SlotOrder() = default;
  explicit SlotOrder(std::uint64_t seed) : seed_(seed) {}

  /// The slot at a position, and equally the position of a slot. `kSegmentSlots` stays itself.
  [[nodiscard]] std::uint64_t operator()(std::uint64_t index) const;
  /// No slot from `slot` on has a position before this.
  [[nodiscard]] std::uint64_t start_for(std::uint64_t slot) const {
    return seed_ ? slot - slot % kBlock : slot;
  }

 private:
  std::optional<std::uint64_t> seed_;
};

/// The slots that this rank's segments have, or that its allocations have set aside. Any thread may
/// call it.
class SlotClaims {
 public:
  /// Sets aside the first free slot from `position` on, or returns `kSegmentSlots` if there is
  /// none.
  std::uint64_t claim(std::uint64_t position = 0, const SlotOrder& order = {});
  void release(std::uint64_t slot);

 private:
  std::mutex mutex_;
  std::bitset<detail::kSegmentSlots> claimed_;
  /// All below this are claimed.
  std::uint64_t first_free_ = 0;
};

/// One member's side of a team's search for a slot that is free on all members. In each round they
/// learn the highest of their positions and move there, or past it, until all have the same.
///
/// Two teams that search at once in the same order can each take the slot that the other is about
/// to try, round after round to the table's end. So a search that drags on changes to the team's
/// own order.
class SlotSearch {
 public:
  SlotSearch(SlotClaims& claims, std::uint64_t team_key) : claims_(claims), team_key_(team_key) {}

  [[nodiscard]] std::uint64_t position_of(std::uint64_t slot) const { return order_(slot); }
  /// Ends a round in which the positions differed. Returns the slot that is claimed in `slot`'s
  /// place.
  std::uint64_t advance(std::uint64_t slot, std::uint64_t highest);

 private:
  SlotClaims& claims_;
  std::uint64_t team_key_;
  SlotOrder order_;
  int rounds_ = 0;
};

}  // namespace farside
