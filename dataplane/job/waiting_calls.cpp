// The library's side of waiting.hpp and barriers.hpp.

#include <algorithm>

#include "job/runtime.hpp"

namespace farside {
namespace {

Collectives& team_for(std::uint64_t key, const char* action) {
  return *enter(action).teams.find(key, action).collectives;
}

}  // namespace

bool Waiting::poll() const { return enter("poll").engine.poll(); }

void Waiting::set_wait_mode(WaitMode mode) const { enter("set_wait_mode").fit_waiting(mode); }

void Waiter::step() {
  Engine& engine = enter("a wait's step").engine;
  // A wait that spins looks at the wire only now and then, so a step takes in several spins.
  constexpr int kMaxRounds = 16;
  int rounds = std::clamp(pauses_.spins_left, 1, kMaxRounds);
  const host::Counter& handled = engine.status().messages_handled;
  const std::uint64_t before = handled.get();
  engine.wait({.cause = host::WaitCause::kCondition, .carried = &pauses_},
              [&] { return handled.get() != before || rounds-- == 0; });
}

void detail::end_stepped_wait(Pauses& pauses) noexcept {
  if (current_runtime == nullptr) return;
  pauses.spins_left = Backoff::kLastStep;
  current_runtime->engine.wait({.cause = host::WaitCause::kCondition, .carried = &pauses},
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
  const host::WatchedWord watched{segment_number(wanted.segment),
                                  static_cast<std::uint8_t>(wanted.compare), wanted.is_signed};
  enter("wait_until")
      .engine.wait({host::WaitCause::kWord, watched.pack(), wanted.index, wanted.value}, done);
}

void detail::wait_for_condition(FunctionRef<bool()> done) {
  enter("wait_until").engine.wait({host::WaitCause::kCondition}, done);
}

void Barriers::barrier() const {
  Collectives& team = team_for(key_, "barrier");
  current_runtime->memory.flush();
  team.notify(0);
  if (team.wait().mismatch) {
    fail(ErrorCode::kMismatch, "other ranks entered this barrier with ids that do not match");
  }
}

void Barriers::barrier_notify(const BarrierOptions& options) const {
  Collectives& team = team_for(key_, "barrier_notify");
  if (options.flush) current_runtime->memory.flush();
  team.notify((options.force_mismatch ? Note{.mismatch = true} : Note{.id = options.id}).pack());
}

BarrierResult Barriers::barrier_wait() const { return team_for(key_, "barrier_wait").wait(); }

std::optional<BarrierResult> Barriers::barrier_try() const {
  return team_for(key_, "barrier_try").try_wait();
}

void Barriers::quiesce() const {
  Collectives& team = team_for(key_, "quiesce");
  current_runtime->quiesce(team, Collective::kQuiesce);
}

void Job::control_barrier(std::string_view name, std::chrono::milliseconds timeout) const {
  Runtime& runtime = enter("control_barrier");
  check_name("a control barrier's", name);
  const std::uint64_t call = runtime.session.ask_barrier(std::string(name), timeout);
  std::optional<host::ControlBarrierDone> answer;
  runtime.engine.wait({host::WaitCause::kControl}, [&] {
    return (answer = runtime.session.take_barrier_answer(call)).has_value();
  });
  if (!answer->passed) fail(answer->code, answer->message);
}

}  // namespace farside
