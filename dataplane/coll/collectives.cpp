#include "coll/collectives.hpp"

#include <algorithm>
#include <farside/detail/team_handle.hpp>

namespace farside {
namespace {

/// Data that goes with the first round is work for each pair of ranks, so it is for little data and
/// for teams of modest size.
std::size_t max_inline_bytes(const Placement& team, bool in_scratch) {
  if (!in_scratch) return team.is_tabled() ? sizeof(DisseminationBarrier::Entry) : 0;
  return std::max<std::size_t>(sizeof(ShmScratch::Buffer::head), 4096 / team.size());
}

/// Tells the steps of a team's non-blocking barriers from its others. No key of a world or a host
/// has the bit, and the rest are hashes.
constexpr std::uint64_t kAsyncRounds = std::uint64_t{1} << 62;

/// The two maxima of `messages_outstanding`: what a rank has done since its last look, and what its
/// handlers may do.
constexpr std::uint64_t kIdle = 0;
constexpr std::uint64_t kCountsMoved = 1;
constexpr std::uint64_t kHasDeferred = 2;
constexpr std::uint64_t kOnlyReply = 0;
constexpr std::uint64_t kAccessMemory = 1;
constexpr std::uint64_t kRunOnAnyThread = 2;

}  // namespace

Collectives::Collectives(AmSender& am_sender, StepRouter& router, const Membership& members,
                         std::uint64_t key, std::string name, std::byte* shared)
    : am_sender_(am_sender),
      engine_(am_sender.engine()),
      members_(members),
      key_(key),
      name_(std::move(name)),
      route_(members.placement().node_count() == 1 ? telemetry::Route::kSharedMemory
                                                   : engine_.network()->usual_route()),
      barriers_passed_(
          engine_.status().traffic_of(route_, telemetry::Operation::kBarrier).operations),
      scratch_(shared, static_cast<int>(members.placement().neighbours().size()),
               members.placement().local_index()),
      barrier_(engine_, router, members, key,
               shared + ShmScratch::shared_bytes(members.placement().neighbours().size())),
      async_barrier_(engine_, router, members, key ^ kAsyncRounds,
                     shared +
                         shared_bytes(members.size(), members.placement().neighbours().size()) -
                         barrier_bytes(members.size(), members.placement().neighbours().size())),
      opens_in_scratch_(members.placement().node_count() == 1 && members.size() > 1),
      small_bytes_(max_inline_bytes(members.placement(), opens_in_scratch_)) {}

Wait Collectives::Call::waiting(bool handles_requests) const noexcept {
  const bool quiesces =
      signature_.call == Collective::kQuiesce || signature_.call == Collective::kFinish;
  return {.cause = quiesces ? telemetry::WaitCause::kQuiesce : telemetry::WaitCause::kCollective,
          .subject = owner_.number_,
          .detail = owner_.key_,
          .handles_requests = handles_requests};
}

bool Collectives::Call::sync(std::optional<std::uint32_t> id) {
  return take_round({.call = signature_.call, .id = id});
}

bool Collectives::Call::gather(const DisseminationBarrier::Entry& entry,
                               std::optional<std::uint32_t> id) {
  owner_.barrier_.set_entry(entry);
  return take_round({.call = signature_.call, .id = id, .gathers = true});
}

Totals Collectives::Call::all_reduce(const Totals& own) {
  owner_.barrier_.set_entry(std::bit_cast<DisseminationBarrier::Entry>(own));
  take_round({.call = signature_.call, .reduces = true});
  return owner_.barrier_.totals();
}

std::optional<Totals> Collectives::Call::all_reduce(const Totals& own, std::uint32_t id) {
  owner_.barrier_.set_entry(std::bit_cast<DisseminationBarrier::Entry>(own));
  if (!take_round({.call = signature_.call, .id = id, .reduces = true})) return std::nullopt;
  return owner_.barrier_.totals();
}

Collectives::Call::Offer Collectives::Call::first_offer(
    const std::optional<DisseminationBarrier::Entry>& own) {
  return owner_.first_offer(own, [this](const Totals& totals) { return all_reduce(totals); });
}

Collectives::Call::Offer Collectives::first_offer(
    const std::optional<DisseminationBarrier::Entry>& own,
    detail::FunctionRef<Totals(const Totals&)> all_reduce) const {
  // The greatest complement is that of the lowest rank, and zeros change neither sum nor maximum.
  const auto rank = static_cast<std::uint64_t>(members_.rank());
  const std::uint64_t first = ~all_reduce({.maxima = {own ? ~rank : 0}}).maxima[0];
  const Totals entry = all_reduce(own && first == rank ? std::bit_cast<Totals>(*own) : Totals());
  return {static_cast<int>(first), std::bit_cast<DisseminationBarrier::Entry>(entry)};
}

bool Collectives::Call::take_round(const BarrierValue& value) {
  const BarrierValue merged = owner_.run_round(value, waiting(!std::exchange(all_inside_, true)));
  if (merged.call != merged.other_call) owner_.fail_mismatch(signature_);
  // Some may have called `open_on_node`, and others not.
  if (merged.mismatch) scratch().restart(owner_.barrier_.number());
  return !merged.mismatch;
}

void Collectives::Call::open(Bytes own, bool anyone_contributes) {
  const std::uint32_t id = signature_.id();
  if (owner_.opens_in_scratch_ && open_on_node(own, id)) [[likely]]
    return;
  DisseminationBarrier::Entry entry{};
  if (!owner_.opens_in_scratch_) copy_bytes(reinterpret_cast<std::byte*>(entry.data()), own);
  if (!(anyone_contributes ? gather(entry, id) : sync(id))) owner_.fail_mismatch(signature_);
}

bool Collectives::Call::open_on_node(Bytes own, std::uint32_t id) {
  const std::uint64_t value = BarrierValue{.call = signature_.call, .id = id}.pack();
  ShmScratch& buffers = scratch();
  copy_bytes(buffers.next().small(), own);
  buffers.publish(value);
  bool complete = false;
  owner_.engine_.wait(waiting(), [&] {
    // A member in a round has either seen everyone's step, or is in another kind of call.
    const bool elsewhere = owner_.barrier_.has_arrivals();
    return (complete = buffers.all_published()) || elsewhere;
  });
  // Those that sleep see for themselves what this rank has seen.
  owner_.barrier_.ring_neighbours();
  for (int member = 0; complete && member < buffers.members(); ++member) {
    complete = buffers.of(member).value == value;
  }
  all_inside_ |= complete && owner_.opens_in_scratch_;
  return complete;
}

void Collectives::Call::step() {
  scratch().publish(0);
  owner_.engine_.wait(waiting(), [this] { return scratch().all_published(); });
  owner_.barrier_.ring_neighbours();
}

void Collectives::Call::drain_messages() {
  // After this only handlers send. A rank handles no request from its look at the counts until all
  // have looked, so the counts are those of one moment, and one look is enough. But another thread
  // may run a handler that sends; then the counts must stand still from one look to the next.
  if (!all_inside_) sync();
  const ProgressEngine::BackgroundPause no_new_requests(owner_.engine_);
  std::optional<std::uint64_t> counted;
  for (bool drained = false; !drained;) {
    const auto [balances, maxima] = all_reduce(owner_.messages_outstanding(counted));
    const auto [activity, handlers] = maxima;
    drained = balances == Totals().sums &&
              activity <= (handlers == kRunOnAnyThread ? kIdle : kCountsMoved);
    if (drained && handlers != kOnlyReply) {
      owner_.engine_.flush_for_handlers();
      sync();
    }
  }
}

const Placement& Collectives::flat_placement() {
  if (flat_) return *flat_;
  return flat_.emplace(NodeMap::flat(members_.size()), members_.rank(),
                       members_.placement().most_tabled());
}

Totals Collectives::messages_outstanding(std::optional<std::uint64_t>& counted) const {
  const ProgressEngine::Lock held = engine_.lock();
  // Bounded, since a rank outside the team may never stop sending.
  constexpr int kMaxPolls = 64;
  for (int polls = 0; polls < kMaxPolls && engine_.poll();) ++polls;
  Totals outstanding;
  std::uint64_t all = 0;
  for (const Lane lane : {Lane::kRequest, Lane::kReply}) {
    const auto add = [&](std::uint64_t sent, std::uint64_t handled) {
      outstanding.sums[index_of(lane)] += sent - handled;
      all += sent + handled;
    };
    // The totals include the messages of ranks that have been replaced.
    if (!members_.is_renumbered() && epoch_ == 0) {
      add(am_sender_.sent(lane), engine_.handled(lane));
      continue;
    }
    const auto add_rank = [&](int rank) {
      const telemetry::PeerCounts& counts = engine_.peer_counts(rank);
      add(counts.sent[index_of(lane)].get(), counts.handled[index_of(lane)].get());
    };
    const Placement& placement = members_.placement();
    if (placement.is_tabled()) {
      for (int member = 0; member < members_.size(); ++member) add_rank(members_.job_rank(member));
      continue;
    }
    for (const int member : placement.neighbours()) add_rank(members_.job_rank(member));
    const Network::Lock network = engine_.network()->lock();
    for (const Peer* peer : engine_.network()->connected()) {
      if (members_.rank_of(peer->rank) >= 0) add_rank(peer->rank);
    }
  }
  const bool moved = std::exchange(counted, all) != all;
  outstanding.maxima = {am_sender_.deferred().has_any_for(members_) ? kHasDeferred
                        : moved                                     ? kCountsMoved
                                                                    : kIdle,
                        engine_.several_threads() && engine_.dispatcher().has_typed_handlers()
                            ? kRunOnAnyThread
                        : engine_.handlers_reach_other_hosts() ? kAccessMemory
                                                               : kOnlyReply};
  return outstanding;
}

std::optional<BarrierResult> Collectives::try_wait() {
  check_notified("barrier_try");
  if (!barrier_.result()) engine_.poll();
  const std::optional<std::uint64_t> value = barrier_.result();
  if (value) return end_barrier(*value);
  engine_.check_team(key_);
  return std::nullopt;
}

BarrierValue Collectives::run_round(const BarrierValue& value, const Wait& wait) {
  engine_.order_for_sanitizer();
  barrier_.arrive(value.pack());
  std::optional<std::uint64_t> merged;
  engine_.wait(wait, [&] { return (merged = barrier_.result()).has_value(); });
  return BarrierValue::unpack(*merged);
}

void Collectives::fail_mismatch(const CallSignature& own) {
  DisseminationBarrier::Entry entry{};
  copy_bytes(reinterpret_cast<std::byte*>(entry.data()), bytes_of(own));
  const auto all_reduce = [this](const Totals& totals) {
    barrier_.set_entry(std::bit_cast<DisseminationBarrier::Entry>(totals));
    run_round({.reduces = true},
              {.cause = telemetry::WaitCause::kCollective, .subject = number_, .detail = key_});
    return barrier_.totals();
  };
  const auto first = load<CallSignature>(first_offer(entry, all_reduce).entry.data());
  const bool differs = own != first || members_.rank() + 1 == members_.size();
  const auto [other, its_entry] =
      first_offer(differs ? std::optional(entry) : std::nullopt, all_reduce);
  scratch_.restart(barrier_.number());

  const auto second = load<CallSignature>(its_entry.data());
  const bool typed = first.describe() == second.describe();
  fail(ErrorCode::kMismatch, "in collective call ", number_, " of ", std::string_view(name_),
       ", rank ", members_.job_rank(0), " called ", first.describe(typed), " where rank ",
       members_.job_rank(other), " called ", second.describe(typed),
       "; all must make the same collective calls in one order");
}

void Collectives::fail_busy(Collective call, State found) {
  fail(ErrorCode::kMisuse, name_of(call),
       found == State::kNotified
           ? " while this rank's last barrier is not over; call barrier_wait first"
           : " while another thread of this rank is in a collective call of the same team");
}

}  // namespace farside
