// The arguments of the commands that start ranks or serve them.

#include "bootstrap/messages.hpp"
#include "cli/arguments/flags.hpp"

namespace farside::services::cli {
namespace {

class Run final : public Command {
 public:
  explicit Run(CLI::App& app)
      : Command(app, "run", "Start this host's ranks of a job",
                "Examples:\n"
                "  farside run -n 4 -- ./app --its-flag\n"
                "  farside run -n 1 -- python3 steer.py : -n 3 -- ./app    (one job of 4 ranks)\n"
                "  farside run --hosts 2 --host-index 0 --control node0:7400 --embed-control \\\n"
                "              --job heat -n 4 -- ./app    (and with index 1 on the other host)") {
    flags_.add_option("-n,--ranks", options_.ranks, "Ranks on this host (default 1)")
        ->check(CLI::Range(1, bootstrap::kMaxRanksPerHost));
    flags_.add_option("--hosts", options_.hosts, "Hosts in the job (default 1)")
        ->check(CLI::Range(1, bootstrap::kMaxJobSize));
    flags_.add_option("--host-index", options_.host_index, "This host's [JOB_COMPLETION_INDEX]")
        ->check(CLI::Range(0, bootstrap::kMaxJobSize - 1));
    add_host_settings(flags_, settings_, options_.host);
    flags_.add_flag("--embed-control", options_.host.embed_control,
                    "Host 0 serves the control service at --control");
    add_encryption_setting(flags_);
    add_rank_setting(flags_, "--port-range", "FIRST-LAST", "FARSIDE_PORT_RANGE",
                     "Where the ranks listen (default: any free ports)", PortRange::parse);
    flags_.add_flag("--tag-output", options_.tag_output, "Begin each line with its rank");
    flags_
        .add_option("--output-dir", options_.output_dir,
                    "Write each rank's output to rank-N.out and rank-N.err there")
        ->type_name("DIR");
    add_parsed(flags_, "--cpu-list", "LIST", "The CPUs that the ranks share, such as 0-7,16",
               [this](const std::string& text) { options_.cpus = parse_cpu_list(text); });
    flags_.add_flag("--report-bindings", options_.report_bindings, "Say which CPUs each rank has");
    flags_.add_option("--bind", bind_, "auto binds ranks to cores when they fit (default)")
        ->transform(CLI::IsMember({"auto", "none"}, CLI::ignore_case));
    settings_.add("--kill-after", "DURATION", "FARSIDE_KILL_AFTER",
                  "How long ranks get to act on a signal to stop (default 1s)", options_.kill_after,
                  parse_duration);
    flags_
        .add_option("command", command_, "The program and its arguments; ': -n N' begins another")
        ->required();
    flags_.positionals_at_end();
  }

  int execute() override {
    settings_.read();
    options_.bind = bind_ == "auto";
    options_.programs = split_programs(options_.ranks, command_);
    options_.ranks = 0;
    for (const Program& program : options_.programs) options_.ranks += program.ranks;
    if (options_.hosts > 1 && !options_.host_index) {
      options_.host_index = integer_setting("JOB_COMPLETION_INDEX", 0, options_.hosts - 1);
    }
    return run_job(options_);
  }

 private:
  RunOptions options_;
  std::string bind_ = "auto";
  std::vector<std::string> command_;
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
    ControlLimits& limits = options_.limits;
    const auto add_limit = [&](const char* flag, const char* variable, const char* help, int& limit,
                               int most) {
      settings_.add(flag, "N", variable, concat(help, " (default ", limit, ')'), limit,
                    number_from(1, most));
    };
    add_limit("--keep-jobs", "FARSIDE_KEEP_JOBS", "Ended jobs to keep", limits.kept_jobs, kMillion);
    settings_.add("--keep-for", "AGE", "FARSIDE_KEEP_FOR",
                  "How long ended jobs are kept, such as 90d (default: no limit)", limits.kept_for,
                  parse_age);
    add_limit("--max-jobs", "FARSIDE_MAX_JOBS", "Live jobs at once", limits.jobs, kMillion);
    add_limit("--max-job-size", "FARSIDE_MAX_JOB_SIZE", "Ranks in a job", limits.job_size,
              bootstrap::kMaxJobSize);
    add_limit("--max-hosts", "FARSIDE_MAX_HOSTS", "Hosts of all live jobs", limits.hosts, kMillion);
    add_limit("--max-ranks", "FARSIDE_MAX_RANKS", "Ranks of all live jobs", limits.ranks,
              1000 * kMillion);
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
    flags_.add_flag("--unnamed", options_.unnamed)->group("");
    flags_.add_option("--launch", spawn_.launch)->group("");
    flags_.add_flag("--beside-tasks", spawn_.beside_tasks)->group("");
  }

  int execute() override {
    return serve_spawned(spawn_, [this] {
      settings_.read();
      if (!options_.job) fail(ErrorCode::kInvalidArgument, "the agent needs FARSIDE_JOB");
      return options_;
    });
  }
  [[nodiscard]] bool checks_variables() const override { return false; }

 private:
  HostOptions options_;
  SpawnOptions spawn_;
};

class Stacks final : public Command {
 public:
  explicit Stacks(CLI::App& app) : Command(app, "stacks", "", "") {
    flags_.group("");
    flags_.add_option("pids", pids_);
  }

  int execute() override { return write_stacks(pids_); }
  [[nodiscard]] bool checks_variables() const override { return false; }

 private:
  std::vector<int> pids_;
};

}  // namespace

void add_serving_commands(CLI::App& app, Commands& commands) {
  commands.push_back(std::make_shared<Run>(app));
  commands.push_back(std::make_shared<Control>(app));
  commands.push_back(std::make_shared<Gateway>(app));
  commands.push_back(std::make_shared<SpawnedAgent>(app));
  commands.push_back(std::make_shared<Stacks>(app));
}

}  // namespace farside::services::cli
