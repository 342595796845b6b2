#pragma once

#include <cstddef>

// docs/gateway.md lists these for users, and the Python client's _wire.py repeats some. Together
// they bound a gateway's memory.
namespace farside::services {

/// The most data that one response or one batch has. A call holds twice this.
inline constexpr std::size_t kPieceBytes = 256 * 1024;
inline constexpr int kMaxGatewayRequestBytes = 512 * 1024;
inline constexpr int kMaxBatchOperations = 1024;
inline constexpr int kMaxGatewayCalls = 256;
inline constexpr int kMaxConnectionsToRank = 4;

/// The trailing metadata that tells a gateway's own status from one that gRPC has made.
inline constexpr const char* kRefusalKey = "farside-refusal";

}  // namespace farside::services
