// The arguments of the commands that look at a job or act on it.

#include <absl/strings/str_split.h>

#include <list>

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

v1::JobState parse_state(const std::string& text) {
  v1::JobState state{};
  if (!v1::JobState_Parse("JOB_STATE_" + absl::AsciiStrToUpper(std::string(trim(text))), &state) ||
      state == v1::JOB_STATE_UNSPECIFIED) {
    fail(ErrorCode::kInvalidArgument, quote(text),
         " is none of joining, running, finished, exited, failed and abandoned");
  }
  return state;
}

/// `filter` stays empty unless one of the flags is given.
void add_filter_flags(CLI::App& command, std::optional<v1::JobFilter>& filter, bool with_ended) {
  const auto add = [&](const char* flag, const char* type, const char* help, auto set) {
    add_parsed(command, flag, type, help, [&filter, set](const std::string& text) {
      // An empty field of the filter would allow every job.
      set(filter ? *filter : filter.emplace(), parse_job_name(text));
    });
  };
  add("--name", "PATTERN", "Only those whose name matches, such as 'chem-*'",
      [](v1::JobFilter& made, const std::string& text) { made.set_name(text); });
  add("--owner", "NAME", "Only those that the token of this name has started",
      [](v1::JobFilter& made, const std::string& text) { made.set_owner(text); });
  add("--user", "NAME", "Only those of this login name",
      [](v1::JobFilter& made, const std::string& text) { made.set_user(text); });
  add("--state", "STATE,...", "Only those in one of these states",
      [](v1::JobFilter& made, const std::string& text) {
        for (const auto& word : absl::StrSplit(text, ',')) {
          made.add_states(parse_state(std::string(word)));
        }
      });
  if (!with_ended) return;
  command.add_flag_callback(
      "--failed", [&filter] { (filter ? *filter : filter.emplace()).set_unsuccessful(true); },
      "Only those that have ended otherwise than with exit code 0");
  add("--since", "TIME", "Only those that have not ended before then: a date, or an age such as 7d",
      [](v1::JobFilter& made, const std::string& text) {
        *made.mutable_since() = to_timestamp(parse_moment(text, -1, TimeZone::kLocal));
      });
  add("--until", "TIME", "Only those that have ended before then",
      [](v1::JobFilter& made, const std::string& text) {
        *made.mutable_until() = to_timestamp(parse_moment(text, -1, TimeZone::kLocal));
      });
}

class AdminCommands {
 public:
  explicit AdminCommands(CLI::App& app) {
    using enum Admin::JobName;
    CLI::App& jobs =
        all.emplace_back(app, "jobs", "List jobs", "--failed --since 7d --control node0:7400",
                         kNone, [this](const auto& options) { return list(options); })
            .flags();
    jobs.add_flag("-a,--all", include_ended_,
                  "Ended jobs too, as with --failed, --state, --since or --until");
    add_filter_flags(jobs, filter_, true);
    jobs.add_option("--limit", most_jobs_, "At most so many")->check(CLI::Range(1, INT_MAX));
    all.emplace_back(app, "status", "Show a job's origin, ranks, time and traffic", "heat --watch",
                     kRequired,
                     [this](const auto& options) { return show_status(options, refresh_); })
        .flags()
        .add_flag("-w,--watch", refresh_, "Refresh every second until the job ends");
    all.back().add_ranks_flag();
    all.back().add_attempt_flag();
    all.emplace_back(app, "why", "Explain what a job waits for, or how it ended", "heat", kRequired,
                     [this](const auto& options) { return explain_job(options, with_stacks_); })
        .add_attempt_flag();
    all.back().flags().add_flag("--stacks", with_stacks_, "Show the ranks' call stacks too");
    all.back().add_ranks_flag();
    all.emplace_back(app, "watch",
                     "Print each change of state, of all jobs or of one until it ends",
                     "--control node0:7400 -o json", kOptional, watch_jobs);
    CLI::App& abort =
        all.emplace_back(app, "abort", "End jobs on every host, by name or by a filter",
                         "heat tasks --reason 'wrong input'", kNone,
                         [this](const auto& options) { return abort_chosen(options); })
            .flags();
    abort.add_option("job,--job", abort_.names, "Their names [FARSIDE_JOB]")->type_name("NAME");
    abort.add_option("--reason", abort_.reason, "Becomes part of each job's last message");
    add_filter_flags(abort, abort_.filter, false);
    all.back().add_attempt_flag();
    all.emplace_back(app, "backup", "Copy the history of a running control service",
                     "history-backup.db --control node0:7400", kNone,
                     [this](const auto& options) { return back_up_history(options, backup_); })
        .flags()
        .add_option("file", backup_, "The copy; - is standard output")
        ->required();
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
  [[nodiscard]] int list(const AdminOptions& options) const {
    v1::ListJobsRequest request;
    if (filter_) *request.mutable_filter() = *filter_;
    const v1::JobFilter& filter = request.filter();
    request.set_include_ended(include_ended_ || !filter.states().empty() || filter.has_since() ||
                              filter.has_until() || filter.unsuccessful());
    return list_jobs(options, request, most_jobs_);
  }

  int abort_chosen(const AdminOptions& options) {
    if (const auto name = text_setting("FARSIDE_JOB");
        name && abort_.names.empty() && !abort_.filter) {
      abort_.names = {*name};
    }
    if (abort_.names.empty() == !abort_.filter) {
      fail(ErrorCode::kInvalidArgument,
           "which job? Give either names or a filter; farside jobs lists them");
    }
    if (options.attempt != 0 && abort_.names.size() != 1) {
      fail(ErrorCode::kInvalidArgument, "--attempt goes with one name");
    }
    for (std::string& name : abort_.names) name = parse_job_name(name);
    return abort_jobs(options, abort_);
  }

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
  bool with_stacks_ = false;
  std::optional<v1::JobFilter> filter_;
  int most_jobs_ = INT_MAX;
  AbortOptions abort_;
  std::string backup_;
  std::optional<std::string> file_;
};

}  // namespace

void add_inspecting_commands(CLI::App& app, Commands& commands) {
  const auto owner = std::make_shared<AdminCommands>(app);
  for (Admin& command : owner->all) commands.emplace_back(owner, &command);
}

}  // namespace farside::services::cli
