// The ways in which an agent's job ends: finish(), exit(code), a failure, or a refusal.
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "agent/agent.hpp"
#include "base/failure.hpp"
#include "common/names.hpp"
#include "diagnosis/grouping.hpp"

namespace farside::services {
namespace {

using namespace std::chrono_literals;

/// From a rank's socket closing to its exit status, which says more.
constexpr Duration kCauseWait = 200ms;
/// For the control service to say which host's failure came first.
constexpr Duration kVerdictWait = 300ms;
/// For the control service to take this host's last words, and for late ranks to hear them.
constexpr Duration kLinger = 1500ms;
/// For ranks to leave by themselves. After exit(code) they may run handlers and flush much output.
constexpr Duration kFailureGrace = 700ms;
constexpr Duration kOrderlyGrace = 10s;

int exit_code_of(int status) {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::string describe_exit(int status) {
  if (!WIFSIGNALED(status)) return concat(" exited with code ", WEXITSTATUS(status));
  return concat(" was killed by signal ", WTERMSIG(status), " (", strsignal(WTERMSIG(status)), ')');
}

/// The cause for which the control service refuses a host for good, if `status` says so.
std::optional<v1::Cause> refusal_in(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied: return v1::CAUSE_DENIED;
    case absl::StatusCode::kAlreadyExists: return v1::CAUSE_TAKEN;
    case absl::StatusCode::kAborted: return v1::CAUSE_SUPERSEDED;
    case absl::StatusCode::kResourceExhausted: return v1::CAUSE_LIMIT;
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kUnimplemented: return v1::CAUSE_MISMATCH;
    default: return std::nullopt;
  }
}

}  // namespace

void Agent::finish(int rank) {
  if (std::exchange(ranks_[rank].finished, true) || ++finished_ < ranks_.count()) return;
  // A host that left now could take with it what another needs in order to finish.
  if (survival_) return vote_to_finish();
  all_finished_ = true;
  wind_up();
}

void Agent::wind_up() {
  report_usage();
  report_totals();
  report_finish();
  release_timer_.start(client_->attached() ? kLinger : Duration::zero(),
                       [this] { release_finished(); });
}

void Agent::report_finish() {
  if (ending_ || !all_finished_) return;
  finish_.set_exiting(left_ < ranks_.count());
  client_->finish(finish_);
  if (!finish_.exiting()) linger();
}

void Agent::on_finish_noted() {
  release_finished();
  // After the last, the service's dismissal follows, and with it `leave_service`.
  if (client_->finish_noted() && finish_.exiting()) held_sockets_.clear();
}

void Agent::release_finished() {
  // Slurm ends this process once the ranks have exited.
  if (options_.dies_with_ranks && all_finished_ && is_recording()) {
    release_awaits_recording_ = true;
    return;
  }
  if (ending_ || !all_finished_ || std::exchange(released_, true)) return;
  if (ring_) ring_->leave(std::nullopt);
  if (survival_) {
    v1::Beat last;
    last.set_finished(true);
    survival_->leave(std::move(last));
  }
  free_socket_name();
  options_.before_release();
  ranks_.send(bootstrap::Finished{});
}

void Agent::leave_after_finish(int rank, int status) {
  const int code = exit_code_of(status);
  const bool first_failure = code != 0 && !finish_.has_failure() && !ending_;
  if (first_failure) {
    v1::Outcome& failure = *finish_.mutable_failure() =
        options_.interruption().value_or(make_outcome(
            v1::CAUSE_RANK_FAILED,
            concat(ranks_.describe(rank), describe_exit(status), " after finish()"), code, rank));
    failure.set_after_finish(true);
    options_.say(failure.message());
  }
  if (++left_ == ranks_.count() || first_failure) report_finish();
}

void Agent::on_dismissed() { leave_service(); }

void Agent::leave_service() {
  client_->close();
  linger_timer_.cancel();
  held_sockets_.clear();
  release_finished();
  if (std::exchange(dismissal_deferred_, false)) dismiss_ranks();
}

bool Agent::awaits_service() const {
  return started() && !client_->closed() && !client_->service_is_embedded() && !last_error_.ok() &&
         !refusal_in(last_error_);
}

void Agent::linger() {
  if (!client_ || client_->closed()) return;
  const TimePoint now = Clock::now();
  leaving_since_ = std::min(leaving_since_, now);
  TimePoint until = !last_error_.ok() && !needs_service() ? now : leaving_since_ + kLinger;
  if (awaits_service()) {
    // A host that is cut off has lost the service with the other hosts, a timeout ago.
    const bool cut_off = outcome_ && outcome_->cause() == v1::CAUSE_HOST_LOST;
    until = (cut_off ? detached_since_ : leaving_since_) + options_.ring.timeout;
    if (!cut_off && !std::exchange(told_of_awaiting_service_, true)) {
      options_.say(concat("waiting up to ", format_duration(options_.ring.timeout),
                          " to tell the control service at ", options_.control.text(),
                          " how the job has ended"));
    }
  }
  linger_timer_.start(until - now, [this] { leave_service(); });
}

void Agent::stop_awaiting_service() {
  if (linger_timer_.pending() && awaits_service()) leave_service();
}

void Agent::free_socket_name() {
  // A launcher's socket has a name of its own. A spawned agent's is the job's, which the next run
  // needs, but not before this run's late ranks have been told.
  if (!launched() && (started() || greetings_ >= options_.size)) port_.stop_listening();
}

void Agent::on_gone(RankConnection& connection) {
  if (!connection.rank) return;
  const int rank = *connection.rank;
  ranks_[rank].connection = nullptr;
  if (ranks_[rank].finished) {
    if (launched()) return;  // process_exited() has the status.
    leave_after_finish(rank, status_.recorded_exit(rank).value_or(0));
    if (released_ && !ending_ && !client_->closed() && !client_->finish_noted()) {
      held_sockets_.push_back(connection.duplicate_socket());
    }
    return;
  }
  const auto report = [this, rank] { blame_for_leaving(rank); };
  if (!launched() || ranks_[rank].exited) {
    report();
  } else if (!cause_timer_.pending()) {
    cause_timer_.start(kCauseWait, report);
  }
}

void Agent::blame_for_leaving(int rank) {
  const std::optional<int> status = status_.recorded_exit(rank);
  if (!status) return blame(rank, " died or left without calling finish()");
  const int code = exit_code_of(*status);
  blame(rank,
        concat(describe_exit(*status), code == 0 ? " without calling finish()" : "",
               status_.circumstances(rank)),
        std::max(code, 1));
}

void Agent::process_exited(int rank, pid_t pid, int status) {
  LocalRank& local = ranks_[rank];
  if (local.connection != nullptr) port_.drain(*local.connection);
  local.exited = true;
  if (!local.joined) local.pid = pid;
  const int code = exit_code_of(status);
  const std::string what = describe_exit(status);

  if (local.finished) {
    leave_after_finish(rank, status);
  } else if (local.joined && local.pid != pid &&
             (status_.recorded_exit(rank) || (code == 0 && local.connection == nullptr))) {
    blame_for_leaving(rank);  // The status is that of a script around it.
  } else if (code != 0) {
    blame(rank, what + status_.circumstances(rank), code);
  } else if (!local.joined) {
    const v1::Outcome absence =
        make_outcome(v1::CAUSE_RANK_FAILED,
                     concat(ranks_.describe(rank), what, " without joining the job"), 1, rank);
    client_->report_absence(absence);
    if (ranks_.any_joined()) end(absence);
  } else if (local.pid == pid) {
    blame(rank, concat(what, " without calling finish()"));
  }

  if (++exited_ == ranks_.count() && !ranks_.any_joined()) {
    client_->finish({});
    linger();
  }
}

void Agent::on_detached(const absl::Status& status) {
  const absl::StatusCode before = std::exchange(last_error_, status).code();
  if (before == absl::StatusCode::kOk) detached_since_ = Clock::now();
  const std::string service = concat("the control service at ", options_.control.text());
  const std::optional<v1::Cause> refusal = refusal_in(status);
  // The port of an embedded service that has gone may by now be the next job's.
  if (released_ && (refusal == v1::CAUSE_SUPERSEDED || client_->service_is_embedded())) {
    return leave_service();
  }
  if (refusal && (!started() || refusal == v1::CAUSE_SUPERSEDED)) {
    leave_service();
    return conclude(make_outcome(*refusal, concat(service, " refused job ", quote(options_.job),
                                                  ": ", std::string(status.message()))));
  }
  if (undecided()) conclude(proposed_);
  if (linger_timer_.pending()) linger();
  release_finished();
  // The loss of a service that is embedded is the loss of a host, which the ring reports.
  if (!started() || ending_ || released_ || client_->service_is_embedded()) return;
  if (refusal && before != status.code()) {
    options_.say(concat(service, " refuses the job: ", plain_text(std::string(status.message())),
                        "; the job goes on without it"));
  } else if (before == absl::StatusCode::kOk) {
    options_.say(concat("lost ", service, "; the job goes on"));
  }
}

void Agent::blame(int rank, std::string_view what, int exit_code) {
  if (const std::optional<v1::Outcome> interruption = options_.interruption()) {
    return end(*interruption);
  }
  leave(make_outcome(v1::CAUSE_RANK_FAILED, concat(ranks_.describe(rank), what), exit_code, rank));
}

void Agent::fail_host(const Error& error) {
  leave(
      make_outcome(v1::CAUSE_HOST_LOST, concat("the agent on ", host_name(), ": ", error.what())));
}

void Agent::end(const v1::Outcome& outcome) {
  if (is_replacement()) return depart(outcome);
  if (std::exchange(ending_, true)) return;
  if (client_) client_->end(outcome);
  // With a grace, Slurm may kill this agent before a verdict, and the neighbours must know first.
  if (!client_ || !client_->attached() || ranks_.are_whole_job() ||
      options_.grace(outcome) > Duration::zero()) {
    return conclude(outcome);
  }
  proposed_ = outcome;
  verdict_timer_.start(kVerdictWait, [this] { conclude(proposed_); });
}

void Agent::on_ended(const v1::Outcome& outcome) {
  if (!outcome.after_finish()) conclude(outcome);
}

void Agent::conclude(const v1::Outcome& outcome) {
  if (outcome_) return;
  ending_ = true;
  outcome_ = outcome;
  if (ring_) ring_->leave(outcome);
  if (survival_) {
    v1::Beat last;
    *last.mutable_ended() = outcome;
    survival_->leave(std::move(last));
  }
  // Before the ranks hear of it, and leave what they were doing.
  if (started()) report_usage();
  report_totals();
  if (client_) {
    client_->report(0, group_alike(read_ranks(0, options_.size - 1, false), options_.size));
  }
  const bool orderly = outcome.cause() == v1::CAUSE_EXIT;
  const bool refused = std::holds_alternative<bootstrap::Refused>(final_message());
  // A refusal is thrown from join(), and without a launcher it is the program's to report.
  if (!orderly && (launched() || !refused)) options_.say(plain_text(outcome.message()));
  free_socket_name();
  linger();
  latecomer_timer_.start(kLinger, [this] { awaits_ranks_ = false; });
  if (const Duration grace = options_.grace(outcome); grace > Duration::zero() && started()) {
    grace_timer_.start(grace, [this] { dismiss_ranks(); });
  } else if (options_.dies_with_ranks && awaits_service()) {
    dismissal_deferred_ = true;
  } else {
    dismiss_ranks();
  }
}

void Agent::dismiss_ranks() {
  const bootstrap::Message word = final_message();
  options_.before_release();
  ranks_.send(word);
  if (std::holds_alternative<bootstrap::Refused>(word) && !launched()) return;
  kill_timer_.start(outcome_->cause() == v1::CAUSE_EXIT ? kOrderlyGrace : kFailureGrace, [this] {
    ranks_.kill();
    options_.kill_rest();
  });
}

bootstrap::Message Agent::final_message() const {
  if (const auto code = refusal_code(outcome_->cause()); code && !started()) {
    return bootstrap::Refused{*code, outcome_->message(), launched()};
  }
  return bootstrap::Ended{.orderly = outcome_->cause() == v1::CAUSE_EXIT,
                          .exit_code = outcome_->exit_code(),
                          .rank = outcome_->has_rank() ? outcome_->rank() : Error::kNoRank,
                          .message = outcome_->message()};
}

}  // namespace farside::services
