// Times a control service, in a process of its own, under jobs of simulated hosts.

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>

#include "base/failure.hpp"
#include "base/mapping.hpp"
#include "base/process.hpp"
#include "base/resources.hpp"
#include "bench/simulated_job.hpp"
#include "cli/printing.hpp"
#include "client/admin_client.hpp"
#include "common/names.hpp"
#include "control/server.hpp"

namespace farside::services::cli {
namespace {

/// On a free loopback port, with a token of its own. Make it before anything here uses gRPC.
class ChildControl {
 public:
  ChildControl() {
    const auto tokens = Tokens::parse(random_hex(16), "the benchmark");
    access_.authorization = tokens.authorization();
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) fail_errno("start a control service");
    const Fd reading(ends[0]);
    Fd writing(ends[1]);
    pid_ = fork();
    if (pid_ < 0) fail_errno("start a control service");
    if (pid_ == 0) serve(tokens, writing);
    writing = Fd();
    int& port = access_.address.port;
    if (read(reading.get(), &port, sizeof port) != sizeof port) {
      fail(ErrorCode::kSystem, "the control service has not started");
    }
  }
  ChildControl(const ChildControl&) = delete;
  ChildControl& operator=(const ChildControl&) = delete;
  ~ChildControl() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] const Access& access() const { return access_; }

  [[nodiscard]] std::uint64_t peak_bytes() const {
    std::ifstream status(concat("/proc/", pid_, "/status"));
    std::uint64_t kibibytes = 0;
    for (std::string word; status >> word;) {
      if (word == "VmHWM:") status >> kibibytes;
    }
    return kibibytes * 1024;
  }

 private:
  [[noreturn]] static void serve(const Tokens& tokens, const Fd& parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const ControlServer server({}, tokens, {}, {});
    const int port = server.address().port;
    if (write(parent.get(), &port, sizeof port) != sizeof port) _exit(kExitFailed);
    for (;;) pause();
  }

  Access access_;
  pid_t pid_ = 0;
};

/// Seconds, but for the memory.
struct Figures {
  double join, exchange, contact, barrier, why, failure;
  /// The longest that another caller of the service has waited during the last two.
  double others;
  std::uint64_t control_bytes;

  [[nodiscard]] double start() const { return join + exchange + contact + barrier; }
};

double seconds_of(const std::function<void()>& work) {
  const TimePoint began = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - began).count();
}

/// Another user of the service, whose process does not share gRPC's threads with the simulated
/// hosts. Make it before anything here uses gRPC.
class Bystander {
 public:
  explicit Bystander(const Access& control) {
    pid_ = fork();
    if (pid_ < 0) fail_errno("start a client");
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const AdminClient client(control);; usleep(5000)) {
      const double time = seconds_of([&] { std::ignore = client.access(); });
      if (time > longest()) longest() = time;
    }
  }
  Bystander(const Bystander&) = delete;
  Bystander& operator=(const Bystander&) = delete;
  ~Bystander() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  /// The seconds that its slowest call has taken since the last time.
  [[nodiscard]] double take_longest() const { return longest().exchange(0); }

 private:
  [[nodiscard]] std::atomic<double>& longest() const { return *shared_.at<std::atomic<double>>(0); }

  Mapping shared_{make_memfd("farside-bench", page_size()), 0, page_size()};
  pid_t pid_ = 0;
};

void expect_straggler(const v1::DiagnoseJobResponse& diagnosis, int rank) {
  const auto& findings = diagnosis.findings();
  if (findings.size() == 1 &&
      findings[0].find(concat("; rank ", rank, " (")) != std::string::npos) {
    return;
  }
  fail(ErrorCode::kSystem, "why has not found the straggler: ",
       findings.empty() ? "it has found nothing" : findings[0]);
}

Figures measure(const ChildControl& control, const Bystander& bystander,
                const SimulatedJob::Shape& shape) {
  constexpr int kPeersOfRank = 3;
  const std::string name = concat("bench-", shape.hosts);
  SimulatedJob job(control.access(), name, shape);
  const auto ask_why = [&] {
    expect_straggler(AdminClient(control.access()).diagnose(name, 0), shape.size() - 1);
  };
  Figures figures{.join = seconds_of([&] { job.join(); }),
                  .exchange = seconds_of([&] {
                    job.exchange_addresses();
                    job.find_partners();
                  }),
                  .contact = seconds_of([&] { job.find_peers(kPeersOfRank); }),
                  .barrier = seconds_of([&] { job.pass_barrier(); })};
  std::ignore = bystander.take_longest();
  figures.why = seconds_of([&] { job.answer_during(ask_why); });
  figures.failure = seconds_of([&] { job.fail_last_rank(); });
  job.await_dismissal();
  figures.others = bystander.take_longest();
  figures.control_bytes = control.peak_bytes();
  return figures;
}

void check_fit(const SimulatedJob::Shape& shape) {
  const auto ranks = static_cast<std::uint64_t>(shape.hosts) * shape.ranks_per_host;
  if (ranks > bootstrap::kMaxJobSize) {
    fail(ErrorCode::kInvalidArgument, shape.hosts, " hosts of ", shape.ranks_per_host,
         " ranks are more than the limit of ", bootstrap::kMaxJobSize, " ranks");
  }
  // At both ends of the connections.
  constexpr std::uint64_t kHostBytes = 256 * 1024;
  const std::uint64_t bytes = 8 * ranks * shape.address_bytes + kHostBytes * shape.hosts;
  if (const std::uint64_t room = Resources().memory_room().bytes; bytes > room) {
    fail(ErrorCode::kExhausted, shape.hosts, " hosts and their addresses take ",
         format_bytes(bytes), ", and ", format_bytes(room), " of memory are free");
  }
  constexpr rlim_t kOtherDescriptors = 32;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (files.rlim_cur < shape.hosts + kOtherDescriptors) {
    fail_errno(concat("open a connection for each of ", shape.hosts, " hosts"), EMFILE);
  }
}

}  // namespace

int bench_bootstrap(BootstrapBenchOptions options) {
  raise_file_limit();
  // Upwards, since the service's peak of memory never falls.
  std::sort(options.hosts.begin(), options.hosts.end());
  const auto shape_of = [&](int hosts) {
    return SimulatedJob::Shape{hosts, options.ranks_per_host, options.address_bytes};
  };
  check_fit(shape_of(options.hosts.back()));

  const ChildControl control;
  const Bystander bystander(control.access());
  std::vector<std::vector<std::string>> rows{{"HOSTS", "RANKS", "JOIN", "EXCHANGE", "CONTACT",
                                              "BARRIER", "START", "WHY", "FAILURE", "OTHERS",
                                              "MEMORY"}};
  std::string results;
  for (const int hosts : options.hosts) {
    const int ranks = shape_of(hosts).size();
    const Figures got = measure(control, bystander, shape_of(hosts));
    std::vector<std::string>& row = rows.emplace_back(std::vector{concat(hosts), concat(ranks)});
    for (const double time : {got.join, got.exchange, got.contact, got.barrier, got.start(),
                              got.why, got.failure, got.others}) {
      row.push_back(fmt::format("{:.2f} s", time));
    }
    row.push_back(short_bytes(got.control_bytes));
    results += fmt::format(
        R"({}{{"hosts": {}, "ranks": {}, "join_seconds": {:.4f}, "exchange_seconds": {:.4f}, )"
        R"("contact_seconds": {:.4f}, "others_seconds": {:.4f}, )"
        R"("barrier_seconds": {:.4f}, "start_seconds": {:.4f}, "why_seconds": {:.4f}, )"
        R"("failure_seconds": {:.4f}, "control_bytes": {}}})",
        results.empty() ? "" : ",\n  ", hosts, ranks, got.join, got.exchange, got.contact,
        got.others, got.barrier, got.start(), got.why, got.failure, got.control_bytes);
  }
  options.json ? print_line("{\"results\": [\n  " + results + "\n]}") : print_table(rows);
  return 0;
}

}  // namespace farside::services::cli
