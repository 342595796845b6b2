// The library's side of waiting.hpp and barriers.hpp.

#include <algorithm>

#include "api/entry.hpp"

namespace farside {
namespace {

Collectives& team_for(std::uint64_t key, const char* action) {
  return *enter(action).teams.find(key, action).collectives;
}

}  // namespace

void Waiting::set_wait_mode(WaitMode mode) const { enter("set_wait_mode").fit_waiting(mode); }

void Waiter::step() {
  ProgressEngine& engine = enter("a wait's step").engine;
  // A wait that spins polls the network only now and then, so a step takes in several spins.
  constexpr int kMaxRounds = 16;
  int rounds = std::clamp(pauses_.spins_left, 1, kMaxRounds);
  const telemetry::Counter& handled = engine.status().messages_handled;
  const std::uint64_t before = handled.get();
  engine.wait({.cause = telemetry::WaitCause::kCondition, .carried = &pauses_},
              [&] { return handled.get() != before || rounds-- == 0; });
}

void detail::end_stepped_wait(Pauses& pauses) noexcept {
  if (current_runtime == nullptr) return;
  pauses.spins_left = Backoff::kLastStep;
  current_runtime->engine.wait({.cause = telemetry::WaitCause::kCondition, .carried = &pauses},
                               [] { return true; });
}

std::byte* detail::own_word(Place word, std::uint64_t width) {
  Runtime& runtime = enter("wait_until");
  std::byte* address = runtime.segments.locate_word(word, width, "wait_until");
  if (word.rank != runtime.placement.rank()) {
    fail(ErrorCode::kInvalidArgument, "wait_until on a word of rank ", word.rank,
         "; a rank can wait only on its own");
  }
  return address;
}

void detail::wait_for_word(const WantedWord& wanted, FunctionRef<bool()> done) {
  const telemetry::WatchedWord watched{segment_number(wanted.segment),
                                       static_cast<std::uint8_t>(wanted.compare), wanted.is_signed};
  enter("wait_until")
      .engine.wait({telemetry::WaitCause::kWord, watched.pack(), wanted.index, wanted.value}, done);
}

void detail::wait_for_condition(FunctionRef<bool()> done) {
  enter("wait_until").engine.wait({telemetry::WaitCause::kCondition}, done);
}

core::Status core::barrier(std::uint64_t team) {
  return attempt([&] {
    Collectives& collectives = team_for(team, "barrier");
    current_runtime->memory.flush();
    collectives.notify(0);
    if (collectives.wait().mismatch) {
      fail(ErrorCode::kMismatch, "other ranks entered this barrier with ids that do not match");
    }
  });
}

core::Status core::barrier_notify(std::uint64_t team, const BarrierOptions& options) {
  return attempt([&] {
    Collectives& collectives = team_for(team, "barrier_notify");
    if (options.flush) current_runtime->memory.flush();
    collectives.notify(
        (options.force_mismatch ? BarrierValue{.mismatch = true} : BarrierValue{.id = options.id})
            .pack());
  });
}

core::Status core::barrier_wait(std::uint64_t team, BarrierResult& result) {
  return attempt([&] { result = team_for(team, "barrier_wait").wait(); });
}

core::Status core::barrier_try(std::uint64_t team, std::optional<BarrierResult>& result) {
  return attempt([&] { result = team_for(team, "barrier_try").try_wait(); });
}

core::Started core::start_barrier(std::uint64_t team) {
  return attempt_start([&] {
    Collectives& collectives = team_for(team, "barrier_async");
    return current_runtime->async_collectives.start_barrier(collectives);
  });
}

void Barriers::quiesce() const {
  Collectives& team = team_for(key_, "quiesce");
  current_runtime->memory.flush();
  Collectives::Call(team, Collective::kQuiesce).drain_messages();
}

void Job::control_barrier(std::string_view name, std::chrono::milliseconds timeout) const {
  Runtime& runtime = enter("control_barrier");
  check_name("a control barrier's", name);
  const auto check_whole = [&runtime] {
    if (!runtime.engine.degraded()) return;
    for (const int rank : runtime.losses.lost_ranks(runtime.losses.epoch())) {
      runtime.engine.raise_loss(*runtime.losses.of_rank(rank, runtime.losses.epoch()));
    }
  };
  check_whole();
  const std::uint64_t call = runtime.agent.ask_barrier(std::string(name), timeout);
  std::optional<bootstrap::ControlBarrierDone> answer;
  runtime.engine.wait({telemetry::WaitCause::kControl}, [&] {
    answer = runtime.agent.take_barrier_answer(call);
    if (!answer) check_whole();
    return answer.has_value();
  });
  if (!answer->passed) fail(answer->code, answer->message);
}

}  // namespace farside
