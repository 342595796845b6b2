// farside doctor: whether this host can run jobs.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <sched.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <set>

#include "auth/token_authority.hpp"
#include "auth/tokens.hpp"
#include "base/failure.hpp"
#include "base/interfaces.hpp"
#include "base/pinning.hpp"
#include "base/rdma_ports.hpp"
#include "base/resources.hpp"
#include "base/settings.hpp"
#include "bootstrap/spawn.hpp"
#include "cli/commands.hpp"
#include "cli/printing.hpp"
#include "client/admin_client.hpp"
#include "common/files.hpp"
#include "common/names.hpp"

namespace farside::services::cli {
namespace {

enum class Verdict { kOk, kWarning, kFailed };
constexpr std::array kVerdictNames{"ok", "warning", "failed"};

struct Finding {
  Verdict verdict;
  std::string detail;
};

std::set<std::string> tcp_interfaces() {
  std::set<std::string> names;
  for (const InterfaceAddress& one : interface_addresses()) names.insert(one.interface);
  return names;
}

Finding check_devices() {
  const auto [rdma, usable] = RdmaPorts();
  const std::set<std::string> tcp = tcp_interfaces();
  const std::string found = concat("RDMA: ", rdma.empty() ? "none" : absl::StrJoin(rdma, ", "),
                                   "; TCP: ", absl::StrJoin(tcp, ", "));
  const std::vector<std::string> wanted =
      absl::StrSplit(text_setting("UCX_NET_DEVICES").value_or("all"), ',');
  for (const std::string& name : wanted) {
    if (name.starts_with('^')) break;  // A list of those to leave out.
    if (name != "all" && !rdma.contains(name) && !tcp.contains(name)) {
      return {Verdict::kFailed,
              concat("UCX_NET_DEVICES names ", quote(name), ", which is not up here. ", found)};
    }
  }
  if (usable != rdma) {
    return {Verdict::kWarning, found + "; without /dev/infiniband only TCP can be used"};
  }
  return {Verdict::kOk, found};
}

struct Trial {
  bool succeeded;
  std::string output;
  /// The last line of its errors.
  std::string complaint;
};

Trial run_farside(std::vector<std::string> command) {
  command.insert(command.begin(), "/proc/self/exe");
  const Fd output = make_memfd("farside-doctor", 0);
  const Fd errors = make_memfd("farside-doctor", 0);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, errors.get(), STDERR_FILENO);
  pid_t pid = 0;
  const int problem = posix_spawn(&pid, command.front().c_str(), &files, nullptr,
                                  bootstrap::c_strings(command).data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (problem != 0) fail_errno("start a job", problem);
  int status = 0;
  const bool succeeded = waitpid(pid, &status, 0) == pid && status == 0;
  const auto text_of = [](const Fd& file) {
    return std::string(
        trim(read_small_file(concat("/proc/self/fd/", file.get()), "the job's output")));
  };
  const std::string lines = text_of(errors);
  return {succeeded, text_of(output), lines.substr(lines.rfind('\n') + 1)};
}

Finding check_job_over(const std::string& transport) {
  const Trial trial = run_farside({"bench", "--transport", transport, "--only", "get"});
  if (!trial.succeeded) return {Verdict::kFailed, trial.complaint};
  return {Verdict::kOk, "two ranks on this host have read each other's memory over it"};
}

/// Runs a job with the other host, over what any job would use.
Finding check_network(const AdminOptions& options, const DoctorHosts& hosts) {
  std::vector<std::string> command{"run",
                                   "--hosts",
                                   "2",
                                   "--host-index",
                                   concat(hosts.index),
                                   "--control",
                                   options.control->text(),
                                   "--job",
                                   concat("doctor-", geteuid())};
  if (hosts.embed_control) command.emplace_back("--embed-control");
  const auto& [token_file, tls] = options.credentials;
  for (const auto& [flag, value] : {std::pair{"--token-file", token_file},
                                    {"--tls-cert", tls.certificate},
                                    {"--tls-key", tls.key},
                                    {"--tls-ca", tls.authority},
                                    {"--tls-server-name", tls.server_name}}) {
    if (value) command.insert(command.end(), {flag, *value});
  }
  command.insert(command.end(), {"--", std::filesystem::read_symlink("/proc/self/exe"), "bench",
                                 "--as-rank", "--only", "get,put_4m"});
  const Trial trial = run_farside(command);
  if (!trial.succeeded || trial.complaint.starts_with("farside: warning"))
    return {Verdict::kFailed, trial.complaint};
  if (hosts.index != 0) return {Verdict::kOk, "host 0 has reached this one, and shows the figures"};
  const std::vector<std::string> lines = absl::StrSplit(trial.output, '\n');
  const auto cells = [&](std::size_t line) -> std::vector<std::string> {
    return absl::StrSplit(lines.at(line), ' ', absl::SkipEmpty());
  };
  const std::string route = lines.front().substr(lines.front().find("over "));
  const bool passes_over_rdma = route.starts_with("over tcp") && !RdmaPorts().usable.empty();
  return {
      passes_over_rdma ? Verdict::kWarning : Verdict::kOk,
      concat(route, ": a get takes ", cells(2).at(1), ' ', cells(2).at(2), ", and puts move ",
             cells(3).at(4), " MB/s", passes_over_rdma ? "; this host's RDMA is not used" : "")};
}

Finding check_memory() {
  const MemoryRoom room = Resources().memory_room();
  std::string detail = concat(short_bytes(room.bytes), " available");
  if (room.cgroup_limit != 0)
    detail += concat(" under a cgroup limit of ", short_bytes(room.cgroup_limit));
  rlimit space{};
  getrlimit(RLIMIT_AS, &space);
  if (space.rlim_cur == RLIM_INFINITY) return {Verdict::kOk, detail};
  return {Verdict::kWarning,
          concat(detail, "; each rank maps all segments of its host, and ulimit -v allows ",
                 short_bytes(space.rlim_cur))};
}

Finding check_cpus() {
  std::array<cpu_set_t, 8> cpus{};
  sched_getaffinity(0, sizeof cpus, cpus.data());
  const std::optional<double> quota = Resources().cpu_quota();
  return {Verdict::kOk, concat(CPU_COUNT_S(sizeof cpus, cpus.data()), " allowed",
                               quota ? fmt::format(", with a quota of {:g}", *quota) : "")};
}

Finding check_open_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return {files.rlim_cur < 1024 ? Verdict::kWarning : Verdict::kOk,
          concat("ulimit -n is ", files.rlim_cur,
                 "; a rank needs one for each peer that it reaches over TCP")};
}

Finding check_locked_memory() {
  const std::uint64_t limit = raise_pinning_limit();
  if (limit == kNoPinningLimit) return {Verdict::kOk, "unlimited"};
  return {RdmaPorts().usable.empty() ? Verdict::kOk : Verdict::kWarning,
          concat("ulimit -l is ", short_bytes(limit),
                 "; only RDMA needs it, and is fastest with unlimited")};
}

Finding check_control(const AdminOptions& options) {
  if (!options.control) return {Verdict::kOk, "none is given, so each job embeds its own"};
  const AdminClient client = AdminClient::for_job(options);
  const std::string route =
      concat(client.address(), " answers, from ", route_to(*options.control).local);
  try {
    const std::string version = client.access().version();
    if (version == FARSIDE_VERSION) return {Verdict::kOk, route};
    return {Verdict::kWarning,
            concat(route, ", with release ", version, "; this is " FARSIDE_VERSION)};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kDenied) throw;
    return {Verdict::kOk, route};
  }
}

Finding check_token(const AdminOptions& options) {
  if (!options.control) {
    static_cast<void>(Tokens::load(options.credentials.token_file));
    return {Verdict::kOk, "it can be read"};
  }
  const v1::GetAccessResponse access = AdminClient::for_job(options).access();
  const auto& scopes = access.scopes();
  return {std::find(scopes.begin(), scopes.end(), "join") != scopes.end() ? Verdict::kOk
                                                                          : Verdict::kWarning,
          concat("accepted as ", quote(access.name()), ", with scopes ", absl::StrJoin(scopes, ","),
                 access.jobs().empty() ? "" : ", for jobs ", absl::StrJoin(access.jobs(), ","))};
}

/// Nothing if the token is long, or cannot be read, which `check_token` reports.
std::optional<Finding> check_token_length(const AdminOptions& options) {
  try {
    const std::string token = Tokens::load(options.credentials.token_file).secrets().front();
    if (token.size() >= kLongTokenBytes) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
  return Finding{Verdict::kWarning,
                 concat("under ", kLongTokenBytes,
                        " characters; whoever sees a handshake can try guesses offline, slowly; "
                        "openssl rand -hex 32 makes a good one")};
}

/// Nothing if the service keeps no history, or cannot be asked, which `check_token` reports.
std::optional<Finding> check_history(const AdminOptions& options) {
  v1::GetAccessResponse access;
  try {
    if (options.control) access = AdminClient::for_job(options).access();
  } catch (const Error&) {
    return std::nullopt;
  }
  if (!access.has_history()) return std::nullopt;
  const v1::HistoryHealth& history = access.history();
  if (history.problem().empty()) return Finding{Verdict::kOk, "the service can write it"};
  return Finding{Verdict::kFailed,
                 concat(plain_text(history.problem()), "; ", history.unwritten_attempts(),
                        " attempts wait in the service's memory; make room before it stops")};
}

}  // namespace

int examine_host(AdminOptions options, const DoctorHosts& hosts) {
  if (hosts.index >= hosts.count || (hosts.count > 1 ? !options.control : hosts.embed_control)) {
    fail(ErrorCode::kInvalidArgument, "--hosts 2, --host-index and --control go together");
  }
  std::vector<std::vector<std::string>> rows{{"CHECK", "RESULT", "DETAIL"}};
  std::vector<std::string> objects;
  int code = 0;
  const auto check = [&](const std::string& name, const std::function<Finding()>& examine) {
    Finding finding{Verdict::kFailed};
    try {
      finding = examine();
    } catch (const Error& error) {
      finding.detail = error.what();
      if (error.code() == ErrorCode::kUnreachable) code = kExitUnreachable;
    }
    if (finding.verdict == Verdict::kFailed && code == 0) code = kExitFailed;
    const char* verdict = kVerdictNames.at(static_cast<std::size_t>(finding.verdict));
    rows.push_back({name, verdict, finding.detail});
    objects.push_back(fmt::format(R"({{"name":"{}","result":"{}","detail":{}}})", name, verdict,
                                  to_json(finding.detail)));
  };
  check("devices", check_devices);
  for (const char* transport : {"tcp", "ucx"}) {
    check(transport, [&] { return check_job_over(transport); });
  }
  if (hosts.count > 1) check("network", [&] { return check_network(options, hosts); });
  if (hosts.embed_control) options.control.reset();
  check("memory", check_memory);
  check("cpus", check_cpus);
  check("open files", check_open_files);
  check("locked memory", check_locked_memory);
  check("control", [&] { return check_control(options); });
  if (code != kExitUnreachable) {
    check("token", [&] { return check_token(options); });
    if (const auto length = check_token_length(options))
      check("token length", [&] { return *length; });
    if (const auto history = check_history(options)) check("history", [&] { return *history; });
  }
  if (options.json) {
    print_line(concat(R"({"checks":[)", absl::StrJoin(objects, ","), "]}"));
  } else {
    print_table(rows);
  }
  return code;
}

}  // namespace farside::services::cli
