#pragma once

// Those of the `farside` command itself.
namespace farside::services {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitUnreachable = 3;

}  // namespace farside::services
