// What an agent tells of its ranks: when asked, when the job ends, and when all have long waited.
#include <filesystem>
#include <fstream>

#include "agent/agent.hpp"
#include "base/failure.hpp"
#include "common/names.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/grouping.hpp"

namespace farside::services {
namespace {

constexpr Duration kUsageInterval = std::chrono::seconds(5);

/// The letter for a thread's state. Farside's own thread counts as asleep.
char state_of(const std::filesystem::path& thread) {
  std::string status;
  std::getline(std::ifstream(thread / "stat"), status, '\0');
  // The state follows the thread's name, which may hold any character.
  const std::size_t name_end = status.rfind(") ");
  if (name_end == std::string::npos) return '?';
  return status.find("(farside-helper)") != std::string::npos ? 'S' : status[name_end + 2];
}

/// That of its first thread, unless that sleeps while another runs.
char state_of_process(pid_t pid) {
  const std::filesystem::path process = concat("/proc/", pid);
  const char first = state_of(process);
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(process / "task", gone), end;
       first == 'S' && thread != end; thread.increment(gone)) {
    if (state_of(thread->path()) == 'R') return 'R';
  }
  return first;
}

v1::Activity activity_of(const LocalRank& rank) {
  if (rank.finished) return v1::ACTIVITY_FINISHED;
  if (rank.exited || (rank.joined && rank.connection == nullptr)) return v1::ACTIVITY_GONE;
  if (!rank.joined) return v1::ACTIVITY_NOT_JOINED;
  switch (state_of_process(rank.pid)) {
    case 'S': return v1::ACTIVITY_SLEEPING;
    case 'D': return v1::ACTIVITY_IN_DEVICE_WAIT;
    case 'T': return v1::ACTIVITY_STOPPED;
    case 't': return v1::ACTIVITY_TRACED;
    case 'Z': return v1::ACTIVITY_GONE;
    default: return v1::ACTIVITY_RUNNING;
  }
}

}  // namespace

std::vector<v1::RankState> Agent::read_ranks(int first, int last, bool include_events) {
  std::vector<v1::RankState> states;
  for (const int number : ranks_.numbers()) {
    if (number < first || number > last) continue;
    const LocalRank& rank = ranks_[number];
    v1::RankState& state = states.emplace_back();
    state.set_rank(number);
    state.set_host(plain_text(host_name()));
    state.set_pid(rank.pid);
    state.set_activity(activity_of(rank));
    if (barriers_) {
      status_.read(number, include_events, state);
      if (const auto barrier = barriers_->awaited_by(number); barrier && state.has_wait()) {
        state.mutable_wait()->set_control_barrier(*barrier);
        state.mutable_wait()->set_description("in control barrier " + quote(*barrier));
      }
    } else if (rank.joined) {
      v1::Wait& wait = *state.mutable_wait();
      wait.set_cause("join");
      wait.set_description("in join()");
      *wait.mutable_duration() = to_proto(Clock::now() - rank.joined_at);
    }
  }
  return states;
}

void Agent::on_inspect(const v1::Inspect& question) {
  if (!question.include_stacks()) {
    return answer(question, read_ranks(question.ranks().first(), question.ranks().last(),
                                       question.include_events()));
  }
  // Only one process at a time can trace a rank.
  stack_questions_.push_back(question);
  if (stack_questions_.size() == 1) read_stacks();
}

void Agent::read_stacks() {
  const auto done = [this](const std::vector<v1::RankState>& states) {
    for (const v1::Inspect& question : std::exchange(stack_questions_, {}))
      answer(question, states);
    stack_request_.reset();
  };
  const std::vector<v1::RankState> states = read_ranks(0, options_.size - 1, false);
  try {
    stack_request_ = std::make_unique<StackRequest>(loop_, states, done);
  } catch (const std::exception&) {
    done(states);
  }
}

void Agent::answer(const v1::Inspect& question, std::vector<v1::RankState> states) {
  if (question.grouped()) {
    states = group_alike(std::move(states), options_.size,
                         question.has_detailed() ? &question.detailed() : nullptr);
  }
  client_->report(question.id(), std::move(states));
}

void Agent::report_usage() {
  if (const Totals totals = status_.totals(); std::exchange(totals_, totals) != totals) {
    client_->report(totals.to_usage());
  }
  usage_timer_.start(kUsageInterval, [this] { report_usage(); });
}

void Agent::watch_for_stall() {
  if (ending_ || released_) return;
  const Duration time = options_.why_after;
  stall_timer_.start(time / 8, [this] { watch_for_stall(); });
  if (!status_.all_have_waited(time)) return;
  if (ranks_.are_whole_job()) return on_stall(diagnose(read_ranks(0, options_.size - 1, false)));
  if (client_->attached()) return client_->report_stall(time);
  if (std::exchange(told_of_own_stall_, true)) return;
  const int first = ranks_.numbers().front();
  options_.say(concat("every rank on ", host_name(), " has waited for ", format_duration(time),
                      " or more, rank ", first, ' ',
                      plain_text(read_ranks(first, first, false)[0].wait().description()),
                      "; without the control service the other hosts cannot be asked"));
}

void Agent::on_stall(std::span<const std::string> findings) {
  if (!stall_timer_.pending() || ending_) return;
  stall_timer_.cancel();
  options_.say(concat("every rank of job ", quote(options_.job), " has waited for ",
                      format_duration(options_.why_after), " or more:"));
  for (const std::string& line : findings) options_.say(concat("  ", plain_text(line)));
}

}  // namespace farside::services
