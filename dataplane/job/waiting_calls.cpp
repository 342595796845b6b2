// The library's side of waiting.hpp and barriers.hpp.

#include "job/runtime.hpp"

namespace farside {

bool Waiting::poll() const { return enter("poll").engine.poll(); }

std::byte* detail::own_word(Place word, std::uint64_t width) {
  Runtime& runtime = enter("wait_until");
  std::byte* address = runtime.segments.locate_word(word, width, "wait_until");
  if (word.rank != runtime.placement.rank()) {
    fail(ErrorCode::kInvalidArgument, "wait_until on a word of rank ", word.rank,
         "; a rank can wait only on its own");
  }
  return address;
}

void detail::wait_for_word(FunctionRef<bool()> done) {
  enter("wait_until").engine.wait({host::WaitCause::kWord}, done);
}

void detail::wait_for_condition(FunctionRef<bool()> done) {
  enter("wait_until").engine.wait({host::WaitCause::kCondition}, done);
}

void Barriers::barrier() const {
  Runtime& runtime = enter("barrier");
  runtime.memory.flush();
  runtime.collectives.notify(0);
  if (runtime.collectives.wait().mismatch) {
    fail(ErrorCode::kMismatch, "other ranks entered this barrier with ids that do not match");
  }
}

void Barriers::barrier_notify(const BarrierOptions& options) const {
  Runtime& runtime = enter("barrier_notify");
  if (options.flush) runtime.memory.flush();
  runtime.collectives.notify(
      (options.force_mismatch ? Note{.mismatch = true} : Note{.id = options.id}).pack());
}

BarrierResult Barriers::barrier_wait() const { return enter("barrier_wait").collectives.wait(); }

std::optional<BarrierResult> Barriers::barrier_try() const {
  return enter("barrier_try").collectives.try_wait();
}

void Barriers::quiesce() const {
  Runtime& runtime = enter("quiesce");
  runtime.memory.flush();
  Collectives::Call(runtime.collectives, Collective::kQuiesce).drain_messages();
}

void Barriers::control_barrier(std::string_view name, std::chrono::milliseconds timeout) const {
  Runtime& runtime = enter("control_barrier");
  if (name.size() > host::kMaxNameBytes) {
    fail(ErrorCode::kTooLarge, "a control barrier's name has ", name.size(),
         " bytes; the limit is ", host::kMaxNameBytes);
  }
  const std::uint64_t call = runtime.session.ask_barrier(std::string(name), timeout);
  std::optional<host::ControlBarrierDone> answer;
  runtime.engine.wait({host::WaitCause::kControl}, [&] {
    return (answer = runtime.session.take_barrier_answer(call)).has_value();
  });
  if (!answer->passed) fail(answer->code, answer->message);
}

}  // namespace farside
