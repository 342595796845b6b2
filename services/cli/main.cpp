#include <fcntl.h>
#include <grpc/support/log.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <list>

#include "bench/bench.hpp"
#include "cli/flags.hpp"
#include "common/variables.hpp"
#include "host/messages.hpp"

namespace farside::cli {
namespace {

class Run final : public Command {
 public:
  explicit Run(CLI::App& app)
      : Command(app, "run", "Start this host's ranks of a job",
                "Examples:\n"
                "  farside run -n 4 -- ./app --its-flag\n"
                "  farside run --hosts 2 --host-index 0 --control node0:7400 --embed-control \\\n"
                "              --job heat -n 4 -- ./app    (and with index 1 on the other host)") {
    flags_.add_option("-n,--ranks", options_.ranks, "Ranks on each host (default 1)")
        ->check(CLI::Range(1, host::kMaxRanksPerHost));
    flags_.add_option("--hosts", options_.hosts, "Hosts in the job (default 1)")
        ->check(CLI::Range(1, host::kMaxJobSize));
    flags_.add_option("--host-index", options_.host_index, "This host's [JOB_COMPLETION_INDEX]")
        ->check(CLI::Range(0, host::kMaxJobSize - 1));
    add_host_settings(flags_, settings_, options_.host);
    flags_.add_flag("--embed-control", options_.host.embed_control,
                    "Host 0 serves the control service at --control");
    flags_.add_flag("--tag-output", options_.tag_output, "Begin each line with its rank");
    flags_.add_option("--bind", bind_, "auto binds ranks to cores when they fit (default)")
        ->transform(CLI::IsMember({"auto", "none"}, CLI::ignore_case));
    settings_.add("--kill-after", "DURATION", "FARSIDE_KILL_AFTER",
                  "How long ranks get to act on a signal to stop (default 1s)", options_.kill_after,
                  services::parse_duration);
    flags_.add_option("command", options_.command, "The program and its arguments")->required();
    flags_.positionals_at_end();
  }

  int execute() override {
    settings_.read();
    options_.bind = bind_ == "auto";
    if (options_.hosts > 1 && !options_.host_index) {
      options_.host_index = integer_setting("JOB_COMPLETION_INDEX", 0, options_.hosts - 1);
    }
    return run_job(options_);
  }

 private:
  RunOptions options_;
  std::string bind_ = "auto";
};

class Control final : public Command {
 public:
  explicit Control(CLI::App& app)
      : Command(
            app, "control", "Serve the control service for any number of jobs",
            "Example:\n"
            "  farside control --listen 0.0.0.0:7400 --metrics 0.0.0.0:9400 --token-file tokens") {
    settings_.add("--listen", "HOST:PORT", "FARSIDE_LISTEN",
                  "Serve gRPC here (default 127.0.0.1:7400)", options_.listen, Address::parse);
    add_metrics_setting(settings_, options_.metrics);
    add_listener_credentials(flags_, settings_, options_.credentials);
    settings_.add("--state-dir", "DIR", "FARSIDE_STATE_DIR", "Keep ended jobs in this folder",
                  options_.state_dir, parse_text);
    constexpr int kMillion = 1'000'000;
    services::ControlLimits& limits = options_.limits;
    const auto add_limit = [&](const char* flag, const char* variable, const char* help, int& limit,
                               int most) {
      settings_.add(flag, "N", variable, concat(help, " (default ", limit, ')'), limit,
                    number_from(1, most));
    };
    add_limit("--keep-jobs", "FARSIDE_KEEP_JOBS", "Ended jobs to keep", limits.kept_jobs, kMillion);
    add_limit("--max-jobs", "FARSIDE_MAX_JOBS", "Live jobs at once", limits.jobs, kMillion);
    add_limit("--max-job-size", "FARSIDE_MAX_JOB_SIZE", "Ranks in a job", limits.job_size,
              host::kMaxJobSize);
    add_limit("--max-watches", "FARSIDE_MAX_WATCHES", "Watches at once", limits.watches, kMillion);
  }

  int execute() override {
    settings_.read();
    return serve_control(options_);
  }

 private:
  ControlOptions options_;
};

class Gateway final : public Command {
 public:
  explicit Gateway(CLI::App& app)
      : Command(app, "gateway", "Serve the memory that a control service's jobs expose",
                "Example:\n"
                "  farside gateway --control node0:7400 --listen 0.0.0.0:7401") {
    settings_.add("--listen", "HOST:PORT", "FARSIDE_LISTEN",
                  "Serve gRPC here (default 127.0.0.1:7401)", options_.listen, Address::parse);
    settings_.add("--control", "HOST:PORT", "FARSIDE_CONTROL",
                  "The control service (default 127.0.0.1:7400)", options_.control,
                  parse_destination);
    add_metrics_setting(settings_, options_.metrics);
    add_listener_credentials(flags_, settings_, options_.credentials);
    flags_.add_flag("--child", child_)->group("");
  }

  int execute() override {
    if (child_) return serve_child_gateway();
    settings_.read();
    return serve_gateway(options_);
  }
  [[nodiscard]] bool checks_variables() const override { return !child_; }

 private:
  GatewayOptions options_;
  bool child_ = false;
};

class SpawnedAgent final : public Command {
 public:
  explicit SpawnedAgent(CLI::App& app)
      : Command(app, "agent", "Serve one host's ranks; the first rank starts this by itself",
                "Example, which starts one:\n"
                "  FARSIDE_METRICS=127.0.0.1:9400 mpirun -n 4 ./app") {
    add_host_settings(flags_, settings_, options_);
    flags_.add_flag("--slurm-step", options_.slurm_step)->group("");
  }

  int execute() override {
    return serve_spawned([this] {
      settings_.read();
      if (!options_.job) fail(ErrorCode::kInvalidArgument, "the agent needs FARSIDE_JOB");
      return options_;
    });
  }
  [[nodiscard]] bool checks_variables() const override { return false; }

 private:
  HostOptions options_;
};

class BootstrapBench final : public Command {
 public:
  explicit BootstrapBench(CLI::App& bench)
      : Command(bench, "bootstrap", "Time a control service under jobs of simulated hosts",
                "Example:\n"
                "  farside bench bootstrap --hosts 100,1000 -n 64") {
    flags_.add_option("--hosts", options_.hosts, "One job of each size (default 77,192,384,768)")
        ->delimiter(',')
        ->check(CLI::Range(2, host::kMaxJobSize));
    flags_.add_option("-n,--ranks", options_.ranks_per_host, "Ranks on each host (default 128)")
        ->check(CLI::Range(1, host::kMaxRanksPerHost));
    flags_
        .add_option("--address-bytes", options_.address_bytes,
                    "The size of a rank's transport address (default 50)")
        ->check(CLI::Range(static_cast<int>(sizeof(int)), int{host::kMaxContributionBytes}));
    add_format_setting(settings_, options_.json);
  }

  int execute() override {
    settings_.read();
    return bench_bootstrap(options_);
  }

 private:
  BootstrapBenchOptions options_;
};

class Bench final : public Command {
 public:
  explicit Bench(CLI::App& app)
      : Command(app, "bench", "Measure latency, rate and bandwidth",
                "Examples:\n"
                "  farside bench --transport ucx -o json\n"
                "  srun -N 2 -n 2 farside bench --as-rank") {
    CLI::Option* ranks = flags_.add_option("-n,--ranks", ranks_, "Ranks to start (default 2)")
                             ->check(CLI::Range(1, host::kMaxRanksPerHost));
    flags_.add_option("--transport", transport_, "ucx avoids shared memory [FARSIDE_TRANSPORT]")
        ->transform(CLI::IsMember({"auto", "ucx"}, CLI::ignore_case));
    flags_.add_option("--only", options_.only, "Run only these, separated by commas")
        ->delimiter(',')
        ->transform(CLI::IsMember(bench::names(), CLI::ignore_case));
    add_format_setting(settings_, options_.json);
    flags_.add_flag("--as-rank", as_rank_, "Be one rank of a job that something else has launched")
        ->excludes(ranks);
  }

  int execute() override {
    if (bootstrap_.chosen()) {
      if (!flags_.parse_order().empty()) {
        fail(ErrorCode::kInvalidArgument, "give the flags of bench bootstrap after 'bootstrap'");
      }
      return bootstrap_.execute();
    }
    settings_.read();
    if (!transport_.empty()) setenv("FARSIDE_TRANSPORT", transport_.c_str(), 1);
    if (as_rank_) return bench::run_rank(options_);
    RunOptions job{.ranks = ranks_,
                   .command = {std::filesystem::read_symlink("/proc/self/exe"), "bench",
                               "--as-rank", "-o", options_.json ? "json" : "table"}};
    for (const std::string& name : options_.only) job.command.push_back("--only=" + name);
    return run_job(std::move(job));
  }
  [[nodiscard]] bool checks_variables() const override { return !as_rank_; }

 private:
  BootstrapBench bootstrap_{flags_};
  bench::Options options_;
  int ranks_ = 2;
  std::string transport_;
  bool as_rank_ = false;
};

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

  int execute() override {
    settings_.read();
    if (needs_job_ && !options_.job) {
      fail(ErrorCode::kInvalidArgument, "which job? Give its name; farside jobs lists them");
    }
    return action_(options_);
  }

 private:
  bool needs_job_;
  std::function<int(const AdminOptions&)> action_;
  AdminOptions options_;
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
    all.back().add_attempt_flag();
    all.emplace_back(app, "why", "Explain what a job waits for, or how it ended", "heat", kRequired,
                     explain_job)
        .add_attempt_flag();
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
                     "Check this host: UCX, limits, the control service and the token",
                     "--control node0:7400", kNone, examine_host);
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
  bool include_ended_ = false;
  bool refresh_ = false;
  std::string reason_;
  std::optional<std::string> file_;
};

/// A closed standard descriptor would be given to the next file that is opened.
void fill_standard_descriptors() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

int dispatch(int argc, char** argv) {
  CLI::App app("Farside: one-sided communication for parallel jobs", "farside");
  app.set_version_flag("--version", "farside " FARSIDE_VERSION);
  app.require_subcommand(0, 1);
  Run run(app);
  Control control(app);
  Gateway gateway(app);
  SpawnedAgent agent(app);
  AdminCommands admin(app);
  Bench bench(app);
  app.footer("Example:\n  farside run -n 4 -- ./app");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }
  std::vector<Command*> commands{&run, &control, &gateway, &agent, &bench};
  for (Command& command : admin.all) commands.push_back(&command);
  for (Command* command : commands) {
    if (!command->chosen()) continue;
    if (command->checks_variables()) {
      for (const std::string& warning : services::warn_of_unknown_variables(environ)) {
        std::fprintf(stderr, "farside: %s\n", warning.c_str());
      }
    }
    return command->execute();
  }
  std::fputs(app.help().c_str(), stderr);
  return kExitUsage;
}

}  // namespace
}  // namespace farside::cli

int main(int argc, char** argv) {
  using namespace farside;
  cli::fill_standard_descriptors();
  // Failures reach the user as status codes. gRPC's own log would repeat them at length.
  if (!text_setting("GRPC_VERBOSITY")) gpr_set_log_function([](gpr_log_func_args*) {});
  int code = cli::kExitFailed;
  try {
    code = cli::dispatch(argc, argv);
  } catch (const Error& error) {
    std::fprintf(stderr, "farside: %s\n", error.what());
    if (error.code() == ErrorCode::kInvalidArgument) code = cli::kExitUsage;
    if (error.code() == ErrorCode::kUnreachable) code = cli::kExitUnreachable;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "farside: %s\n", error.what());
  }
  // gRPC's threads are still running, and must not meet destroyed statics.
  if (std::fflush(nullptr) != 0 || std::ferror(stdout) != 0) {
    std::fputs("farside: cannot write the output\n", stderr);
    if (code == 0) code = cli::kExitFailed;
  }
  _exit(code);
}
