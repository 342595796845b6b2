#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/address.hpp"
#include "common/time.hpp"
#include "common/tls.hpp"
#include "control/limits.hpp"

// What each subcommand of `farside` does once its flags are parsed. Each returns the exit code, or
// throws `Error`.
namespace farside::cli {

using services::Address;
using services::Duration;

inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitUnreachable = 3;

/// With what a process proves who it is, and checks who others are.
struct Credentials {
  std::optional<std::string> token_file;
  services::TlsOptions tls;
};

struct ControlOptions {
  Address listen{.port = 7400};
  std::optional<Address> metrics;
  Credentials credentials;
  std::optional<std::string> state_dir;
  services::ControlLimits limits;
};
int serve_control(const ControlOptions& options);

struct GatewayOptions {
  Address listen{.port = 7401};
  Address control{.port = 7400};
  std::optional<Address> metrics;
  Credentials credentials;
};
int serve_gateway(const GatewayOptions& options);
/// See `ChildGateway`.
int serve_child_gateway();

/// What every agent needs, in a launcher or spawned.
struct HostOptions {
  std::optional<std::string> job;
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
};

struct RunOptions {
  HostOptions host;
  int ranks = 1;
  int hosts = 1;
  std::optional<int> host_index;
  bool tag_output = false;
  bool bind = true;
  Duration kill_after = std::chrono::seconds(1);
  std::vector<std::string> command;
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

struct BootstrapBenchOptions {
  /// One job of each size.
  std::vector<int> hosts{77, 192, 384, 768};
  int ranks_per_host = 128;
  /// That of UCX over TCP.
  int address_bytes = 50;
  bool json = false;
};
int bench_bootstrap(BootstrapBenchOptions options);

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
int list_jobs(const AdminOptions& options, bool include_ended);
int show_status(const AdminOptions& options, bool refresh);
int explain_job(const AdminOptions& options);
int watch_jobs(const AdminOptions& options);
int abort_job(const AdminOptions& options, const std::string& reason);
int write_trace(const AdminOptions& options, const std::optional<std::string>& file);
int examine_host(const AdminOptions& options);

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
int list_exposures(const MemoryOptions& options);
int get_to_file(const MemoryOptions& options);
int put_from_file(const MemoryOptions& options);

}  // namespace farside::cli
