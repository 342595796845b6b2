#include "bench/simulated_job.hpp"

#include <future>
#include <numeric>
#include <thread>

#include "agent/address_directory.hpp"
#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "diagnosis/grouping.hpp"
#include "runtime/settings.hpp"

namespace farside::services {
namespace {

using namespace services;

constexpr Duration kStepLimit = std::chrono::minutes(10);

}  // namespace

/// It begins with the rank's number, so that a host can tell if it is given another's.
std::string SimulatedJob::entry_of(int rank) const {
  if (shape_.real) return shape_.real->entry_of(rank);
  std::string address(shape_.address_bytes, 'a');
  copy_bytes(reinterpret_cast<std::byte*>(address.data()), bytes_of(rank));
  return address;
}

class SimulatedJob::Host final : ControlClient::Listener {
 public:
  Host(SimulatedJob& job, int number)
      : job_(job),
        number_(number),
        name_(concat("node", number)),
        ranks_(job.shape_.ranks_per_host) {
    std::iota(ranks_.begin(), ranks_.end(), job.shape_.first_rank_of(number));
  }

  void join() {
    ControlClient::Listener& listener = *this;
    v1::HostSlot slot;
    slot.set_hosts(job_.shape_.hosts);
    slot.set_index(number_);
    slot.set_ranks(job_.shape_.ranks_per_host);
    client_.emplace(job_.loop_, grpc_dialer(job_.loop_, [this] { return job_.control_; }),
                    ControlClient::Options{job_.name_, size(), name_, ranks_, slot}, listener);
    client_->join(ranks_, {.library_version = FARSIDE_VERSION, .settings = Settings().shared()},
                  Clock::now() + kStepLimit);
    // Nothing calls it: a real agent's ring involves its two neighbours, whatever the job's size.
    v1::Endpoint endpoint;
    endpoint.set_address("127.0.0.1");
    endpoint.set_key(random_hex(kLongTokenBytes));
    client_->announce(job_.shape_.real && number_ == 1 ? job_.shape_.real->successor : endpoint);
  }

  void contribute() {
    std::vector<v1::Entry> entries;
    for (const int rank : ranks_) {
      entries.emplace_back().set_rank(rank);
      entries.back().set_data(job_.entry_of(rank));
    }
    client_->contribute(size() > kMaxTabledRanks, std::move(entries));
  }

  void find_partners() {
    std::vector<int> leaders;
    for (int distance = 1; distance < hosts_.node_count(); distance *= 2) {
      leaders.push_back(hosts_.leader_of((number_ + distance) % hosts_.node_count()));
    }
    find(leaders, leaders.size());
  }

  void find_peers(int count) {
    // A prime stride scatters them over the other hosts, with none twice for one rank.
    const auto others = size() - std::ssize(ranks_);
    std::vector<int> peers(ranks_.size() * std::min<std::int64_t>(count, others));
    for (std::int64_t at = 0; at < std::ssize(peers); ++at) {
      peers[at] = static_cast<int>((ranks_.back() + 1 + at * 1'048'583 % others) % size());
    }
    find(peers, peers.size() / ranks_.size());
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

  /// The ranks take `each` of them in turn.
  void find(const std::vector<int>& wanted, std::size_t each) {
    if (!directory_) return static_cast<void>(++job_.through_);  // It has had all.
    awaited_ = wanted.size();
    for (std::size_t at = 0; at < wanted.size(); ++at) {
      directory_->find(ranks_[at / each], wanted[at]);
    }
  }

  /// To group all would take this one process as long as it takes thousands of hosts together.
  [[nodiscard]] std::vector<v1::RankState> grouped_states(const v1::RankRange* detailed) const {
    if (size() <= kMaxListedRanks || ranks_.back() == size() - 1 || detailed != nullptr) {
      return group_alike(states(ranks_), size(), detailed);
    }
    std::vector<v1::RankState> one = group_alike(states(std::span(ranks_).first(1)), size());
    *one.front().mutable_alike() = to_ranges(ranks_);
    return one;
  }

  [[nodiscard]] std::vector<v1::RankState> states(std::span<const int> ranks) const {
    std::vector<v1::RankState> all;
    for (const int rank : ranks) {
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
    hosts_ = layout.hosts;
    require(hosts_.node_count() == job_.shape_.hosts && hosts_.ranks_on(number_) == ranks_,
            "a wrong layout");
    ++job_.through_;
  }

  void on_shortcuts(const v1::Gathered& result) override {
    AddressDirectory::Parts parts{
        .hosts = hosts_,
        .host = number_,
        .shortcuts = {result.shortcuts().begin(), result.shortcuts().end()},
        .ask_service = [this](const v1::Locate& question) { return client_->locate(question); },
        .call_agent = [](const auto&...) { return nullptr; },
        .tell =
            [this](int /*asker*/, int rank, std::string_view entry) {
              require(entry == job_.entry_of(rank), "a wrong address");
              if (--awaited_ == 0) ++job_.through_;
            }};
    for (const v1::Entry& leader : result.leaders()) parts.entries[leader.rank()] = leader.data();
    directory_.emplace(job_.loop_, std::move(parts));
  }

  void on_exchanged(std::span<const std::string_view> entries) override {
    require(std::ssize(entries) == (directory_ ? 1 : size()), "too few or too many addresses");
    for (int rank = 0; rank < std::ssize(entries) && !job_.shape_.real; ++rank) {
      require(entries[rank] == job_.entry_of(rank), "a wrong address");
    }
    job_.first_entry_ = entries.front();
    ++job_.through_;
  }

  void on_located(const v1::Located& answer) override { directory_->receive(answer); }

  void on_barrier_passed(const std::string& /*name*/) override { ++job_.through_; }
  void on_barrier_failed(const std::string& name, std::span<const int> missing) override {
    fail(ErrorCode::kSystem, describe_barrier_timeout(name, missing));
  }

  void on_inspect(const v1::Inspect& question) override {
    client_->report(question.id(),
                    !question.grouped()
                        ? states(ranks_)
                        : grouped_states(question.has_detailed() ? &question.detailed() : nullptr));
  }

  void on_ended(const v1::Outcome& outcome) override {
    if (!expects_end_) fail(ErrorCode::kSystem, outcome.message());
    require(outcome.rank() == size() - 1, "another rank to blame");
    client_->report(0, grouped_states(nullptr));
    ++job_.through_;
  }

  void on_detached(const absl::Status& status) override {
    fail(ErrorCode::kSystem, name_, " has lost the control service: ", status.ToString());
  }
  void on_dismissed() override { ++job_.dismissed_; }

  void on_attached() override { job_.start_next(); }
  void on_group_answer(int, const bootstrap::GroupDone&, std::span<const int>) override {}
  void on_exposed(int, const bootstrap::ExposeDone&) override {}
  void on_stall(std::span<const std::string>) override {}

  SimulatedJob& job_;
  int number_;
  std::string name_;
  std::vector<int> ranks_;
  NodeMap hosts_;
  std::optional<AddressDirectory> directory_;
  /// Addresses that it has asked for.
  std::size_t awaited_ = 0;
  bool expects_end_ = false;
  std::optional<ControlClient> client_;
};

SimulatedJob::SimulatedJob(Access control, std::string name, Shape shape)
    : control_(std::move(control)), name_(std::move(name)), shape_(std::move(shape)) {
  control_.tls = control_.resolved_tls();
  for (int number = shape_.real ? 1 : 0; number < shape_.hosts; ++number) {
    hosts_.push_back(std::make_unique<Host>(*this, number));
  }
}

SimulatedJob::~SimulatedJob() = default;

void SimulatedJob::run_until_all(const char* what, const int& count) {
  Timer limit(loop_);
  limit.start(kStepLimit, [&] {
    fail(ErrorCode::kSystem, "after ", format_duration(kStepLimit), " only ", count, " of ",
         hosts_.size(), " hosts have ", what);
  });
  loop_.run_until([&] { return count == std::ssize(hosts_); });
}

void SimulatedJob::step(const char* what, const std::function<void(Host&)>& begin) {
  through_ = 0;
  for (const auto& host : hosts_) begin(*host);
  run_until_all(what, through_);
}

void SimulatedJob::join() {
  // Their halves of the handshakes share this machine, and the service drops a caller that is slow.
  constexpr int kDialsAtOnce = 128;
  for (int count = 0; count < kDialsAtOnce; ++count) start_next();
  run_until_all("joined", through_);
}

void SimulatedJob::start_next() {
  if (started_ < hosts_.size()) hosts_[started_++]->join();
}

std::string SimulatedJob::exchange_addresses() {
  step("exchanged addresses", &Host::contribute);
  return first_entry_;
}

void SimulatedJob::find_partners() { step("found their partners", &Host::find_partners); }

void SimulatedJob::find_peers(int count) {
  step("found their ranks' peers", [count](Host& host) { host.find_peers(count); });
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
