#pragma once

#include <chrono>
#include <cstddef>

// What agents and the control service agree on. docs/cli.md lists these for users.
namespace farside::services {

/// The version of `BootstrapService`'s protocol, and the earliest that this release works with.
inline constexpr int kControlProtocol = 1;
inline constexpr int kLeastControlProtocol = 1;
/// In the trailing metadata of `Attach`, from every service that has a version.
inline constexpr const char* kProtocolKey = "farside-protocol";

/// Large payloads are cut into messages of about this size. gRPC serialises a message once for
/// each stream, so this times the number of hosts is the memory that a result in flight takes.
inline constexpr std::size_t kChunkBytes = 256 * 1024;

inline constexpr std::size_t kMaxTextBytes = 4096;

/// Control barriers of one job that ranks wait at, at one time.
inline constexpr std::size_t kMaxOpenBarriers = 64;

/// Named groups of one job that have members, at one time.
inline constexpr std::size_t kMaxGroups = 1024;

/// Of one gRPC message.
inline constexpr int kMaxRequestBytes = 4 * 1024 * 1024;
inline constexpr int kMaxResponseBytes = 64 * 1024 * 1024;

/// How long a service that stops waits for the calls in progress.
inline constexpr std::chrono::seconds kStopGrace{3};

/// How often a gateway tells the control service that it is there.
inline constexpr std::chrono::seconds kAnnounceInterval{2};

inline constexpr std::chrono::milliseconds kKeepaliveInterval{30'000};

}  // namespace farside::services
