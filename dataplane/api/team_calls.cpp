// The library's side of team.hpp and attributes.hpp: how teams and segments come and go, with their
// attributes.

#include "api/entry.hpp"
#include "team/split.hpp"

namespace farside {
namespace {

Object object_of(std::uint64_t segment) { return Segment<std::byte>(segment); }

void rethrow_if_any(const std::exception_ptr& error) {
  if (error) std::rethrow_exception(error);
}

/// Throws, before anything is deleted, unless all members free the same segment, or with 0 the
/// team.
void agree_to_free(Collectives& team, std::uint64_t segment) {
  const std::uint64_t number = segment_number(segment);
  if (!Collectives::Call(team, Collective::kFree).sync(static_cast<std::uint32_t>(number))) {
    fail(ErrorCode::kMismatch, "free of ", segment == 0 ? "a team" : concat("segment ", number),
         " here, and of another segment or team on another rank");
  }
  team.uncount();
}

/// These two return the first error of a delete callback.
std::exception_ptr release_segment(Runtime& runtime, std::uint64_t key) {
  Collectives& team = *SegmentTable::find(key, "free").team;
  const bool alone = runtime.recovery.is_abandoned(team.key());
  if (!alone) agree_to_free(team, key);
  std::exception_ptr error = runtime.attributes.delete_all(object_of(key));
  runtime.memory.flush();
  for (const std::uint64_t handle : runtime.exposures.handles_of(key)) runtime.withdraw(handle);
  runtime.allocator.free(key, alone);
  runtime.mutexes.forget(key);
  return error;
}

std::exception_ptr release_team(Runtime& runtime, const Team& team) {
  // Looked up anew each time, since a callback may free anything.
  const auto state = [&]() -> TeamState& { return runtime.teams.find(team.key(), "free"); };
  const bool alone = runtime.recovery.is_abandoned(team.key());
  if (!alone) agree_to_free(*state().collectives, 0);
  std::exception_ptr error = runtime.attributes.delete_all(team);
  for (const std::uint64_t segment : runtime.segments.keys_of(*state().collectives)) {
    if (!SegmentTable::is_live(segment)) continue;
    const std::exception_ptr later = release_segment(runtime, segment);
    if (!error) error = later;
  }
  runtime.async_collectives.finish_barriers(*state().collectives);
  runtime.teams.free(state(), alone);
  return error;
}

/// Copies the attributes. If that fails on any member of `team`, all call `undo` and throw.
template <class Undo>
void copy_attributes(Runtime& runtime, Collectives& team, Object original, Object duplicate,
                     const Undo& undo) {
  const std::exception_ptr error = runtime.attributes.copy_all(original, duplicate);
  // The greatest complement is that of the lowest rank.
  const std::uint64_t failed =
      Collectives::Call(team, Collective::kDuplicate)
          .all_reduce(
              {.maxima = {error ? ~static_cast<std::uint64_t>(runtime.placement.rank()) : 0}})
          .maxima[0];
  if (failed == 0) return;
  undo();
  rethrow_if_any(error);
  fail(ErrorCode::kCallbackFailed,
       "duplicate failed because an attribute's copy callback did on rank ", ~failed,
       "; that rank's error says why");
}

/// The runtime, once `object` is known to be live.
Runtime& checked(Runtime& runtime, Object object, const char* action) {
  object.is_team() ? static_cast<void>(runtime.teams.find(object.key(), action))
                   : SegmentTable::check_live(object.key(), action);
  return runtime;
}

}  // namespace

int Team::job_rank(int rank) const {
  const Membership& members = runtime_for("job_rank").teams.find(key_, "job_rank").members;
  members.placement().check_rank(rank, "job_rank");
  return members.job_rank(rank);
}

std::optional<int> Team::rank_of(int job_rank) const {
  Runtime& runtime = runtime_for("rank_of");
  runtime.placement.check_rank(job_rank, "rank_of");
  const int rank = runtime.teams.find(key_, "rank_of").members.rank_of(job_rank);
  return rank < 0 ? std::nullopt : std::optional(rank);
}

Team Job::host_team() const {
  return handle_of(*runtime_for("host_team").teams.host().collectives);
}

Team Job::create_team(const std::vector<int>& ranks) const {
  return handle_of(*enter("create_team").teams.create_from_list(ranks).collectives);
}

std::optional<Team> Team::split(std::optional<std::int64_t> colour, std::int64_t key) const {
  Runtime& runtime = enter("split");
  TeamState& parent = runtime.teams.find(key_, "split");
  Sequence ranks = members_of_colour(*parent.collectives, runtime.teams.matcher(), colour, key);
  runtime.recovery.confirm(parent, Collective::kSplit);
  if (!colour) return std::nullopt;
  return handle_of(
      *runtime.teams.create_child(*parent.collectives, colour, std::move(ranks)).collectives);
}

Team Team::duplicate() const {
  Runtime& runtime = enter("duplicate");
  TeamState& parent = runtime.teams.find(key_, "duplicate");
  if (!Collectives::Call(*parent.collectives, Collective::kDuplicate).sync(0)) {
    fail(ErrorCode::kMismatch, "duplicate of a team here, and of a segment on another rank");
  }
  runtime.recovery.confirm(parent, Collective::kDuplicate);
  Collectives& made =
      *runtime.teams.create_child(*parent.collectives, std::nullopt, parent.members.job_ranks())
           .collectives;
  const Team copy = handle_of(made);
  copy_attributes(runtime, made, *this, copy, [&] { release_team(runtime, copy); });
  return copy;
}

void Team::free(const Team& team) const {
  Runtime& runtime = enter("free");
  const TeamState& state = runtime.teams.find(team.key(), "free");
  if (&state == &runtime.teams.world() || &state == &runtime.teams.host()) {
    fail(ErrorCode::kMisuse, "free of the world or the host's team, which last as long as the job");
  }
  rethrow_if_any(release_team(runtime, team));
}

std::uint64_t Team::segment_limit() const {
  Runtime& runtime = enter("segment_limit");
  return runtime.allocator.limit(*runtime.teams.find(key_, "segment_limit").collectives);
}

std::uint64_t detail::duplicate_segment(std::uint64_t key) {
  Runtime& runtime = enter("duplicate");
  const SegmentRecord& original = SegmentTable::find(key, "duplicate");
  Collectives& team = *original.team;
  runtime.memory.flush();
  const std::uint64_t copy = [&] {
    Collectives::Call call(team, Collective::kDuplicate);
    return runtime.allocator.allocate(
        call, original.own.size(),
        {static_cast<std::uint32_t>(segment_number(key)),
         concat("duplicate of segment ", segment_number(key), " here, and of something else")});
  }();
  copy_bytes(SegmentTable::find(copy, "duplicate").own.data(), original.own);
  copy_attributes(runtime, team, object_of(key), object_of(copy),
                  [&] { release_segment(runtime, copy); });
  return copy;
}

void detail::free_segment(std::uint64_t key) {
  rethrow_if_any(release_segment(enter("free"), key));
}

Team Object::team() const {
  Runtime& runtime = runtime_for("Object::team");
  return handle_of(is_team_ ? *runtime.teams.find(key_, "Object::team").collectives
                            : *SegmentTable::find(key_, "Object::team").team);
}

std::uint64_t detail::create_attribute_key(ErasedCallbacks callbacks) {
  return runtime_for("create_key").attributes.create_key(std::move(callbacks));
}

void detail::free_attribute_key(std::uint64_t key) {
  runtime_for("an attribute key's free").attributes.free_key(key);
}

void detail::set_attribute(std::uint64_t key, Object object, AttributeValue value) {
  constexpr const char* kAction = "an attribute's set";
  checked(enter(kAction), object, kAction).attributes.set(key, object, std::move(value));
}

void* detail::find_attribute(std::uint64_t key, Object object) {
  constexpr const char* kAction = "an attribute's find";
  return checked(runtime_for(kAction), object, kAction).attributes.find(key, object);
}

bool detail::erase_attribute(std::uint64_t key, Object object) {
  constexpr const char* kAction = "an attribute's erase";
  return checked(enter(kAction), object, kAction).attributes.erase(key, object);
}

}  // namespace farside
