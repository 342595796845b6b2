#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "auth/credentials.hpp"
#include "common/address.hpp"

namespace farside::services {

/// What every command needs that calls `AdminService`.
struct AdminOptions {
  /// Without it, the services that are embedded in this user's jobs on this host.
  std::optional<Address> control;
  Credentials credentials;
  std::optional<std::string> job;
  /// The latest if 0.
  std::uint64_t attempt = 0;
  bool json = false;
};

/// What every command needs that calls `GatewayService`.
struct MemoryOptions {
  AdminOptions admin;
  /// Without it, one that the control service knows.
  std::optional<Address> gateway;
  /// `NAME[SLICES]`.
  std::string selection;
  /// `-` is the standard input or output.
  std::string file = "-";
};

}  // namespace farside::services
