#pragma once

#include <cstdint>

namespace farside {

inline constexpr std::uint64_t kNoPinningLimit = UINT64_MAX;

/// Raises the soft limit on locked memory to the hard one, and returns how much this process may
/// pin.
std::uint64_t raise_pinning_limit();

}  // namespace farside
