// The agent while its job joins and runs. agent_addresses.cpp has the ranks' addresses,
// agent_ending.cpp the ways in which a job ends, and agent_survival.cpp the loss of hosts.
#include "agent/agent.hpp"

#include <algorithm>

#include "agent/origin.hpp"
#include "base/failure.hpp"
#include "bootstrap/gathered.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services {
namespace {

using namespace std::chrono_literals;

constexpr Duration kJoinBatchDelay = 10ms;
/// The control service's timeout names the missing ranks, so it gets the time to come first.
constexpr Duration kJoinAnswerGrace = 1s;
/// Hosts may start before their control service, which is not worth a word at first.
constexpr Duration kNoticeDelay = 5s;

}  // namespace

Agent::Agent(EventLoop& loop, Fd socket, StatusView& status, Options options)
    : loop_(loop),
      status_(status),
      options_(std::move(options)),
      ranks_(options_.ranks, options_.size),
      port_(loop, std::move(socket), *this) {
  prepare_collector();
  if (launched()) connect(options_.size);
  if (!options_.slot) return;
  join_timer_.start(options_.join_timeout + kJoinAnswerGrace, [this] { give_up_joining(); });
}

void Agent::on_placed(const std::vector<int>& ranks, int size) {
  join_timer_.cancel();
  if (ending_) return;
  ranks_ = LocalRanks(options_.ranks = ranks, options_.size = size);
  options_.placed(ranks.front(), size);
}

void Agent::connect(int size) {
  options_.size = size;
  ControlClient::Listener& listener = *this;
  if (options_.slot) *options_.slot->mutable_timeout() = to_proto(options_.join_timeout);
  const auto dial = [this](Link::Handlers handlers) {
    const std::optional<Address> stand_in = survival_ ? survival_->stand_in() : std::nullopt;
    return (stand_in ? options_.stand_in.dialer(*stand_in) : options_.dialer)(std::move(handlers));
  };
  const std::vector<std::string>& command = options_.command;
  client_.emplace(loop_, dial,
                  ControlClient::Options{
                      options_.job, size, host_name(), options_.ranks, options_.slot,
                      options_.launch, options_.join_timeout, options_.unnamed,
                      origin_of(command.empty() ? "" : command.front()),
                      cut_arguments({command.begin() + (command.empty() ? 0 : 1), command.end()})},
                  listener);
  notice_timer_.start(kNoticeDelay, [this] {
    if (ending_) return;
    options_.say(concat("still trying to reach the control service at ", options_.control.text(),
                        last_error_.ok() ? "" : ": ",
                        plain_text(std::string(last_error_.message()))));
  });
}

void Agent::on_message(RankConnection& from, bootstrap::Message message) {
  if (!from.rank) {
    // Stray zeros read as a greeting too, from a release with no name.
    const auto* hello = std::get_if<bootstrap::Hello>(&message);
    if (hello != nullptr && !hello->library_version.empty()) greet(from, *hello);
    return;
  }
  const int rank = *from.rank;
  if (outcome_ || released_) return;
  if (const auto* exit = std::get_if<bootstrap::Exit>(&message)) {
    end(make_outcome(v1::CAUSE_EXIT,
                     concat(ranks_.describe(rank), " called exit(", exit->code, ')'), exit->code,
                     rank));
  } else if (const auto* failure = std::get_if<bootstrap::Fail>(&message)) {
    end(options_.interruption().value_or(
        make_outcome(v1::CAUSE_RANK_FAILED, concat(ranks_.describe(rank), ": ", failure->cause),
                     std::clamp(failure->exit_code, 1, 255), rank)));
  } else if (const auto* warning = std::get_if<bootstrap::Warn>(&message)) {
    if (warned_.size() < 8 &&
        warned_.insert(warning->text.substr(0, warning->text.find(' '))).second) {
      options_.say(concat("warning: ", ranks_.describe(rank), ' ', plain_text(warning->text)));
    }
  } else if (auto* step = std::get_if<bootstrap::Exchange>(&message);
             step != nullptr && started()) {
    exchange(rank, std::move(*step));
  } else if (const auto* question = std::get_if<bootstrap::Locate>(&message);
             question != nullptr && directory_) {
    directory_->find(rank, question->rank);
  } else if (auto* call = std::get_if<bootstrap::ControlBarrier>(&message);
             call != nullptr && started()) {
    barriers_->arrive(rank, *call);
  } else if (const auto* group = std::get_if<bootstrap::Group>(&message);
             group != nullptr && started()) {
    client_->call_group(rank, *group);
  } else if (const auto* notice = std::get_if<bootstrap::Expose>(&message);
             notice != nullptr && started()) {
    client_->expose(rank, *notice);
  } else if (const auto* gone = std::get_if<bootstrap::Withdraw>(&message);
             gone != nullptr && started()) {
    client_->withdraw(rank, gone->handle);
  } else if (std::holds_alternative<bootstrap::Finish>(message) && started()) {
    finish(rank);
  } else if (survival_ && started()) {
    take_part(rank, message);
  } else {
    blame(rank, " sent its agent a message out of turn");
  }
}

void Agent::greet(RankConnection& from, const bootstrap::Hello& hello) {
  ++greetings_;
  if (started() && !outcome_) {
    // Most likely a rank's child, which has inherited its variables. The job is not its to end.
    return from.send(bootstrap::Refused{
        ErrorCode::kAlreadyExists,
        concat("rank ", hello.rank, " is taken: job ", quote(options_.job),
               " has already started. To start another job from a rank, use farside run")});
  }
  const bool late = outcome_.has_value();
  try {
    ranks_.admit(from, hello);
    if (!client_) {
      options_.command = command_line_of(from.pid());
      connect(hello.size);
    }
    unsent_joins_.push_back(hello.rank);
  } catch (const Error& error) {
    if (!late) {
      from.send(bootstrap::Refused{error.code(), error.what()});
      send_joins();
      end(refusal_outcome(error));
    }
  }
  if (late) from.send(final_message());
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
  open_ring();
}

void Agent::open_ring() {
  // Once attached, since the service's name may not resolve before.
  if (ring_ || survival_ || ending_ || !client_->attached() || !ranks_.any_joined() ||
      ranks_.are_whole_job()) {
    return;
  }
  const RouteEnds route = route_to(options_.control);
  HeartbeatRing::Options options = options_.ring;
  // A host that knows the service's name as loopback is the service's own, and others reach it by
  // an address that it does not know yet.
  const bool hidden = Address{route.local}.is_loopback() && !options_.one_machine;
  options.listen.host = hidden ? "0.0.0.0" : route.local;
  std::optional<v1::Collector> collector;
  try {
    if (route.local.empty()) {
      fail(ErrorCode::kUnreachable, "there is no route to ", options_.control.text());
    }
    if (collector_) collector = collector_->listen(options.listen.host, options.tls);
    if (ranks_.terms().survives) {
      Survival::Listener& listener = *this;
      survival_.emplace(loop_, options, true, listener);
    } else {
      ring_.emplace(loop_, options,
                    HeartbeatRing::Handlers{
                        .linked = [this] { welcome(); },
                        .ended = [this](const v1::Outcome& outcome) { on_job_ended(outcome); },
                        .lost = [this](const v1::Outcome& outcome) { end(outcome); },
                        .asked =
                            [this](std::unique_ptr<PeerLink> link) {
                              return directory_ ? directory_->accept(std::move(link))
                                                : PeerLink::Handlers();
                            }});
    }
  } catch (const Error& error) {
    return fail_host(error);
  }
  v1::Endpoint endpoint = ring_ ? ring_->endpoint() : survival_->endpoint();
  endpoint.set_address(route.local);
  endpoint.set_control_address(route.remote);
  if (collector) *endpoint.mutable_collector() = *collector;
  client_->announce(endpoint);
}

void Agent::give_up_joining() {
  end(make_outcome(
      v1::CAUSE_UNREACHABLE,
      concat("cannot reach the control service at ", options_.control.text(), " within ",
             format_duration(options_.join_timeout), ": ",
             last_error_.ok() ? "it does not answer" : std::string(last_error_.message()))));
}

void Agent::on_started(const Layout& layout) {
  join_timer_.cancel();
  if (ending_) return;
  layout_ = layout;
  hosts_ = layout.hosts;
  if (layout.membership) return start_surviving();
  if (!layout.successor || !ring_) {
    // A spawned agent may have listened before it knew that all the ranks are its own.
    ring_.reset();
    layout_.address = route_to(options_.control).local;
    return welcome();
  }
  try {
    ring_->link(*layout.successor, layout.successor_name, layout.predecessor_name);
  } catch (const Error& error) {
    fail_host(error);
  }
}

void Agent::welcome() {
  if (ending_) return;
  awaits_ranks_ = false;
  const Layout layout = std::exchange(layout_, {});
  try {
    const std::vector<int> numbers = ranks_.numbers();
    if (client_->job() != options_.job) {
      if (numbers.front() == 0) {
        options_.say(client_->renamed()
                         ? concat("another launch is running as job ", quote(options_.job),
                                  ", so this one is ", quote(client_->job()))
                         : concat("this is job ", quote(client_->job())));
      }
      status_.rename(options_.job = client_->job());
    }
    const telemetry::Recorded recorded = choose_recording(layout);
    const Fd host_state =
        telemetry::HostSharedState::create(hosts_, hosts_.node_of(numbers.front()), recorded);
    const Fd arena = make_memfd("farside-arena", 0);
    status_.attach(host_state, numbers);
    barriers_.emplace(loop_, *client_, numbers.size(), [this](int rank, const auto& answer) {
      if (const RankConnection* connection = ranks_[rank].connection) connection->send(answer);
    });
    if (recorded != telemetry::Recorded::kUsual) start_recorder(layout);
    const std::uint64_t replaces =
        layout.replacement ? layout.membership->members(self_.host()).until() : 0;
    ranks_.send(bootstrap::Welcome{options_.job, layout.attempt, layout.address,
                                   hosts_.node_count() > 1 ? options_.ring.timeout / 1ms : 0,
                                   options_.join_timeout / 1ms, replaces},
                {host_state.get(), arena.get()});
    if (survival_) {
      votes_.tell(survival_->consensus().membership());
      status_.note_losses(told_losses_);
    }
    report_usage();
    if (options_.metrics) client_->offer_metrics(*options_.metrics);
    watches_for_stall_ = survival_ ? survival_->leads() : numbers.front() == 0;
    if (watches_for_stall_) watch_for_stall();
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

void Agent::on_group_answer(int rank, const bootstrap::GroupDone& answer,
                            std::span<const int> members) {
  const RankConnection* connection = ranks_[rank].connection;
  if (connection == nullptr || outcome_) return;
  if (!answer.ok) return connection->send(answer);
  try {
    connection->send(answer, {bootstrap::write_members(members).get()});
  } catch (const Error& error) {
    fail_host(error);
  }
}

void Agent::on_exposed(int rank, const bootstrap::ExposeDone& answer) {
  const RankConnection* connection = ranks_[rank].connection;
  if (connection != nullptr && !outcome_) connection->send(answer);
}

void Agent::on_attached() {
  notice_timer_.cancel();
  if (started() && !last_error_.ok() && !ending_ && !client_->service_is_embedded()) {
    options_.say("the control service is back");
  }
  last_error_ = absl::OkStatus();
  open_ring();
}

}  // namespace farside::services
