#include "sync/collectives.hpp"

namespace farside {
namespace {

const char* name_of(Collective call) {
  return kCollectiveNames.at(static_cast<std::size_t>(call)).data();
}

}  // namespace

Collectives::Call::Call(Collectives& owner, Collective kind) : owner_(owner), kind_(kind) {
  owner.begin(name_of(kind), State::kInCall);
}

bool Collectives::Call::meet(std::optional<std::uint32_t> id) {
  return hold({.call = kind_, .id = id});
}

bool Collectives::Call::gather(const Rounds::Entry& entry, std::optional<std::uint32_t> id) {
  owner_.rounds_.set_entry(entry);
  return hold({.call = kind_, .id = id, .gathers = true});
}

bool Collectives::Call::hold(const Note& note) {
  Rounds& rounds = owner_.rounds_;
  rounds.arrive(note.pack());
  const bool quiesces = kind_ == Collective::kQuiesce || kind_ == Collective::kFinish;
  std::optional<std::uint64_t> merged;
  owner_.engine_.wait({.cause = quiesces ? host::WaitCause::kQuiesce : host::WaitCause::kCollective,
                       .subject = rounds.number(),
                       .handles_requests = !all_inside_},
                      [&] { return (merged = rounds.result()).has_value(); });
  all_inside_ = true;
  return !checked(*merged).mismatch;
}

void Collectives::Call::drain_messages() {
  Engine& engine = owner_.engine_;
  // After this the number of requests is final. So once all have been handled, so is the number of
  // replies, and one look at the counts is enough.
  if (!all_inside_) meet();
  for (;;) {
    Rounds::Entry outstanding{};
    {
      const Engine::Lock held = engine.lock();
      while (engine.poll()) {
      }
      for (const Lane lane : {Lane::kRequest, Lane::kReply}) {
        outstanding[index_of(lane)] = owner_.messenger_.sent(lane) - engine.handled(lane);
      }
    }
    gather(outstanding);
    Rounds::Entry total{};
    for (int rank = 0; rank < engine.placement().size(); ++rank) {
      for (std::size_t lane = 0; lane < kLanes; ++lane) total[lane] += entry_of(rank)[lane];
    }
    if (total == Rounds::Entry{}) return;
  }
}

std::optional<BarrierResult> Collectives::try_wait() {
  check_notified("barrier_try");
  if (!rounds_.result()) engine_.poll();
  const std::optional<std::uint64_t> note = rounds_.result();
  if (!note) return std::nullopt;
  return end_barrier(*note);
}

Note Collectives::checked(std::uint64_t bits) {
  const Note note = Note::unpack(bits);
  if (note.call != note.other_call) {
    fail(ErrorCode::kMismatch, "some ranks called ", name_of(note.call), " where others called ",
         name_of(note.other_call), "; all ranks must make the same collective calls in one order");
  }
  return note;
}

void Collectives::fail_busy(const char* action, State found) {
  fail(ErrorCode::kMisuse, action,
       found == State::kNotified
           ? " while this rank's last barrier is not over; call barrier_wait first"
           : " while another thread of this rank is in a collective call");
}

}  // namespace farside
