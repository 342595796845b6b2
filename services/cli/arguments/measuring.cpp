// The arguments of `farside bench`.

#include <filesystem>

#include "bench/bench.hpp"
#include "bootstrap/messages.hpp"
#include "cli/arguments/flags.hpp"

namespace farside::services::cli {
namespace {

class BootstrapBench final : public Command {
 public:
  explicit BootstrapBench(CLI::App& bench)
      : Command(bench, "bootstrap", "Time a control service under jobs of simulated hosts",
                "Example:\n"
                "  farside bench bootstrap --hosts 100,1000 -n 64") {
    flags_.add_option("--hosts", options_.hosts, "One job of each size (default 82,819,8192)")
        ->delimiter(',')
        ->check(CLI::Range(2, bootstrap::kMaxJobSize));
    flags_.add_option("-n,--ranks", options_.ranks_per_host, "Ranks on each host (default 128)")
        ->check(CLI::Range(1, bootstrap::kMaxRanksPerHost));
    flags_
        .add_option("--address-bytes", options_.address_bytes,
                    "The size of a rank's transport address (default 50)")
        ->check(CLI::Range(static_cast<int>(sizeof(int)), int{bootstrap::kMaxContributionBytes}));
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
                "  farside bench --transport tcp -o json\n"
                "  srun -N 2 -n 2 farside bench --as-rank") {
    CLI::Option* ranks = flags_.add_option("-n,--ranks", ranks_, "Ranks to start (default 2)")
                             ->check(CLI::Range(1, bootstrap::kMaxRanksPerHost));
    flags_
        .add_option("--transport", transport_,
                    "tcp and ucx avoid shared memory [FARSIDE_TRANSPORT]")
        ->transform(CLI::IsMember({"auto", "tcp", "ucx"}, CLI::ignore_case));
    add_encryption_setting(flags_);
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
    Program program{ranks_,
                    {std::filesystem::read_symlink("/proc/self/exe"), "bench", "--as-rank", "-o",
                     options_.json ? "json" : "table"}};
    for (const std::string& name : options_.only) program.command.push_back("--only=" + name);
    return run_job({.ranks = ranks_, .programs = {program}});
  }
  [[nodiscard]] bool checks_variables() const override { return !as_rank_; }

 private:
  BootstrapBench bootstrap_{flags_};
  bench::Options options_;
  int ranks_ = 2;
  std::string transport_;
  bool as_rank_ = false;
};

}  // namespace

void add_measuring_commands(CLI::App& app, Commands& commands) {
  commands.push_back(std::make_shared<Bench>(app));
}

}  // namespace farside::services::cli
