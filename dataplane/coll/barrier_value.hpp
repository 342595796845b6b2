#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "coll/call_signature.hpp"

namespace farside {

/// An id for ranks to compare, from what they must agree on.
inline std::uint32_t digest(std::string_view bytes) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(bytes));
}

/// What the runtime's own all-reduces combine. Sums wrap around.
struct Totals {
  std::array<std::uint64_t, 2> sums{};
  std::array<std::uint64_t, 2> maxima{};

  constexpr Totals operator+(const Totals& other) const noexcept {
    return {{sums[0] + other.sums[0], sums[1] + other.sums[1]},
            {std::max(maxima[0], other.maxima[0]), std::max(maxima[1], other.maxima[1])}};
  }
};

/// What a rank brings to a round and, merged over all ranks, what they learn from it. Merging is
/// commutative and idempotent, so every rank gets the same result by any path. All zero is a
/// plain barrier.
struct BarrierValue {
  static constexpr int kBits = 48;

  /// The least and the greatest call that any rank is in.
  Collective call = Collective::kBarrier;
  Collective other_call = call;
  std::optional<std::uint32_t> id;
  bool mismatch = false;
  /// Whether the round gathers an entry from each rank.
  bool gathers = false;
  /// Whether it combines the entries as `Totals`.
  bool reduces = false;

  [[nodiscard]] constexpr std::uint64_t pack() const noexcept {
    return std::uint64_t{id.value_or(0)} | std::uint64_t{id.has_value()} << 32 |
           std::uint64_t{mismatch} << 33 | std::uint64_t{gathers} << 34 |
           std::uint64_t{reduces} << 35 | static_cast<std::uint64_t>(call) << 36 |
           static_cast<std::uint64_t>(other_call) << 42;
  }

  static constexpr BarrierValue unpack(std::uint64_t bits) noexcept {
    return {.call = static_cast<Collective>(bits >> 36 & 63),
            .other_call = static_cast<Collective>(bits >> 42 & 63),
            .id = (bits >> 32 & 1) != 0 ? std::optional(static_cast<std::uint32_t>(bits))
                                        : std::nullopt,
            .mismatch = (bits >> 33 & 1) != 0,
            .gathers = (bits >> 34 & 1) != 0,
            .reduces = (bits >> 35 & 1) != 0};
  }

  static constexpr std::uint64_t merge(std::uint64_t left_bits, std::uint64_t right_bits) noexcept {
    const BarrierValue left = unpack(left_bits);
    const BarrierValue right = unpack(right_bits);
    const bool mismatch =
        left.mismatch || right.mismatch || (left.id && right.id && *left.id != *right.id);
    return BarrierValue{.call = std::min(left.call, right.call),
                        .other_call = std::max(left.other_call, right.other_call),
                        .id = mismatch  ? std::nullopt
                              : left.id ? left.id
                                        : right.id,
                        .mismatch = mismatch,
                        .gathers = left.gathers || right.gathers,
                        .reduces = left.reduces || right.reduces}
        .pack();
  }
};

}  // namespace farside
