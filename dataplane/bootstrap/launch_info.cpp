#include "bootstrap/launch_info.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <optional>

#include "base/clock.hpp"
#include "base/failure.hpp"
#include "base/settings.hpp"
#include "bootstrap/agent_socket.hpp"
#include "bootstrap/messages.hpp"

namespace farside::bootstrap {
namespace {

std::string setting_or_empty(const char* name) { return text_setting(name).value_or(""); }

/// One start of a job by one launcher.
struct Launch {
  /// Equal on all hosts, and the job's name unless FARSIDE_JOB gives one. Empty if there is none.
  std::string name;
  /// Tells this start from others on this host.
  std::string key;
  bool spans_hosts = false;
  bool slurm_step = false;
};

bool has_fewer(const char* variable, int size) {
  return integer_setting(variable, 0, kMaxJobSize).value_or(size) < size;
}

Launch describe_plain(int /*size*/) { return {}; }

Launch describe_open_mpi(int size) {
  const std::string id = setting_or_empty("PMIX_NAMESPACE");
  return {.name = id.empty() ? "" : concat("mpirun-", id),
          .key = concat(id, '/', setting_or_empty("PMIX_SERVER_TMPDIR")),
          .spans_hosts = has_fewer("OMPI_COMM_WORLD_LOCAL_SIZE", size)};
}

Launch describe_slurm(int /*size*/) {
  // After a requeue only the restart count differs.
  const std::string name =
      concat("slurm-", setting_or_empty("SLURM_JOB_ID"), '.', setting_or_empty("SLURM_STEP_ID"));
  return {.name = name,
          .key = concat(name, '/', setting_or_empty("SLURM_RESTART_COUNT")),
          .spans_hosts = integer_setting("SLURM_STEP_NUM_NODES", 1, kMaxJobSize).value_or(1) > 1,
          .slurm_step = text_setting("SLURM_STEP_NODELIST").has_value()};
}

Launch describe_pmi(int size) {
  // MPICH's launcher gives a job no name, but one process on each host made all its ranks' sockets.
  const auto socket = integer_setting("PMI_FD", 0, INT_MAX);
  if (!text_setting("MPI_LOCALNRANKS") && text_setting("SLURM_STEP_ID"))
    return describe_slurm(size);
  return {.key = concat("pmi/", socket ? peer_of(static_cast<int>(*socket)).pid : 0),
          .spans_hosts = has_fewer("MPI_LOCALNRANKS", size)};
}

struct Launcher {
  const char* rank;
  const char* size;
  Launch (*describe)(int size);
};

// Innermost first: farside run and mpirun may run inside srun, and inherit its variables. A Slurm
// batch script has SLURM_PROCID too, but no step and so no size.
constexpr std::array<Launcher, 4> kLaunchers{{
    {"FARSIDE_RANK", "FARSIDE_SIZE", describe_plain},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", describe_open_mpi},
    {"PMI_RANK", "PMI_SIZE", describe_pmi},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", describe_slurm},
}};

const Launcher* find_launcher() {
  for (const Launcher& launcher : kLaunchers) {
    if (text_setting(launcher.size)) return &launcher;
    if (&launcher != &kLaunchers.back() && text_setting(launcher.rank)) {
      fail(ErrorCode::kInvalidArgument, launcher.rank, " is set but ", launcher.size, " is not");
    }
  }
  if (text_setting("PMIX_RANK")) {
    fail(ErrorCode::kInvalidArgument,
         "this launcher sets PMIX_RANK but gives no size; set FARSIDE_RANK and FARSIDE_SIZE");
  }
  return nullptr;
}

/// FNV-1a, since ranks built with different standard libraries must agree.
std::uint64_t digest(std::string_view text) {
  std::uint64_t hash = 0xcbf2'9ce4'8422'2325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100'0000'01b3;
  return hash;
}

}  // namespace

bool has_launcher() {
  return std::any_of(kLaunchers.begin(), kLaunchers.end(),
                     [](const Launcher& launcher) { return text_setting(launcher.size); });
}

std::string launch_name(int size) {
  for (const Launcher& launcher : kLaunchers) {
    if (text_setting(launcher.size)) return launcher.describe(size).name;
  }
  return {};
}

std::string public_part_of(std::string_view program) {
  const std::string whole(program);
  const std::size_t cut = whole.find_first_of(" \t\r\n=");
  return cut == std::string::npos || access(whole.c_str(), F_OK) == 0
             ? whole
             : whole.substr(0, cut) + "...";
}

std::string default_job_name(std::string_view program) {
  const std::string path = public_part_of(program);
  std::string name = path.substr(path.rfind('/') + 1, 64);
  for (char& letter : name) {
    if (letter <= ' ' || letter > '~') letter = '_';
  }
  return concat(name, '-', host_name(), '-', getpid());
}

LaunchInfo read_launch_info() {
  LaunchInfo info;
  Launch launch;
  if (const Launcher* launcher = find_launcher()) {
    info.size = static_cast<int>(integer_setting(launcher->size, 1, kMaxJobSize).value());
    const auto rank = integer_setting(launcher->rank, 0, info.size - 1);
    if (!rank && info.size > 1) {
      fail(ErrorCode::kInvalidArgument, launcher->size, " is set but ", launcher->rank, " is not");
    }
    info.rank = static_cast<int>(rank.value_or(0));
    launch = launcher->describe(info.size);
    if (const auto socket = text_setting("FARSIDE_AGENT");
        socket && launcher == kLaunchers.data()) {
      info.socket = *socket;
      info.starter = LaunchInfo::Starter::kLauncher;
      return info;
    }
  }

  const std::optional<std::string> control = text_setting("FARSIDE_CONTROL");
  info.job = text_setting("FARSIDE_JOB").value_or(launch.name);
  if (!launch.name.empty()) info.agent_flags.push_back("--launch=" + launch.name);
  if (launch.slurm_step && !control) {
    info.agent_flags.emplace_back("--slurm-step");
  } else if (launch.spans_hosts && !control) {
    fail(ErrorCode::kUnreachable, "the job's ", info.size, " ranks are on several hosts; ",
         "start `farside control`, and set FARSIDE_CONTROL to its HOST:PORT");
  }
  if (launch.spans_hosts && info.job.empty()) {
    fail(ErrorCode::kInvalidArgument,
         "the job's ranks are on several hosts; set FARSIDE_JOB to a name for them to meet by");
  }
  if (info.size == 1) launch.key = concat(getpid(), '/', monotonic_ns());
  info.socket = concat("farside-", geteuid(), '-',
                       digest(concat(info.job, '\n', launch.key, '\n', control.value_or(""))));
  if (info.job.empty()) {
    // With nothing to tell one start from another, the ranks may be on any host.
    info.job = launch.key.empty() ? concat("default-", geteuid())
                                  : default_job_name(program_invocation_name);
  }
  return info;
}

}  // namespace farside::bootstrap
