// farside doctor: whether this host can run jobs.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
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
#include "base/rdma_ports.hpp"
#include "base/resources.hpp"
#include "base/settings.hpp"
#include "bootstrap/spawn.hpp"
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

Finding check_job_over(const std::string& transport) {
  std::vector<std::string> command{"/proc/self/exe", "bench",  "--transport",
                                   transport,        "--only", "get"};
  const Fd errors = make_memfd("farside-doctor", 0);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, errors.get(), STDERR_FILENO);
  pid_t pid = 0;
  const int problem = posix_spawn(&pid, command.front().c_str(), &files, nullptr,
                                  bootstrap::c_strings(command).data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (problem != 0) fail_errno("start a job", problem);
  if (int status = 0; waitpid(pid, &status, 0) == pid && status == 0) {
    return {Verdict::kOk, "two ranks on this host have read each other's memory over it"};
  }
  const std::string text =
      read_small_file(concat("/proc/self/fd/", errors.get()), "the job's errors");
  const std::string_view lines = trim(text);
  return {Verdict::kFailed, std::string(lines.substr(lines.rfind('\n') + 1))};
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
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  if (locked.rlim_cur == RLIM_INFINITY) return {Verdict::kOk, "unlimited"};
  return {RdmaPorts().usable.empty() ? Verdict::kOk : Verdict::kWarning,
          concat("ulimit -l is ", short_bytes(locked.rlim_cur),
                 "; only RDMA needs segments to fit in it")};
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

int examine_host(const AdminOptions& options) {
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
