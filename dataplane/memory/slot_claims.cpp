#include "memory/slot_claims.hpp"

#include <algorithm>
#include <array>

#include "base/bytes.hpp"

namespace farside {
namespace {

using detail::kSegmentSlots;

/// Ascending order keeps the members' tables compact and alike, and so later searches short.
constexpr int kAscendingRounds = 8;

}  // namespace

std::uint64_t SlotOrder::operator()(std::uint64_t index) const {
  if (!seed_ || index == kSegmentSlots) return index;
  const std::array origin{*seed_, index / kBlock};
  return index ^ (hash_of(bytes_of(origin)) >> 32) % kBlock;
}

std::uint64_t SlotClaims::claim(std::uint64_t position, const SlotOrder& order) {
  const std::lock_guard held(mutex_);
  while (first_free_ < kSegmentSlots && claimed_[first_free_]) ++first_free_;
  position = std::max(position, order.start_for(first_free_));
  for (; position < kSegmentSlots; ++position) {
    if (const std::uint64_t slot = order(position); !claimed_[slot]) {
      claimed_[slot] = true;
      return slot;
    }
  }
  return kSegmentSlots;
}

void SlotClaims::release(std::uint64_t slot) {
  if (slot == kSegmentSlots) return;
  const std::lock_guard held(mutex_);
  claimed_[slot] = false;
  first_free_ = std::min(first_free_, slot);
}

std::uint64_t SlotSearch::advance(std::uint64_t slot, std::uint64_t highest) {
  if (++rounds_ == kAscendingRounds) {
    order_ = SlotOrder(team_key_);
    highest = order_.start_for(highest);
  } else if (position_of(slot) == highest) {
    return slot;
  }
  claims_.release(slot);
  return claims_.claim(highest, order_);
}

}  // namespace farside
