#pragma once

#include <cstdint>
#include <farside/detail/reduction.hpp>
#include <string>

#include "telemetry/status_page.hpp"

namespace farside {

using telemetry::Collective;

/// All that the ranks in one collective call must agree on, as far as an error can spell it out.
struct CallSignature {
  static constexpr std::int32_t kNoRoot = -1;

  /// What each rank gives or gets.
  std::uint64_t bytes = 0;
  std::int32_t root = kNoRoot;
  /// Set in a reduction, and in a call with uneven blocks.
  std::uint32_t element_bytes = 0;
  /// An `ElementType`, or 0.
  std::uint8_t type = 0;
  detail::Operator operation = detail::Operator::kUsers;
  Collective call = Collective::kBarrier;

  bool operator==(const CallSignature&) const = default;

  /// Differs between two signatures, but for a chance of 2^-32.
  [[nodiscard]] constexpr std::uint32_t id() const noexcept {
    constexpr std::uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
    const std::uint64_t rest = std::uint64_t{static_cast<std::uint32_t>(root)} << 32 |
                               std::uint64_t{element_bytes} << 8 | std::uint64_t{type} << 4 |
                               static_cast<std::uint64_t>(operation);
    const std::uint64_t mixed = bytes * kOdd + rest;
    return static_cast<std::uint32_t>((mixed ^ mixed >> 29) * kOdd >> 32);
  }

  /// `broadcast of 8 bytes with root 2`. With `typed`, any call's type is named.
  [[nodiscard]] std::string describe(bool typed = false) const;
};

const char* name_of(Collective call);

}  // namespace farside
