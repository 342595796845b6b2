#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/options.hpp"
#include "common/address.hpp"
#include "common/time.hpp"
#include "control/limits.hpp"
#include "farside/v1/admin.pb.h"
#include "launcher/launch.hpp"

// What each subcommand of `farside` does once its flags are parsed. Each returns the exit code, or
// throws `Error`.
namespace farside::services::cli {

struct ControlOptions {
  Address listen{.port = 7400};
  std::optional<Address> metrics;
  Credentials credentials;
  std::optional<std::string> state_dir;
  ControlLimits limits;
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

struct BootstrapBenchOptions {
  /// One job of each size.
  std::vector<int> hosts{82, 819, 8192};
  int ranks_per_host = 128;
  /// That of UCX over TCP.
  int address_bytes = 50;
  bool json = false;
};
int bench_bootstrap(BootstrapBenchOptions options);

int list_jobs(const AdminOptions& options, const v1::ListJobsRequest& request, int most);
int show_status(const AdminOptions& options, bool refresh);
int explain_job(const AdminOptions& options, bool with_stacks);
/// See `StackRequest`.
int write_stacks(const std::vector<int>& pids);
int watch_jobs(const AdminOptions& options);
/// It has names or a filter.
struct AbortOptions {
  std::vector<std::string> names;
  std::optional<v1::JobFilter> filter;
  std::string reason;
};
int abort_jobs(const AdminOptions& options, const AbortOptions& which);
/// `attributes` are as in a token file, by their keys.
int make_token(const std::vector<std::pair<std::string, std::string>>& attributes,
               const std::optional<std::string>& file);
int back_up_history(const AdminOptions& options, const std::string& file);
int write_trace(const AdminOptions& options, const std::optional<std::string>& file);
/// The hosts that `doctor` runs on at once, as for `run`.
struct DoctorHosts {
  int count = 1;
  int index = 0;
  bool embed_control = false;
};
int examine_host(AdminOptions options, const DoctorHosts& hosts);

int list_exposures(const MemoryOptions& options);
int get_to_file(const MemoryOptions& options);
int put_from_file(const MemoryOptions& options);

}  // namespace farside::services::cli
