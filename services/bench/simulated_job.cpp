#include "bench/simulated_job.hpp"

#include <future>
#include <numeric>
#include <thread>

#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "common/ranks.hpp"

namespace farside::services {
namespace {

using namespace services;

constexpr Duration kStepLimit = std::chrono::minutes(10);

/// It begins with the rank's number, so that a host can tell if entries are out of order.
std::string address_of(int rank, int bytes) {
  std::string address(bytes, 'a');
  copy_bytes(reinterpret_cast<std::byte*>(address.data()), bytes_of(rank));
  return address;
}

}  // namespace

class SimulatedJob::Host final : ControlClient::Listener {
 public:
  Host(SimulatedJob& job, int number)
      : job_(job),
        number_(number),
        name_(concat("node", number)),
        ranks_(job.shape_.ranks_per_host) {
    std::iota(ranks_.begin(), ranks_.end(), number * job.shape_.ranks_per_host);
  }

  void join() {
    ControlClient::Listener& listener = *this;
    client_.emplace(job_.loop_, grpc_dialer(job_.loop_, [this] { return job_.control_; }),
                    ControlClient::Options{job_.name_, size(), name_, ranks_}, listener);
    client_->join(ranks_, {.library_version = FARSIDE_VERSION}, Clock::now() + kStepLimit);
    // Nothing calls it: a real agent's ring involves its two neighbours, whatever the job's size.
    v1::Endpoint endpoint;
    endpoint.set_address("127.0.0.1");
    client_->announce(endpoint);
  }

  void contribute(std::optional<int> root) {
    expected_entries_ = root ? 1 : size();
    std::vector<v1::Entry> entries;
    for (const int rank : ranks_) {
      entries.emplace_back().set_rank(rank);
      entries.back().set_data(address_of(rank, job_.shape_.address_bytes));
    }
    client_->contribute(root, std::move(entries));
  }

  void arrive() { client_->arrive("bench", ranks_, Clock::now() + kStepLimit); }

  void lose_last_rank() {
    expects_end_ = true;
    if (ranks_.back() != size() - 1) return;
    client_->end(make_outcome(v1::CAUSE_RANK_FAILED, concat("rank ", ranks_.back(), " has died"), 1,
                              ranks_.back()));
  }

 private:
  [[nodiscard]] int size() const { return job_.shape_.size(); }

  void require(bool holds, const char* what) const {
    if (!holds) fail(ErrorCode::kSystem, "the control service has given ", name_, ' ', what);
  }

  [[nodiscard]] std::vector<v1::RankState> states() const {
    std::vector<v1::RankState> all;
    for (const int rank : ranks_) {
      const bool straggles = rank == size() - 1;
      v1::RankState& state = all.emplace_back();
      state.set_rank(rank);
      state.set_host(name_);
      state.set_pid(1000 + rank);
      state.set_activity(straggles ? v1::ACTIVITY_RUNNING : v1::ACTIVITY_SLEEPING);
      state.mutable_entered()->set_number(straggles ? 1 : 2);
      state.set_segments(1);
      state.set_devices("eth0");
      for (const char* transport : {"shm", "ucx"}) state.add_traffic()->set_transport(transport);
      if (straggles) continue;
      v1::Wait& wait = *state.mutable_wait();
      wait.set_cause("barrier");
      wait.set_description("in barrier 2");
      *wait.mutable_duration() = to_proto(std::chrono::minutes(1));
      *wait.mutable_collective() = state.entered();
      wait.mutable_collective()->add_members()->set_last(size() - 1);
    }
    return all;
  }

  void on_started(const Layout& layout) override {
    require(layout.host_of_rank[ranks_.back()] == number_ &&
                std::ssize(layout.host_names) == job_.shape_.hosts,
            "a wrong layout");
    ++job_.through_;
  }

  void on_exchanged(std::span<const std::string_view> entries) override {
    require(std::ssize(entries) == expected_entries_, "too few or too many addresses");
    for (int rank = 0; rank < expected_entries_; ++rank) {
      require(std::ssize(entries[rank]) == job_.shape_.address_bytes &&
                  load<int>(entries[rank].data()) == rank,
              "a wrong address");
    }
    ++job_.through_;
  }

  void on_barrier_passed(const std::string& /*name*/) override { ++job_.through_; }
  void on_barrier_failed(const std::string& name, std::span<const int> missing) override {
    fail(ErrorCode::kSystem, describe_barrier_timeout(name, missing));
  }

  void on_inspect(const v1::Inspect& question) override {
    client_->report(question.id(), states());
  }

  void on_ended(const v1::Outcome& outcome) override {
    if (!expects_end_) fail(ErrorCode::kSystem, outcome.message());
    require(outcome.rank() == size() - 1, "another rank to blame");
    client_->report(0, states());
    ++job_.through_;
  }

  void on_detached(const absl::Status& status) override {
    fail(ErrorCode::kSystem, name_, " has lost the control service: ", status.ToString());
  }
  void on_dismissed() override { ++job_.dismissed_; }

  void on_attached() override {}
  void on_group_answer(int, const bootstrap::GroupDone&, std::span<const int>) override {}
  void on_exposed(int, const bootstrap::ExposeDone&) override {}
  void on_stall(std::span<const std::string>) override {}

  SimulatedJob& job_;
  int number_;
  std::string name_;
  std::vector<int> ranks_;
  int expected_entries_ = 0;
  bool expects_end_ = false;
  std::optional<ControlClient> client_;
};

SimulatedJob::SimulatedJob(Access control, std::string name, const Shape& shape)
    : control_(std::move(control)), name_(std::move(name)), shape_(shape) {
  for (int number = 0; number < shape.hosts; ++number) {
    hosts_.push_back(std::make_unique<Host>(*this, number));
  }
}

SimulatedJob::~SimulatedJob() = default;

void SimulatedJob::run_until_all(const char* what, const int& count) {
  Timer limit(loop_);
  limit.start(kStepLimit, [&] {
    fail(ErrorCode::kSystem, "after ", format_duration(kStepLimit), " only ", count, " of ",
         shape_.hosts, " hosts have ", what);
  });
  loop_.run_until([&] { return count == shape_.hosts; });
}

void SimulatedJob::step(const char* what, const std::function<void(Host&)>& begin) {
  through_ = 0;
  for (const auto& host : hosts_) begin(*host);
  run_until_all(what, through_);
}

void SimulatedJob::join() { step("joined", &Host::join); }

void SimulatedJob::exchange_addresses() {
  step("got the key", [](Host& host) { host.contribute(0); });
  step("got the addresses", [](Host& host) { host.contribute(std::nullopt); });
}

void SimulatedJob::pass_barrier() { step("passed the barrier", &Host::arrive); }

void SimulatedJob::answer_during(const std::function<void()>& question) {
  bool answered = false;
  std::packaged_task<void()> task(question);
  const std::jthread asker([&] {
    task();
    loop_.post([&] { answered = true; });
  });
  loop_.run_until([&] { return answered; });
  task.get_future().get();
}

void SimulatedJob::fail_last_rank() { step("heard of the failure", &Host::lose_last_rank); }

void SimulatedJob::await_dismissal() { run_until_all("been dismissed", dismissed_); }

}  // namespace farside::services
