// The arguments of the commands that look at a job or act on it.

#include <list>

#include "auth/token_authority.hpp"
#include "auth/tokens.hpp"
#include "cli/arguments/flags.hpp"
#include "common/ranks.hpp"

namespace farside::services::cli {
namespace {

/// A subcommand that calls `AdminService`.
class Admin final : public Command {
 public:
  enum class JobName { kNone, kOptional, kRequired };

  Admin(CLI::App& app, const char* name, const char* summary, const char* example, JobName job,
        std::function<int(const AdminOptions&)> action)
      : Command(app, name, summary, concat("Example:\n  farside ", name, ' ', example).c_str()),
        needs_job_(job == JobName::kRequired),
        action_(std::move(action)) {
    if (job != JobName::kNone) {
      settings_.add("job,--job", "NAME", "FARSIDE_JOB", "The job's name", options_.job,
                    parse_job_name);
    }
    settings_.add("--control", "HOST:PORT", "FARSIDE_CONTROL",
                  "The control service; without it, those in your jobs on this host",
                  options_.control, parse_destination);
    add_format_setting(settings_, options_.json);
    add_credentials(flags_, settings_, options_.credentials);
  }

  CLI::App& flags() { return flags_; }
  Settings& settings() { return settings_; }

  void add_attempt_flag() {
    flags_.add_option("--attempt", options_.attempt, "This attempt, and not the latest")
        ->check(CLI::PositiveNumber);
  }

  void add_ranks_flag() {
    flags_.add_option("--ranks", ranks_, "Only this rank, or these")->type_name("FIRST[-LAST]");
  }

  int execute() override {
    settings_.read();
    if (ranks_) options_.ranks = parse_rank_range(*ranks_);
    if (needs_job_ && !options_.job) {
      fail(ErrorCode::kInvalidArgument, "which job? Give its name; farside jobs lists them");
    }
    return action_(options_);
  }

 private:
  bool needs_job_;
  std::function<int(const AdminOptions&)> action_;
  AdminOptions options_;
  std::optional<std::string> ranks_;
};

class Authority final : public Command {
 public:
  explicit Authority(CLI::App& app)
      : Command(
            app, "authority", "Print the certificate authority that your token stands for",
            "Example:\n"
            "  grpcurl -cacert <(farside authority) -authority \"$(farside authority --name)\" \\\n"
            "    -H \"authorization: Bearer $FARSIDE_TOKEN\" node0:7400 list") {
    flags_.add_flag("--name", name_, "Print the server name that goes with it instead");
    add_token_flag(flags_, token_file_);
  }

  int execute() override {
    const TokenAuthority authority(Tokens::load(token_file_).secrets().front());
    std::fputs((name_ ? authority.server_name() + '\n' : authority.certificate()).c_str(), stdout);
    return 0;
  }

 private:
  bool name_ = false;
  std::optional<std::string> token_file_;
};

class AdminCommands {
 public:
  explicit AdminCommands(CLI::App& app) {
    using enum Admin::JobName;
    all.emplace_back(app, "jobs", "List jobs", "--all --control node0:7400", kNone,
                     [this](const auto& options) { return list_jobs(options, include_ended_); })
        .flags()
        .add_flag("-a,--all", include_ended_, "Ended jobs too");
    all.emplace_back(app, "status", "Show a job's ranks, hosts, memory and traffic", "heat --watch",
                     kRequired,
                     [this](const auto& options) { return show_status(options, refresh_); })
        .flags()
        .add_flag("-w,--watch", refresh_, "Refresh every second until the job ends");
    all.back().add_ranks_flag();
    all.back().add_attempt_flag();
    all.emplace_back(app, "why", "Explain what a job waits for, or how it ended", "heat", kRequired,
                     explain_job)
        .add_attempt_flag();
    all.back().add_ranks_flag();
    all.emplace_back(app, "watch",
                     "Print each change of state, of all jobs or of one until it ends",
                     "--control node0:7400 -o json", kOptional, watch_jobs);
    all.emplace_back(app, "abort", "End a job on every host", "heat --reason 'wrong input'",
                     kRequired, [this](const auto& options) { return abort_job(options, reason_); })
        .flags()
        .add_option("--reason", reason_, "Becomes part of the job's last message");
    all.back().add_attempt_flag();
    all.emplace_back(app, "trace", "Write the ranks' recent waits as a trace for Perfetto",
                     "heat --file heat.json", kRequired,
                     [this](const auto& options) { return write_trace(options, file_); })
        .flags()
        .add_option("-f,--file", file_, "Write it here, and not to standard output");
    all.emplace_back(app, "doctor",
                     "Check this host: transports, limits, the control service and the token",
                     "--control node0:7400", kNone,
                     [this](const auto& options) { return examine_host(options, hosts_); });
    CLI::App& doctor = all.back().flags();
    doctor
        .add_option("--hosts", hosts_.count,
                    "With 2, tests the network to another host that runs this too")
        ->check(CLI::Range(1, 2));
    doctor.add_option("--host-index", hosts_.index, "This host's")->check(CLI::Range(0, 1));
    doctor.add_flag("--embed-control", hosts_.embed_control,
                    "Host 0 serves the control service at --control");
    add_memory_command(app, "ls", "List what a job exposes", "heat", list_exposures);
    add_file_arguments(add_memory_command(app, "get", "Read exposed memory into an .npy file",
                                          "heat 'temperature[::4, 10:20]' patch.npy", get_to_file));
    add_file_arguments(add_memory_command(app, "put", "Write an .npy file into exposed memory",
                                          "heat 'temperature[0, :]' edge.npy", put_from_file));
  }

  std::list<Admin> all;

 private:
  Admin& add_memory_command(CLI::App& app, const char* name, const char* summary,
                            const char* example, int (*action)(const MemoryOptions&)) {
    Admin& command = all.emplace_back(app, name, summary, example, Admin::JobName::kRequired,
                                      [this, action](const AdminOptions& options) {
                                        memory_.admin = options;
                                        return action(memory_);
                                      });
    command.settings().add("--gateway", "HOST:PORT", "FARSIDE_GATEWAY",
                           "The gateway; without it, one that the control service knows",
                           memory_.gateway, parse_destination);
    return command;
  }

  void add_file_arguments(Admin& command) {
    command.flags()
        .add_option("name", memory_.selection,
                    "NAME[SLICES] as in NumPy, or for a segment NAME[RANK, START:STOP]")
        ->required();
    command.flags().add_option("file,-f,--file", memory_.file,
                               "The file (default: standard input or output)");
  }

  MemoryOptions memory_;
  DoctorHosts hosts_;
  bool include_ended_ = false;
  bool refresh_ = false;
  std::string reason_;
  std::optional<std::string> file_;
};

}  // namespace

void add_inspecting_commands(CLI::App& app, Commands& commands) {
  const auto owner = std::make_shared<AdminCommands>(app);
  for (Admin& command : owner->all) commands.emplace_back(owner, &command);
  commands.push_back(std::make_shared<Authority>(app));
}

}  // namespace farside::services::cli
