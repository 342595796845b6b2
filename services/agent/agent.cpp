// The agent while its job joins and runs. agent_ending.cpp has the ways in which a job ends.
#include "agent/agent.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "host/gathered.hpp"

namespace farside::services {
namespace {

using namespace std::chrono_literals;

constexpr Duration kJoinBatchDelay = 10ms;
/// The control service's timeout names the missing ranks, so it gets the time to come first.
constexpr Duration kJoinAnswerGrace = 1s;
constexpr Duration kUsageInterval = 5s;

}  // namespace

Agent::Agent(EventLoop& loop, Fd socket, StatusView& status, Options options)
    : loop_(loop),
      status_(status),
      options_(std::move(options)),
      ranks_(options_.ranks, options_.size),
      port_(loop, std::move(socket), *this) {
  if (launched()) connect(options_.size);
}

void Agent::connect(int size) {
  options_.size = size;
  ControlClient::Listener& listener = *this;
  client_.emplace(loop_, options_.dialer,
                  ControlClient::Options{options_.job, size, host_name(), options_.ranks},
                  listener);
}

void Agent::on_message(Connection& from, host::Message message) {
  if (!from.rank) {
    if (const auto* hello = std::get_if<host::Hello>(&message)) greet(from, *hello);
    return;
  }
  const int rank = *from.rank;
  if (outcome_ || released_) return;
  if (const auto* exit = std::get_if<host::Exit>(&message)) {
    end(make_outcome(v1::CAUSE_EXIT,
                     concat(ranks_.describe(rank), " called exit(", exit->code, ')'), exit->code,
                     rank));
  } else if (const auto* failure = std::get_if<host::Fail>(&message)) {
    blame(rank, concat(": ", failure->cause));
  } else if (auto* step = std::get_if<host::Exchange>(&message); step != nullptr && started()) {
    exchange(rank, std::move(*step));
  } else if (auto* call = std::get_if<host::ControlBarrier>(&message);
             call != nullptr && started()) {
    barriers_->arrive(rank, *call);
  } else if (std::holds_alternative<host::Finish>(message) && started()) {
    finish(rank);
  } else {
    blame(rank, " sent its agent a message out of turn");
  }
}

void Agent::greet(Connection& from, const host::Hello& hello) {
  ++greetings_;
  if (started() && !outcome_) {
    // Most likely a rank's child, which has inherited its variables. The job is not its to end.
    return from.send(host::Refused{
        ErrorCode::kAlreadyExists,
        concat("rank ", hello.rank, " is taken: job ", quote(options_.job),
               " has already started. To start another job from a rank, use farside run")});
  }
  const bool late = outcome_.has_value();
  try {
    ranks_.admit(from, hello);
    if (!client_) connect(hello.size);
    unsent_joins_.push_back(hello.rank);
  } catch (const Error& error) {
    if (!late) {
      from.send(host::Refused{error.code(), error.what()});
      send_joins();
      end(refusal_outcome(error));
    }
  }
  if (late) from.send(last_word());
  if (outcome_) free_socket_name();
  if (!from.rank) return;

  if (join_deadline_ == kNever) {
    join_deadline_ = Clock::now() + options_.join_timeout;
    join_timer_.start(options_.join_timeout + kJoinAnswerGrace, [this] { give_up_joining(); });
  }
  if (ranks_.all_joined()) {
    send_joins();
  } else if (!batch_timer_.pending()) {
    batch_timer_.start(kJoinBatchDelay, [this] { send_joins(); });
  }
}

void Agent::send_joins() {
  batch_timer_.cancel();
  if (unsent_joins_.empty()) return;
  std::sort(unsent_joins_.begin(), unsent_joins_.end());
  client_->join(std::exchange(unsent_joins_, {}), ranks_.terms(), join_deadline_);
}

void Agent::give_up_joining() {
  end(make_outcome(v1::CAUSE_UNREACHABLE,
                   concat("cannot reach the control service at ", options_.control.text(),
                          " within ", format_duration(options_.join_timeout), ": ",
                          trouble_.ok() ? "it does not answer" : std::string(trouble_.message()))));
}

void Agent::on_started(const Layout& layout) {
  join_timer_.cancel();
  if (outcome_) return;
  try {
    const std::vector<int> numbers = ranks_.numbers();
    const Fd board = host::Board::create(layout.host_of_rank, layout.host_of_rank[numbers.front()]);
    const Fd arena = make_memfd("farside-arena", 0);
    status_.attach(board, numbers);
    barriers_.emplace(loop_, *client_, numbers.size(), [this](int rank, const auto& answer) {
      if (const Connection* connection = ranks_[rank].connection) connection->send(answer);
    });
    ranks_.send(
        host::Welcome{options_.job, layout.attempt, local_address_towards(options_.control)},
        {board.get(), arena.get()});
    report_usage();
  } catch (const Error& error) {
    fail_host(error);
  }
}

void Agent::exchange(int rank, host::Exchange step) {
  if (contributions_.empty()) exchange_root_ = step.root;
  if (step.root != exchange_root_ || contributions_.contains(rank)) {
    return blame(rank, " makes other exchanges than the rest of its host");
  }
  if (step.contribution.size() > host::kMaxContributionBytes) {
    return blame(rank, concat(" gave ", step.contribution.size(),
                              " bytes to an exchange; the limit is ", host::kMaxContributionBytes));
  }
  contributions_[rank] = std::move(step.contribution);
  if (contributions_.size() < ranks_.count()) return;

  std::vector<v1::Entry> entries;
  for (auto& [giver, data] : std::exchange(contributions_, {})) {
    entries.emplace_back().set_rank(giver);
    entries.back().set_data(std::move(data));
  }
  std::optional<int> root;
  if (exchange_root_ != host::Exchange::kAllGather) root = exchange_root_;
  client_->contribute(root, std::move(entries));
}

void Agent::on_exchanged(std::span<const std::string_view> entries) {
  if (outcome_) return;
  try {
    ranks_.send(host::Exchanged{}, {host::Gathered::create(entries).get()});
  } catch (const Error& error) {
    fail_host(error);
  }
}

void Agent::on_barrier_passed(const std::string& name) {
  if (barriers_) barriers_->pass(name);
}

void Agent::on_barrier_failed(const std::string& name, std::span<const int> missing) {
  if (barriers_) barriers_->fail(name, missing);
}

void Agent::report_usage() {
  const v1::Usage usage = status_.usage();
  if (usage.segments() != usage_.segments() || usage.segment_bytes() != usage_.segment_bytes()) {
    client_->report(usage_ = usage);
  }
  usage_timer_.start(kUsageInterval, [this] { report_usage(); });
}

void Agent::on_attached() {
  loss_timer_.cancel();
  if (started() && !trouble_.ok() && !ending_) options_.say("the control service is back");
  trouble_ = absl::OkStatus();
}

}  // namespace farside::services
