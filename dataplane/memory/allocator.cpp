#include "memory/allocator.hpp"

#include <algorithm>
#include <exception>

namespace farside {
namespace {

/// The segments in the slots below this get guard pages. With all guarded, vm.max_map_count would
/// allow a fifth as many.
constexpr std::uint64_t kGuardedSlots = 1024;

const Placement& placement_of(const Collectives& team) { return team.members().placement(); }

bool leads(const Collectives& team) { return placement_of(team).local_index() == 0; }

SegmentLayout layout_on_node(const SegmentRecord& record) {
  std::vector<std::uint64_t> sizes;
  for (const int rank : placement_of(*record.team).neighbours())
    sizes.push_back(record.sizes[rank]);
  return SegmentLayout(sizes);
}

/// A slot that is set aside until a segment has taken it.
class SlotClaim {
 public:
  explicit SlotClaim(SegmentTable& segments) : segments_(segments), slot_(segments.claim_slot(0)) {}
  SlotClaim(const SlotClaim&) = delete;
  SlotClaim& operator=(const SlotClaim&) = delete;
  ~SlotClaim() { segments_.unclaim_slot(slot_); }

  [[nodiscard]] std::uint64_t slot() const noexcept { return slot_; }
  void move_up_to(std::uint64_t least) {
    if (slot_ < least) segments_.unclaim_slot(std::exchange(slot_, segments_.claim_slot(least)));
  }
  void keep() noexcept { slot_ = detail::kSegmentSlots; }

 private:
  SegmentTable& segments_;
  std::uint64_t slot_;
};

/// Moves every member's claim to one slot. Other teams' segments make their tables differ. The
/// second word of each entry is a claim.
void agree_on_slot(Collectives::Call& call, SlotClaim& claim) {
  for (;;) {
    std::uint64_t lowest = claim.slot();
    std::uint64_t highest = claim.slot();
    for (int rank = 0; rank < call.team().members().size(); ++rank) {
      lowest = std::min(lowest, call.entry_of(rank)[1]);
      highest = std::max(highest, call.entry_of(rank)[1]);
    }
    if (highest == detail::kSegmentSlots) {
      fail(ErrorCode::kExhausted, "the team's ranks have ", detail::kSegmentSlots,
           " live segments, which is the limit; free some, or allocate fewer and larger ones");
    }
    if (lowest == highest) return;
    claim.move_up_to(highest);
    call.gather({0, claim.slot()});
  }
}

}  // namespace

std::uint64_t Allocator::allocate(Collectives::Call& call, std::uint64_t bytes,
                                  const Agreement& agreement) {
  Collectives& team = call.team();
  const Placement& placement = placement_of(team);
  SlotClaim claim(parts_.segments);
  if (!call.gather({bytes, claim.slot(), parts_.segments.next_number()}, agreement.id)) {
    fail(ErrorCode::kMismatch, agreement.otherwise, " on another rank");
  }
  auto made = std::make_unique<SegmentRecord>();
  made->team = &team;
  made->addresses.resize(placement.size());
  std::uint64_t number = 0;
  for (int rank = 0; rank < placement.size(); ++rank) {
    made->sizes.push_back(call.entry_of(rank)[0]);
    number = std::max(number, call.entry_of(rank)[2]);
  }
  agree_on_slot(call, claim);
  const std::uint64_t key = made->key =
      number * detail::kSegmentSlots + claim.slot() +
      (team.members().renumbering().empty() ? 0 : detail::kRenumbered);

  const SegmentLayout layout = layout_on_node(*made);
  made->arena_offset = reserve(call, layout);

  // In the table before the last meeting, after which a faster rank may already put to it.
  SegmentRecord* record = nullptr;
  std::exception_ptr failure;
  try {
    map(*made, layout);
    record = &parts_.segments.add(std::move(made));
    claim.keep();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  call.gather({record == nullptr,
               record == nullptr ? 0 : reinterpret_cast<std::uintptr_t>(record->own.data())});
  for (int rank = 0; rank < placement.size(); ++rank) {
    if (call.entry_of(rank)[0] == 0) continue;
    if (leads(team)) parts_.arena.unreserve(layout.part_bytes);
    if (failure) std::rethrow_exception(failure);
    parts_.segments.remove(key);
    fail(ErrorCode::kExhausted, "allocate failed because rank ", team.members().job_rank(rank),
         " could not map its host's part of the segment; that rank's error says why");
  }
  for (int rank = 0; rank < placement.size(); ++rank) {
    record->addresses[rank] = call.entry_of(rank)[1];
  }
  return key;
}

std::uint64_t Allocator::reserve(Collectives::Call& call, const SegmentLayout& layout) const {
  const Placement& placement = placement_of(call.team());
  constexpr std::uint64_t kRefused = UINT64_MAX;
  std::optional<std::uint64_t> offset;
  MemoryRoom room;
  if (leads(call.team()) && parts_.arena.reserve(layout.part_bytes, room)) {
    offset = parts_.arena.take(layout.range_bytes);
  }
  call.gather({offset.value_or(kRefused), layout.part_bytes, room.bytes, room.cgroup_limit});

  for (int node = 0; node < placement.node_count(); ++node) {
    const int leader = placement.leader_of(node);
    const auto [granted, wanted, left, cgroup_limit] = call.entry_of(leader);
    if (granted != kRefused) continue;
    if (offset) parts_.arena.unreserve(layout.part_bytes);
    fail(ErrorCode::kExhausted, "allocate wants ",
         wanted >= SegmentLayout::kImpossibleBytes ? "at least " : "", format_bytes(wanted),
         " on rank ", call.team().members().job_rank(leader), "'s host, where ",
         cgroup_limit == 0 ? "the host's available memory"
                           : "the cgroup's limit of " + format_bytes(cgroup_limit),
         " leaves ", format_bytes(left));
  }
  return call.entry_of(placement.neighbours().front())[0];
}

void Allocator::map(SegmentRecord& record, const SegmentLayout& layout) const {
  record.mapping.map(parts_.arena, record.arena_offset, layout);
  const Membership& members = record.team->members();
  const std::span<const int> neighbours = members.placement().neighbours();
  const auto [lowest, highest] = std::minmax_element(
      neighbours.begin(), neighbours.end(),
      [&](int left, int right) { return members.job_rank(left) < members.job_rank(right); });
  record.first_window_rank = members.job_rank(*lowest);
  record.windows.resize(members.job_rank(*highest) - record.first_window_rank + 1);
  std::byte* const start = record.mapping.data();
  for (std::size_t at = 0; at < neighbours.size(); ++at) {
    const SegmentLayout::Part& part = layout.parts[at];
    if (part.bytes == 0) continue;
    const int job_rank = members.job_rank(neighbours[at]);
    record.windows[job_rank - record.first_window_rank] = {
        start + part.offset, part.bytes, &parts_.engine.doorbell_of(job_rank).word(),
        reinterpret_cast<std::atomic<detail::AtomicRange>*>(start + part.table_offset)};
    if (neighbours[at] != members.rank()) continue;
    record.own = {start + part.offset, part.bytes};
    if (record.key % detail::kSegmentSlots < kGuardedSlots) record.mapping.guard(part);
  }
  prefer_own_numa_node(record.own.data(), record.own.size());
  if (parts_.native && !record.own.empty()) {
    const Network::Lock held = parts_.engine.network()->lock();
    record.registration = parts_.engine.network()->wire().register_memory(record.own);
  }
}

void Allocator::free(std::uint64_t key) {
  const SegmentRecord& record = SegmentTable::find(key, "free");
  Collectives::Call call(*record.team, Collective::kFree);
  // A long message's handler, or any other, may still be about to use the segment.
  call.drain_messages();

  const SegmentLayout layout = layout_on_node(record);
  const std::size_t own = placement_of(*record.team).local_index();
  if (own == 0) parts_.arena.unreserve(layout.part_bytes);
  // Each member gives back the range up to the next one's part, and the last the tables too.
  const std::uint64_t begin = own == 0 ? 0 : layout.parts[own].offset;
  const std::uint64_t end =
      own + 1 < layout.parts.size() ? layout.parts[own + 1].offset : layout.range_bytes;
  const std::uint64_t range = record.arena_offset;
  parts_.segments.remove(key);
  if (layout.range_bytes != 0) parts_.arena.discard(range + begin, end - begin);
}

std::uint64_t Allocator::local_limit() const {
  const std::uint64_t room = parts_.arena.room().bytes;
  // Page tables, and whatever else the host does until the allocation, need some of it.
  const std::uint64_t share = (room - room / 16) / parts_.ranks_on_host;
  return share - share % page_size();
}

std::uint64_t Allocator::limit(Collectives& team) const {
  const Placement& placement = placement_of(team);
  Collectives::Call call(team, Collective::kSegmentLimit);
  // First, so that every rank of this host has let go of what it freed before.
  call.meet();
  call.gather({leads(team) ? local_limit() : 0});
  std::uint64_t least = UINT64_MAX;
  for (int node = 0; node < placement.node_count(); ++node) {
    least = std::min(least, call.entry_of(placement.leader_of(node))[0]);
  }
  return least;
}

}  // namespace farside
