#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/collector.hpp"
#include "auth/credentials.hpp"
#include "common/address.hpp"
#include "common/exit_codes.hpp"
#include "common/time.hpp"
#include "launcher/binding.hpp"
#include "launcher/programs.hpp"

// The two ways in which an agent starts. Each returns the exit code, or throws `Error`.
namespace farside::services {

/// What every agent needs, in a launcher or spawned.
struct HostOptions {
  std::optional<std::string> job;
  /// Whether nobody has chosen that name.
  bool unnamed = false;
  std::optional<Address> control;
  bool embed_control = false;
  /// Without `control`, the job meets where its Slurm step says.
  bool slurm_step = false;
  std::optional<Address> listen;
  /// Where the gateway of an embedded control service listens.
  Address gateway;
  std::optional<Address> metrics;
  Credentials credentials;
  int peer_port = 0;
  Duration join_timeout = std::chrono::minutes(2);
  Duration host_timeout = std::chrono::seconds(10);
  Duration why_after = std::chrono::minutes(1);
  RecordingOptions recording;
};

struct RunOptions {
  HostOptions host;
  /// Those of all `programs`, which take them in turn.
  int ranks = 1;
  int hosts = 1;
  std::optional<int> host_index;
  bool tag_output = false;
  std::optional<std::string> output_dir;
  bool bind = true;
  /// Those that the ranks may use. All that the launcher may, if empty.
  CpuList cpus;
  bool report_bindings = false;
  Duration kill_after = std::chrono::seconds(1);
  std::vector<Program> programs;
  /// `NAME=value`, for the ranks only.
  std::vector<std::string> variables;
};
int run_job(RunOptions options);

/// What the rank that starts an agent knows of its launcher.
struct SpawnOptions {
  /// As in `v1::Registration`.
  std::string launch;
  /// Whether the agent is a child of slurmstepd, and so gets the step's signals.
  bool beside_tasks = false;
};

/// Detaches from the rank that started it, and serves the listening socket that it inherited.
/// `parse` reads the options; what it throws is told to the ranks, as any other set-up error is.
int serve_spawned(const SpawnOptions& spawn, const std::function<HostOptions()>& parse);

}  // namespace farside::services
