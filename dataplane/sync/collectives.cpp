#include "sync/collectives.hpp"

#include <algorithm>
#include <farside/detail/team_handle.hpp>

namespace farside {
namespace {

/// Showing is work for each pair of ranks, so it is for little data and for teams of modest size.
std::size_t most_shown_bytes(int size, bool on_stage) {
  constexpr int kMaxEntries = 512;
  if (!on_stage) return size <= kMaxEntries ? sizeof(Rounds::Entry) : 0;
  return std::max<std::size_t>(sizeof(Stage::Buffer::head), 4096 / size);
}

}  // namespace

Collectives::Collectives(Messenger& messenger, RoundRouter& router, const Membership& members,
                         std::uint64_t key, std::string name, std::byte* shared)
    : messenger_(messenger),
      engine_(messenger.engine()),
      members_(members),
      key_(key),
      name_(std::move(name)),
      route_(members.placement().node_count() == 1 ? host::Route::kSharedMemory
                                                   : host::Route::kUcx),
      barriers_passed_(engine_.status().traffic_of(route_, host::Operation::kBarrier).operations),
      stage_(shared, static_cast<int>(members.placement().neighbours().size()),
             members.placement().local_index()),
      rounds_(engine_, router, members, key,
              shared + Stage::shared_bytes(members.placement().neighbours().size())),
      opens_on_stage_(members.placement().node_count() == 1 && members.size() > 1),
      small_bytes_(most_shown_bytes(members.size(), opens_on_stage_)) {}

Wait Collectives::Call::waiting(bool handles_requests) const noexcept {
  const bool quiesces = stamp_.call == Collective::kQuiesce || stamp_.call == Collective::kFinish;
  return {.cause = quiesces ? host::WaitCause::kQuiesce : host::WaitCause::kCollective,
          .subject = owner_.number_,
          .detail = owner_.key_,
          .handles_requests = handles_requests};
}

bool Collectives::Call::meet(std::optional<std::uint32_t> id) {
  return hold({.call = stamp_.call, .id = id});
}

bool Collectives::Call::gather(const Rounds::Entry& entry, std::optional<std::uint32_t> id) {
  owner_.rounds_.set_entry(entry);
  return hold({.call = stamp_.call, .id = id, .gathers = true});
}

bool Collectives::Call::hold(const Note& note) {
  const Note merged = owner_.pass_round(note, waiting(!std::exchange(all_inside_, true)));
  if (merged.call != merged.other_call) owner_.fail_mismatch(stamp_);
  return !merged.mismatch;
}

void Collectives::Call::open(Bytes own, bool anyone_shows) {
  const std::uint32_t id = stamp_.id();
  if (owner_.opens_on_stage_) {
    copy_bytes(stage().next().small(), own);
    if (agree_on_stage(Note{.call = stamp_.call, .id = id}.pack())) [[likely]]
      return;
  }
  Rounds::Entry entry{};
  if (!owner_.opens_on_stage_) copy_bytes(reinterpret_cast<std::byte*>(entry.data()), own);
  if (!(anyone_shows ? gather(entry, id) : meet(id))) owner_.fail_mismatch(stamp_);
}

bool Collectives::Call::agree_on_stage(std::uint64_t note) {
  Stage& shown = stage();
  shown.publish(note);
  bool complete = false;
  owner_.engine_.wait(waiting(), [&] {
    // A member in a round has either seen everyone's step, or is in another kind of call.
    const bool elsewhere = owner_.rounds_.has_arrivals();
    return (complete = shown.all_published()) || elsewhere;
  });
  // Those that sleep see for themselves what this rank has seen.
  owner_.rounds_.ring_neighbours();
  for (int member = 0; complete && member < owner_.members_.size(); ++member) {
    complete = shown.of(member).note == note;
  }
  return all_inside_ = complete;
}

void Collectives::Call::step() {
  stage().publish(0);
  owner_.engine_.wait(waiting(), [this] { return stage().all_published(); });
  owner_.rounds_.ring_neighbours();
}

void Collectives::Call::drain_messages() {
  // After this the number of requests is final. So once all have been handled, so is the number of
  // replies, and one look at the counts is enough.
  if (!all_inside_) meet();
  for (;;) {
    gather(owner_.messages_outstanding());
    Rounds::Entry total{};
    for (int rank = 0; rank < owner_.members_.size(); ++rank) {
      for (std::size_t lane = 0; lane < kLanes; ++lane) total[lane] += entry_of(rank)[lane];
    }
    if (total == Rounds::Entry{}) return;
  }
}

Rounds::Entry Collectives::messages_outstanding() const {
  const Engine::Lock held = engine_.lock();
  // Bounded, since a rank outside the team may never stop sending.
  constexpr int kMaxPolls = 64;
  for (int polls = 0; polls < kMaxPolls && engine_.poll();) ++polls;
  Rounds::Entry outstanding{};
  for (const Lane lane : {Lane::kRequest, Lane::kReply}) {
    std::uint64_t& balance = outstanding[index_of(lane)];
    if (members_.renumbering().empty()) balance = messenger_.sent(lane) - engine_.handled(lane);
    for (const int peer : members_.renumbering()) {
      const host::PeerCounts& counts = engine_.peer_counts(peer);
      balance += counts.sent[index_of(lane)].get() - counts.handled[index_of(lane)].get();
    }
  }
  return outstanding;
}

std::optional<BarrierResult> Collectives::try_wait() {
  check_notified("barrier_try");
  if (!rounds_.result()) engine_.poll();
  const std::optional<std::uint64_t> note = rounds_.result();
  if (!note) return std::nullopt;
  return end_barrier(*note);
}

Note Collectives::pass_round(const Note& note, const Wait& wait) {
  rounds_.arrive(note.pack());
  std::optional<std::uint64_t> merged;
  engine_.wait(wait, [&] { return (merged = rounds_.result()).has_value(); });
  return Note::unpack(*merged);
}

void Collectives::fail_mismatch(const Stamp& own) {
  Rounds::Entry entry{};
  copy_bytes(reinterpret_cast<std::byte*>(entry.data()), bytes_of(own));
  rounds_.set_entry(entry);
  pass_round({.gathers = true},
             {.cause = host::WaitCause::kCollective, .subject = number_, .detail = key_});
  stage_.restart(rounds_.number());

  const auto stamp_of = [this](int rank) { return load<Stamp>(rounds_.entry_of(rank).data()); };
  int other = 1;
  while (other + 1 < members_.size() && stamp_of(other) == stamp_of(0)) ++other;
  fail(ErrorCode::kMismatch, "in collective call ", number_, " of ", std::string_view(name_),
       ", rank ", members_.job_rank(0), " called ", stamp_of(0).describe(), " where rank ",
       members_.job_rank(other), " called ", stamp_of(other).describe(),
       "; all must make the same collective calls in one order");
}

void Collectives::fail_busy(Collective call, State found) {
  fail(ErrorCode::kMisuse, name_of(call),
       found == State::kNotified
           ? " while this rank's last barrier is not over; call barrier_wait first"
           : " while another thread of this rank is in a collective call of the same team");
}

}  // namespace farside
