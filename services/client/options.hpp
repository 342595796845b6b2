#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "auth/credentials.hpp"
#include "common/address.hpp"
#include "farside/v1/job.pb.h"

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
  /// Of the job's ranks, only these.
  std::optional<v1::RankRange> ranks;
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
