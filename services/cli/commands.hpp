#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/address.hpp"
#include "common/time.hpp"

// What each subcommand of `farside` does once its flags are parsed. Each returns the exit code, or
// throws `Error`.
namespace farside::cli {

using services::Address;
using services::Duration;

inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;

struct ControlOptions {
  Address listen{.port = 7400};
  std::optional<Address> metrics;
  std::optional<std::string> token_file;
};
int serve_control(const ControlOptions& options);

/// What every agent needs, in a launcher or spawned.
struct HostOptions {
  std::optional<std::string> job;
  std::optional<Address> control;
  bool embed_control = false;
  std::optional<Address> listen;
  std::optional<Address> metrics;
  std::optional<std::string> token_file;
  Duration join_timeout = std::chrono::minutes(2);
};

struct RunOptions {
  HostOptions host;
  int ranks = 1;
  int hosts = 1;
  std::optional<int> host_index;
  bool tag_output = false;
  bool bind = true;
  Duration kill_after = std::chrono::seconds(10);
  std::vector<std::string> command;
  /// `NAME=value`, for the ranks only.
  std::vector<std::string> variables;
};
int run_job(RunOptions options);

/// Detaches from the rank that started it, and serves the listening socket that it inherited.
/// `parse` reads the options; what it throws is told to the ranks, as any other set-up error is.
int serve_spawned(const std::function<HostOptions()>& parse);

}  // namespace farside::cli
