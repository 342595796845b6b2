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

/// What a member has to tell of an allocation.
struct Report {
  enum class State : std::uint8_t { kMapped, kNoRoom, kUnmapped };

  /// With `kNoRoom`, these are the bytes that its node wants, and what limits them.
  std::uint64_t bytes;
  std::uint64_t address;
  /// The segment's number and slot, as this member has proposed them.
  std::uint64_t number;
  std::uint32_t slot;
  State state;
  std::uint8_t has_handlers;
  std::uint16_t unused = 0;
};

/// What all members learn of each other's reports.
struct Outcome {
  bool any_failure = false;
  bool any_lacks_room = false;
  bool any_handlers = false;
  bool same_key = true;
};

/// One member's share in one allocation. Its destructor undoes all of it, unless `finish` returns.
class Allocation {
 public:
  Allocation(const Allocator::Parts& parts, Collectives::Call& call, std::uint64_t bytes)
      : parts_(parts),
        call_(call),
        placement_(placement_of(call.team())),
        own_{.bytes = bytes,
             .slot = static_cast<std::uint32_t>(parts.segments.claims().claim()),
             .has_handlers = parts.engine.has_users_handlers()} {
    // Read after the claim, it is above the number of every segment that has had this slot.
    own_.number = parts.segments.next_number();
    record_.team = &call.team();
    record_.node_sizes.assign(placement_.neighbours().size(), bytes);
    // A handler may use the segment as soon as it is listed.
    if (placement_.is_tabled()) record_.parts.resize(placement_.size());
  }
  Allocation(const Allocation&) = delete;

  ~Allocation() {
    // Other members may have the segment and use it. It goes when their team is freed.
    settled_ |= !unlisted_ && parts_.engine.trouble_of(call_.team().key());
    undo();
  }

  /// Among this node's members: lays the parts out, maps them, and puts the segment in the table
  /// under the key that this rank proposes. A faster rank may put to it right after the round.
  void prepare(std::uint32_t id) {
    const std::span<const int> neighbours = placement_.neighbours();
    const bool alone = neighbours.size() == 1;
    if (!alone && !call_.open_on_node(bytes_of(own_), id)) return;
    for (std::size_t at = 0; !alone && at < neighbours.size(); ++at) {
      const auto theirs = load<Report>(call_.scratch().of(static_cast<int>(at)).small());
      record_.node_sizes[at] = theirs.bytes;
      own_.number = std::max(own_.number, theirs.number);
    }
    for (std::size_t at = 0; placement_.is_tabled() && at < neighbours.size(); ++at) {
      record_.parts[neighbours[at]].bytes = record_.node_sizes[at];
    }
    const SegmentLayout layout(record_.node_sizes);
    if (!reserve(layout)) return;
    try {
      map(layout);
      own_.address = reinterpret_cast<std::uintptr_t>(record_.own.data());
      list();
    } catch (const Error&) {
      failure_ = std::current_exception();
      own_.state = Report::State::kUnmapped;
    }
    if (!placement_.is_tabled()) share_addresses();
  }

  /// Returns the key. With `may_retry`, it is empty if a node had no room.
  std::optional<std::uint64_t> finish(const Allocator::Agreement& agreement, bool may_retry) {
    const std::optional<Outcome> outcome =
        placement_.is_tabled() ? gather_reports(agreement.id) : sum_up_reports(agreement.id);
    if (!outcome) fail(ErrorCode::kMismatch, agreement.otherwise, " on another rank");
    if (outcome->any_failure) {
      // After the next round no member has memory promised for it any more.
      undo();
      const auto first =
          call_.first_offer(own_.state == Report::State::kMapped
                                ? std::nullopt
                                : std::optional(std::bit_cast<DisseminationBarrier::Entry>(own_)));
      if (may_retry && outcome->any_lacks_room) return std::nullopt;
      if (failure_) std::rethrow_exception(failure_);
      fail_for(first.rank, std::bit_cast<Report>(first.entry));
    }
    const bool same_key = outcome->same_key && own_.slot != detail::kSegmentSlots;
    if (!same_key) agree_on_key();
    // Between nodes the first round handles requests. No handler may run for a rank that has
    // returned, since the program here does not know the segment yet.
    if (!placement_.is_tabled()) {
      const auto [most, not_least] = call_.all_reduce({.maxima = {own_.bytes, ~own_.bytes}}).maxima;
      record_.least_bytes = ~not_least;
      record_.is_even = most == ~not_least;
    } else if (!same_key || (outcome->any_handlers && placement_.node_count() > 1)) {
      call_.sync();
    }
    if (own_.slot < kGuardedSlots) {
      record_.mapping->guard(SegmentLayout(record_.node_sizes).parts[placement_.local_index()]);
    }
    settled_ = true;
    return record_.key;
  }

 private:
  void undo() {
    if (std::exchange(settled_, true)) return;
    parts_.segments.discard(unlisted_ ? std::move(unlisted_) : parts_.segments.take(record_.key));
    parts_.segments.claims().release(own_.slot);
    parts_.arena.unreserve(reserved_bytes_);
  }

  void share_addresses() {
    record_.node_addresses.assign(record_.node_sizes.size(), own_.address);
    if (record_.node_addresses.size() == 1) return;
    copy_bytes(call_.scratch().next().small(), bytes_of(own_.address));
    call_.step();
    for (int member = 0; member < call_.scratch().members(); ++member) {
      record_.node_addresses[member] = load<std::uint64_t>(call_.scratch().of(member).small());
    }
  }

  /// These two are empty if the members' ids differ.
  std::optional<Outcome> gather_reports(std::uint32_t id) {
    if (!call_.gather(std::bit_cast<DisseminationBarrier::Entry>(own_), id)) return std::nullopt;
    Outcome all;
    for (int rank = 0; rank < placement_.size(); ++rank) {
      const auto report = std::bit_cast<Report>(call_.entry_of(rank));
      if (placement_.local_index(rank) < 0) record_.parts[rank].bytes = report.bytes;
      record_.parts[rank].address = report.address;
      all.any_failure |= report.state != Report::State::kMapped;
      all.any_lacks_room |= report.state == Report::State::kNoRoom;
      all.any_handlers |= report.has_handlers != 0;
      all.same_key &= report.number == own_.number && report.slot == own_.slot;
    }
    return all;
  }

  std::optional<Outcome> sum_up_reports(std::uint32_t id) {
    // There is one more for a member that has found no slot.
    constexpr std::uint64_t kSlots = detail::kSegmentSlots + 1;
    const std::uint64_t key = own_.number * kSlots + own_.slot;
    const std::optional<Totals> all = call_.all_reduce(
        {{own_.state != Report::State::kMapped, own_.state == Report::State::kNoRoom}, {key, ~key}},
        id);
    if (!all) return std::nullopt;
    return Outcome{.any_failure = all->sums[0] != 0,
                   .any_lacks_room = all->sums[1] != 0,
                   .same_key = all->maxima[0] == ~all->maxima[1]};
  }

  /// The node's leader takes a range of the arena for all. False if there is no room.
  bool reserve(const SegmentLayout& layout) {
    constexpr std::uint64_t kRefused = UINT64_MAX;
    std::uint64_t offset = kRefused;
    if (placement_.local_index() == 0) {
      if (MemoryRoom room; parts_.arena.reserve(layout.part_bytes, room)) {
        reserved_bytes_ = layout.part_bytes;
        offset = parts_.arena.take(layout.range_bytes);
      } else {
        own_ = {layout.part_bytes, room.bytes, room.cgroup_limit, own_.slot,
                Report::State::kNoRoom};
      }
    }
    if (placement_.neighbours().size() > 1) {
      copy_bytes(call_.scratch().next().small(), bytes_of(offset));
      call_.step();
      offset = load<std::uint64_t>(call_.scratch().of(0).small());
    }
    record_.arena_offset = offset;
    return offset != kRefused;
  }

  void map(const SegmentLayout& layout) {
    record_.mapping->map(parts_.arena, record_.arena_offset, layout);
    const Membership& members = record_.team->members();
    const std::span<const int> neighbours = placement_.neighbours();
    const auto [lowest, highest] = std::minmax_element(
        neighbours.begin(), neighbours.end(),
        [&](int left, int right) { return members.job_rank(left) < members.job_rank(right); });
    record_.first_window_rank = members.job_rank(*lowest);
    const int span = members.job_rank(*highest) - record_.first_window_rank + 1;
    record_.is_scattered =
        parts_.engine.counts_all_traffic() ||
        span > std::max(kMaxTabledRanks, 2 * static_cast<int>(neighbours.size()));
    record_.windows.resize(record_.is_scattered ? neighbours.size() : span);
    record_.own_window_index = record_.is_scattered
                                   ? placement_.local_index()
                                   : members.job_rank(members.rank()) - record_.first_window_rank;

    std::byte* const start = record_.mapping->data();
    for (std::size_t at = 0; at < neighbours.size(); ++at) {
      const SegmentLayout::Part& part = layout.parts[at];
      if (part.bytes == 0) continue;
      const int job_rank = members.job_rank(neighbours[at]);
      record_.windows[record_.is_scattered ? at : job_rank - record_.first_window_rank] = {
          start + part.offset, part.bytes, &parts_.engine.doorbell_of(job_rank).word(),
          reinterpret_cast<std::atomic<detail::AtomicRange>*>(start + part.table_offset)};
      if (neighbours[at] == members.rank()) record_.own = {start + part.offset, part.bytes};
    }
    prefer_own_numa_node(record_.own.data(), record_.own.size());
    if (parts_.rdma && !record_.own.empty()) {
      const Network::Lock held = parts_.engine.network()->lock();
      record_.registration =
          parts_.engine.network()->sessions().transport().register_memory(record_.own);
    }
  }

  void list() {
    if (own_.slot == detail::kSegmentSlots) return;
    record_.key = own_.number * detail::kSegmentSlots + own_.slot +
                  (record_.team->members().is_renumbered() ? detail::kRenumbered : 0);
    parts_.segments.add(std::move(unlisted_));
  }

  /// Moves every member's claim to one slot. Other teams' segments make their tables differ.
  void agree_on_key() {
    if (!unlisted_) unlisted_ = parts_.segments.take(record_.key);
    constexpr std::uint64_t kNumbers = detail::kRenumbered / detail::kSegmentSlots;
    for (SlotSearch search(parts_.segments.claims(), call_.team().key());;) {
      const std::uint64_t position = search.position_of(own_.slot);
      // Another thread's segment may have come and gone in this slot meanwhile.
      const std::uint64_t number = std::max(own_.number, parts_.segments.last_freed_number() + 1);
      const std::uint64_t offer = position * kNumbers + number;
      const auto [greatest, not_lowest] = call_.all_reduce({.maxima = {offer, ~position}}).maxima;
      const std::uint64_t highest = greatest / kNumbers;
      if (highest >= detail::kSegmentSlots) {
        fail(ErrorCode::kExhausted, "the team's ranks have ", detail::kSegmentSlots,
             " live segments, which is the limit; free some, or allocate fewer and larger ones");
      }
      if (highest == ~not_lowest) {
        own_.number = greatest % kNumbers;
        return list();
      }
      own_.slot = static_cast<std::uint32_t>(search.advance(own_.slot, highest));
    }
  }

  [[noreturn]] void fail_for(int rank, const Report& report) const {
    const int job_rank = call_.team().members().job_rank(rank);
    if (report.state != Report::State::kNoRoom) {
      fail(ErrorCode::kExhausted, "allocate failed because rank ", job_rank,
           " could not map its host's part of the segment; that rank's error says why");
    }
    const std::uint64_t left = report.address;
    const std::uint64_t cgroup_limit = report.number;
    fail(ErrorCode::kExhausted, "allocate wants ",
         report.bytes >= SegmentLayout::kImpossibleBytes ? "at least " : "",
         format_bytes(report.bytes), " on rank ", job_rank, "'s host, where ",
         cgroup_limit == 0 ? "the host's available memory"
                           : "the cgroup's limit of " + format_bytes(cgroup_limit),
         " leaves ", format_bytes(left));
  }

  const Allocator::Parts& parts_;
  Collectives::Call& call_;
  const Placement& placement_;
  Report own_;
  /// Owns `record_` while the table does not.
  std::unique_ptr<SegmentRecord> unlisted_ = std::make_unique<SegmentRecord>();
  SegmentRecord& record_ = *unlisted_;
  std::uint64_t reserved_bytes_ = 0;
  std::exception_ptr failure_;
  /// Finished, or undone.
  bool settled_ = false;
};

}  // namespace

std::uint64_t Allocator::allocate(Collectives::Call& call, std::uint64_t bytes,
                                  const Agreement& agreement) {
  // Another node on this machine may still have been freeing a segment during the first attempt.
  for (bool first = true;; first = false) {
    Allocation allocation(parts_, call, bytes);
    allocation.prepare(agreement.id);
    if (const auto key = allocation.finish(agreement, first)) return *key;
  }
}

void Allocator::free(std::uint64_t key, bool alone) {
  const SegmentRecord& record = SegmentTable::find(key, "free");
  // A long message's handler, or any other, may still be about to use the segment.
  if (!alone) Collectives::Call(*record.team, Collective::kFree).drain_messages();

  const SegmentLayout layout(record.node_sizes);
  const std::size_t own = placement_of(*record.team).local_index();
  if (own == 0) parts_.arena.unreserve(layout.part_bytes);
  // Each member gives back the range up to the next one's part, and the last the tables too.
  const std::uint64_t begin = own == 0 ? 0 : layout.parts[own].offset;
  const std::uint64_t end =
      own + 1 < layout.parts.size() ? layout.parts[own + 1].offset : layout.range_bytes;
  const std::uint64_t range = record.arena_offset;
  // See `core::keep_mapped`.
  const std::uint64_t kept =
      record.mapping.use_count() > 1 ? round_up(record.own.size(), page_size()) : 0;
  record.mapping->discard_later({record.own.data(), kept});
  parts_.segments.remove(key);
  if (layout.range_bytes == 0) return;
  const std::uint64_t rest = kept == 0 ? begin : layout.parts[own].offset + kept;
  parts_.arena.discard(range + rest, end - rest);
}

std::uint64_t Allocator::local_limit() const {
  const std::uint64_t room = parts_.arena.room().bytes;
  // Page tables, and whatever else the host does until the allocation, need some of it.
  const std::uint64_t share = (room - room / 16) / parts_.ranks_on_host;
  return share - share % page_size();
}

std::uint64_t Allocator::local_pinned_limit() const {
  const std::uint64_t limit = local_limit();
  if (!parts_.rdma) return limit;
  const Network::Lock held = parts_.engine.network()->lock();
  // Pinning takes all of a segment's memory at once, however little of it is used.
  const std::uint64_t room =
      std::min(limit / 2, parts_.engine.network()->sessions().transport().pinning_room());
  return room - room % page_size();
}

std::uint64_t Allocator::limit(Collectives& team) const {
  Collectives::Call call(team, Collective::kSegmentLimit);
  // First, so that every rank of this host has let go of what it freed before.
  call.sync();
  // The greatest complement is that of the least.
  return ~call.all_reduce({.maxima = {leads(team) ? ~local_limit() : 0}}).maxima[0];
}

}  // namespace farside
