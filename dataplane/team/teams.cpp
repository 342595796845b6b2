#include "team/teams.hpp"

#include <algorithm>

namespace farside {
namespace {

/// For collective data that no call of this rank accounts for. Correct members send only the first
/// messages of non-blocking collectives that early.
constexpr std::uint64_t kMaxUnexpectedBytes = 64 << 20;

/// Begins a team's shared memory, and counts the members on the node that are done with it.
struct alignas(128) FreeCount {
  std::atomic<std::size_t> count;
};

/// A name tells of all the teams that its own came from, so it could grow without end.
std::string shortened(const std::string& name) {
  constexpr std::size_t kMaxBytes = sizeof(telemetry::TeamRecord::name) - 1;
  return name.size() <= kMaxBytes ? name : name.substr(0, kMaxBytes - 3) + "...";
}

/// The top bit keeps it apart from the world's and the hosts' keys.
std::uint64_t key_from(const std::array<std::uint64_t, 3>& origin) {
  return hash_of(bytes_of(origin)) | std::uint64_t{1} << 63;
}

[[noreturn]] void fail_order() {
  fail(ErrorCode::kMismatch, "create_team lists its ranks in another order on another rank");
}

}  // namespace

Teams::Teams(Parts parts)
    : am_sender_(parts.am_sender),
      engine_(am_sender_.engine()),
      arena_(parts.arena),
      agreements_(parts.agreements),
      router_(engine_.network()),
      matcher_(am_sender_, kTeamHandlers, kMaxUnexpectedBytes),
      world_(engine_.placement()),
      host_(engine_.placement(), std::move(parts.host_ranks)) {
  world_.collectives.emplace(am_sender_, router_, world_.members, detail::kWorldTeam, "the job",
                             parts.world_memory);
  host_.collectives.emplace(am_sender_, router_, host_.members, detail::kWorldTeam + 1 + parts.host,
                            concat("the team of host ", parts.host), parts.host_memory);
  host_.epoch = Losses::kOwnHost;
  publish(host_);
}

TeamState& Teams::find_other(std::uint64_t key, const char* action) {
  if (key == host_.collectives->key()) return host_;
  const std::lock_guard held(mutex_);
  const auto found = others_.find(key);
  if (found != others_.end()) return *found->second;
  fail(ErrorCode::kStaleHandle, action,
       key == 0 ? " uses a Team that was never created" : " uses a team that has been freed");
}

TeamState& Teams::create_from_list(const std::vector<int>& job_ranks) {
  const Placement& job = engine_.placement();
  std::vector<int> sorted = job_ranks;
  std::sort(sorted.begin(), sorted.end());
  for (const int rank : sorted) job.check_rank(rank, "create_team");
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
    fail(ErrorCode::kInvalidArgument, "create_team lists rank ", *twice, " twice");
  }
  if (!std::binary_search(sorted.begin(), sorted.end(), job.rank())) {
    fail(ErrorCode::kInvalidArgument, "create_team does not list this rank; only members call it");
  }
  const std::uint64_t list = hash_of(std::as_bytes(std::span(sorted)));
  std::unique_lock held(mutex_);
  const std::uint64_t earlier = lists_[list]++;
  held.unlock();

  const std::string name =
      concat("the team from create_team", earlier == 0 ? "" : concat(" number ", earlier + 1),
             " of ranks ", format_ranges(sorted));
  if (agreements_ != nullptr) {
    const std::uint64_t epoch = engine_.losses().epoch();
    const std::uint64_t key = key_from({epoch, list, earlier});
    const bootstrap::Decided decided = agreements_->among_whole(
        Membership(job, Sequence(job_ranks)), epoch, Collective::kSplit,
        {.topic = key, .terms = concat(hash_of(std::as_bytes(std::span(job_ranks))))});
    if (decided.mismatch) fail_order();
    return create(key, name, Sequence(job_ranks));
  }
  // Members that disagree on the order could not synchronise in it, so they first do in ascending
  // order.
  TeamState& ascending = create(key_from({0, list, earlier}), name, Sequence(sorted));
  const bool agreed = Collectives::Call(*ascending.collectives, Collective::kSplit)
                          .sync(hash_of(std::as_bytes(std::span(job_ranks))));
  ascending.collectives->uncount();
  if (agreed && job_ranks == sorted) return ascending;
  free(ascending);
  if (!agreed) fail_order();
  return create(key_from({0, ~list, earlier}), name, Sequence(job_ranks));
}

TeamState& Teams::create_child(const Collectives& parent, std::optional<std::int64_t> colour,
                               Sequence job_ranks) {
  return create(
      key_from({parent.key(), parent.number(), static_cast<std::uint64_t>(colour.value_or(0))}),
      concat("the team ",
             colour ? concat("of colour ", *colour, " from split ") : "from duplicate ",
             parent.number(), " of ", parent.name()),
      std::move(job_ranks));
}

TeamState& Teams::create_decided(const bootstrap::Decided& decided, const char* origin,
                                 Sequence job_ranks) {
  return create(key_from({~std::uint64_t{0}, decided.topic, decided.epoch}),
                concat("the team from ", origin, " in epoch ", decided.epoch),
                std::move(job_ranks));
}

TeamState& Teams::create(std::uint64_t key, const std::string& name, Sequence job_ranks) {
  auto team = std::make_unique<TeamState>(engine_.placement(), std::move(job_ranks));
  const Membership& members = team->members;
  const std::span<const int> neighbours = members.placement().neighbours();
  const std::uint64_t bytes =
      round_up(sizeof(FreeCount) + Collectives::shared_bytes(members.size(), neighbours.size()),
               page_size());
  if (members.rank() == neighbours.front()) {
    team->arena_offset = arena_.take(bytes);
    for (const int rank : neighbours.subspan(1)) {
      matcher_.send(members.job_rank(rank), key, {&team->arena_offset, 1}, {});
    }
  } else {
    const int leader = members.job_rank(neighbours.front());
    const Wait wait{telemetry::WaitCause::kReply, static_cast<std::uint64_t>(leader)};
    team->arena_offset = matcher_.receive({key, leader}, wait)->words().front();
  }
  team->memory = arena_.map(team->arena_offset, bytes);
  team->collectives.emplace(am_sender_, router_, members, key, shortened(name),
                            team->memory.data() + sizeof(FreeCount));
  team->epoch = team->collectives->epoch();
  const std::lock_guard held(mutex_);
  publish(*team);
  return *(others_[key] = std::move(team));
}

std::vector<std::uint64_t> Teams::keys() {
  std::vector<std::uint64_t> all{detail::kWorldTeam, host_.collectives->key()};
  const std::lock_guard held(mutex_);
  for (const auto& [key, team] : others_) all.push_back(key);
  return all;
}

std::optional<Losses::Trouble> Teams::trouble_of(std::uint64_t key) {
  const std::lock_guard held(mutex_);
  const auto other = others_.find(key);
  TeamState* team = other != others_.end()            ? other->second.get()
                    : key == detail::kWorldTeam       ? &world_
                    : key == host_.collectives->key() ? &host_
                                                      : nullptr;
  if (team == nullptr) return std::nullopt;
  const Losses& losses = engine_.losses();
  if (losses.awaits_admission() && team->members.placement().node_count() > 1) {
    return losses.of_team(team->members, key, 0);
  }
  if (const std::uint64_t version = losses.log().version();
      std::exchange(team->trouble_version, version) != version) {
    team->trouble = losses.of_team(team->members, key, team->epoch);
  }
  return team->trouble;
}

void Teams::forget_lists() {
  const std::lock_guard held(mutex_);
  lists_.clear();
}

void Teams::free(TeamState& team, bool alone) {
  const std::uint64_t key = team.collectives->key();
  if (!alone) Collectives::Call(*team.collectives, Collective::kFree).sync();
  team.collectives.reset();
  if (++team.memory.at<FreeCount>(0)->count == team.members.placement().neighbours().size()) {
    arena_.discard(team.arena_offset, team.memory.size());
  }
  const std::lock_guard held(mutex_);
  for (telemetry::TeamRecord& record : engine_.status().teams) {
    if (record.key.get() == key) record.key.set(0);
  }
  others_.erase(key);
}

void Teams::publish(const TeamState& team) const {
  auto& table = engine_.status().teams;
  const auto record =
      std::find_if(table.begin(), table.end(),
                   [](const telemetry::TeamRecord& one) { return one.key.get() == 0; });
  if (record == table.end()) return;
  std::size_t ranges = 0;
  for (int place = 0; place < team.members.size(); ++place) {
    const std::uint64_t rank = team.members.sorted_job_ranks()[place];
    if (ranges == 0 || record->ranges[ranges - 1].last.get() + 1 != rank) {
      if (ranges == record->ranges.size()) break;
      record->ranges[ranges++].first.set(rank);
    }
    record->ranges[ranges - 1].last.set(rank);
  }
  record->name = {};
  team.collectives->name().copy(record->name.data(), record->name.size() - 1);
  record->range_count.set(ranges);
  record->size.set(team.members.size());
  record->key.set(team.collectives->key());
}

}  // namespace farside
