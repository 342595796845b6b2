#include <fcntl.h>
#include <grpc/support/log.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <filesystem>

#include "base/failure.hpp"
#include "base/settings.hpp"
#include "bench/bench.hpp"
#include "cli/commands.hpp"
#include "common/names.hpp"
#include "host/messages.hpp"

namespace farside::cli {
namespace {

/// Flags that each have a variable. They are read after parsing, so that a flag wins, a variable
/// is read as people type it, and an error names whichever of them gave the value.
class Settings {
 public:
  explicit Settings(CLI::App& command) : command_(command) {}

  template <class Target, class Parse>
  void add(const char* flag, const char* type, const char* variable, const std::string& help,
           Target& target, Parse parse) {
    const CLI::Option* option =
        command_.add_option(flag)->description(concat(help, " [", variable, ']'))->type_name(type);
    readers_.emplace_back([=, &target] {
      const bool given = option->count() != 0;
      const auto text = given ? option->as<std::string>() : text_setting(variable);
      try {
        if (text) target = parse(*text);
      } catch (const Error& error) {
        fail(ErrorCode::kInvalidArgument, given ? flag : variable, ": ", error.what());
      }
    });
  }

  void read() const {
    for (const auto& reader : readers_) reader();
  }

 private:
  CLI::App& command_;
  std::vector<std::function<void()>> readers_;
};

std::string parse_job_name(std::string_view text) {
  services::check_name("job", trim(text));
  return std::string(trim(text));
}

Address parse_destination(std::string_view text) {
  Address address = Address::parse(text);
  if (address.port == 0) fail(ErrorCode::kInvalidArgument, "the port must be from 1 to 65535");
  return address;
}

template <class Options>
void add_server_settings(Settings& settings, Options& options) {
  settings.add("--metrics", "HOST:PORT", "FARSIDE_METRICS", "Serve /metrics here", options.metrics,
               Address::parse);
}

void add_format_setting(Settings& settings, bool& json) {
  settings.add("-o,--output", "FORMAT", "FARSIDE_OUTPUT", "table (default) or json", json,
               [](std::string_view text) {
                 const std::string format = CLI::detail::to_lower(std::string(trim(text)));
                 if (format != "table" && format != "json") {
                   fail(ErrorCode::kInvalidArgument, services::quote(text),
                        " is neither table nor json");
                 }
                 return format == "json";
               });
}

void add_token_flag(CLI::App& command, std::optional<std::string>& file) {
  command
      .add_option("--token-file", file,
                  "Read tokens from this file [FARSIDE_TOKEN, then FARSIDE_TOKEN_FILE]")
      ->type_name("FILE");
}

void add_host_settings(Settings& settings, HostOptions& options) {
  settings.add("--job", "NAME", "FARSIDE_JOB", "The job's name", options.job, parse_job_name);
  settings.add("--control", "HOST:PORT", "FARSIDE_CONTROL",
               "The control service; without it one is embedded", options.control,
               parse_destination);
  settings.add("--listen", "HOST:PORT", "FARSIDE_LISTEN",
               "Where an embedded control service listens", options.listen, Address::parse);
  settings.add("--join-timeout", "DURATION", "FARSIDE_JOIN_TIMEOUT",
               "How long join() waits for the other ranks (default 2m)", options.join_timeout,
               services::parse_duration);
  add_server_settings(settings, options);
}

/// A subcommand: the constructor declares its flags, and `execute` runs it.
class Command {
 public:
  Command(CLI::App& app, const char* name, const char* summary, const char* examples)
      : flags_(*app.add_subcommand(name, summary)), settings_(flags_) {
    flags_.footer(examples);
  }
  virtual ~Command() = default;

  [[nodiscard]] bool chosen() const { return flags_.parsed(); }
  virtual int execute() = 0;

 protected:
  CLI::App& flags_;
  Settings settings_;
};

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
    add_host_settings(settings_, options_.host);
    add_token_flag(flags_, options_.host.token_file);
    flags_.add_flag("--embed-control", options_.host.embed_control,
                    "Host 0 serves the control service at --control");
    flags_.add_flag("--tag-output", options_.tag_output, "Begin each line with its rank");
    flags_.add_option("--bind", bind_, "auto binds ranks to cores when they fit (default)")
        ->transform(CLI::IsMember({"auto", "none"}, CLI::ignore_case));
    settings_.add("--kill-after", "DURATION", "FARSIDE_KILL_AFTER",
                  "How long ranks get to act on a signal to stop (default 10s)",
                  options_.kill_after, services::parse_duration);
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
    add_server_settings(settings_, options_);
    add_token_flag(flags_, options_.token_file);
  }

  int execute() override {
    settings_.read();
    return serve_control(options_);
  }

 private:
  ControlOptions options_;
};

class SpawnedAgent final : public Command {
 public:
  explicit SpawnedAgent(CLI::App& app)
      : Command(app, "agent", "Serve one host's ranks; the first rank starts this by itself",
                "Example, which starts one:\n"
                "  FARSIDE_METRICS=127.0.0.1:9400 mpirun -n 4 ./app") {
    add_host_settings(settings_, options_);
  }

  int execute() override {
    return serve_spawned([this] {
      settings_.read();
      if (!options_.job) fail(ErrorCode::kInvalidArgument, "the agent needs FARSIDE_JOB");
      return options_;
    });
  }

 private:
  HostOptions options_;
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
    settings_.read();
    if (!transport_.empty()) setenv("FARSIDE_TRANSPORT", transport_.c_str(), 1);
    if (as_rank_) return bench::run_rank(options_);
    RunOptions job{.ranks = ranks_,
                   .command = {std::filesystem::read_symlink("/proc/self/exe"), "bench",
                               "--as-rank", "-o", options_.json ? "json" : "table"}};
    for (const std::string& name : options_.only) job.command.push_back("--only=" + name);
    return run_job(std::move(job));
  }

 private:
  bench::Options options_;
  int ranks_ = 2;
  std::string transport_;
  bool as_rank_ = false;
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
  SpawnedAgent agent(app);
  Bench bench(app);
  app.footer("Example:\n  farside run -n 4 -- ./app");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }
  for (Command* command : std::initializer_list<Command*>{&run, &control, &agent, &bench}) {
    if (command->chosen()) return command->execute();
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
  } catch (const std::exception& error) {
    std::fprintf(stderr, "farside: %s\n", error.what());
  }
  // gRPC's threads are still running, and must not meet destroyed statics.
  std::fflush(nullptr);
  _exit(code);
}
