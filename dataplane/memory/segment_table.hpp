#pragma once

#include <cstdint>
#include <farside/detail/fast_path.hpp>
#include <farside/segment.hpp>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "coll/collectives.hpp"
#include "memory/registrations.hpp"
#include "memory/segment_mapping.hpp"
#include "memory/slot_claims.hpp"
#include "progress/engine.hpp"
#include "transport/transport.hpp"

namespace farside {

/// What errors and diagnoses call a segment. It grows with each allocation.
constexpr std::uint64_t segment_number(std::uint64_t key) {
  return (key & ~detail::kRenumbered) / detail::kSegmentSlots;
}

/// What a rank knows about a live segment.
struct SegmentRecord {
  struct Part {
    std::uint64_t bytes = 0;
    std::uintptr_t address = 0;
  };

  std::uint64_t key = 0;
  Collectives* team = nullptr;
  /// In a tabled team, all by the team's rank.
  std::vector<Part> parts;
  /// Otherwise the least size, whether all have that, and by the job's rank the parts that this one
  /// has asked their owners for. The last needs the table's mutex.
  std::atomic<std::uint64_t> least_bytes = 0;
  std::atomic<bool> is_even = false;
  std::unordered_map<int, Part> fetched;
  /// By the member's number on this node. The second is empty in a tabled team.
  std::vector<std::uint64_t> node_sizes;
  std::vector<std::uintptr_t> node_addresses;

  /// The range that has the parts of the members on this node.
  std::uint64_t arena_offset = 0;
  std::shared_ptr<SegmentMapping> mapping = std::make_shared<SegmentMapping>();
  /// By the job's rank, from the lowest of those members to the highest. If those are scattered too
  /// far for that, or all traffic is counted, by their number on the node, and the inlined calls do
  /// not find them.
  int first_window_rank = 0;
  bool is_scattered = false;
  std::size_t own_window_index = 0;
  std::vector<detail::Window> windows;
  std::span<std::byte> own;
  /// Only where puts and gets use RDMA.
  std::unique_ptr<Registration> registration;
};

/// The live segments and registered memory, by key. It fills the slots that the inlined calls read,
/// so a process has one.
///
/// Any thread may look up a live segment while another is added or removed.
class SegmentTable {
 public:
  /// `replaces` is as in `bootstrap::Welcome`.
  SegmentTable(ProgressEngine& engine, std::uint64_t replaces)
      : engine_(engine), placement_(engine.placement()), registrations_(replaces) {}
  SegmentTable(const SegmentTable&) = delete;
  SegmentTable& operator=(const SegmentTable&) = delete;
  ~SegmentTable();

  [[nodiscard]] SlotClaims& claims() noexcept { return claims_; }
  /// Greater than the number of any segment that this rank has had.
  [[nodiscard]] std::uint64_t next_number() const noexcept { return last_number_ + 1; }
  /// The greatest number of a segment that has been removed.
  [[nodiscard]] std::uint64_t last_freed_number() const noexcept { return last_freed_number_; }

  /// Its slot must have been claimed.
  SegmentRecord& add(std::unique_ptr<SegmentRecord> record);
  /// Undoes `add`. The slot stays claimed.
  std::unique_ptr<SegmentRecord> take(std::uint64_t key);
  /// Destroys a record that is not in the table.
  void discard(std::unique_ptr<SegmentRecord> record) const;
  /// Both of those, and gives up the slot.
  void remove(std::uint64_t key);
  /// The keys of a team's live segments, the newest first.
  [[nodiscard]] std::vector<std::uint64_t> keys_of(const Collectives& team) const;

  /// Makes these ranks' parts of the live segments empty, so that no access reaches the segments of
  /// their replacements.
  void forget_parts_at(std::span<const int> job_ranks);

  detail::Place register_memory(std::span<std::byte> memory);
  void deregister_memory(const detail::Place& place);

  /// `action` is for the error where there is no such segment.
  [[nodiscard]] static SegmentRecord& find(std::uint64_t key, const char* action) {
    const detail::SegmentSlot& slot = detail::fast_path.slots[key % detail::kSegmentSlots];
    if (slot.key != key || key == 0) [[unlikely]]
      fail_stale(key, action);
    return *static_cast<SegmentRecord*>(slot.record);
  }

  [[nodiscard]] static bool is_live(std::uint64_t key) noexcept {
    return detail::fast_path.slots[key % detail::kSegmentSlots].key == key;
  }
  static void check_live(std::uint64_t key, const char* action) {
    static_cast<void>(find(key, action));
  }

  /// The rank in the segment's team for one of the job's. Throws if it is no member.
  [[nodiscard]] int member_of(const SegmentRecord& record, int job_rank, const char* action) const {
    const int member = record.team->members().rank_of(job_rank);
    if (member < 0) [[unlikely]]
      fail_outsider(record, job_rank, action);
    return member;
  }

  /// Throws unless `bytes` at `place` are inside a live segment. Returns their address, or null
  /// where that rank does not share memory with this one (or has an empty part). Another
  /// rank's registered memory is left for that rank to check.
  std::byte* locate(const detail::Place& place, std::uint64_t bytes, const char* action) const {
    if (!is_live(place.segment)) [[unlikely]]
      return locate_registered(place, bytes, action);
    const SegmentRecord& record = find(place.segment, action);
    const int member = member_of(record, place.rank, action);
    const std::uint64_t size =
        !record.parts.empty() ? record.parts[member].bytes
                              : size_for(record, member, detail::saturated(bytes, 1, place.offset));
    if (place.offset > size || bytes > size - place.offset) [[unlikely]] {
      fail_range(place, bytes, size, action);
    }
    const detail::Window* window = detail::find_window(place.segment, place.rank);
    return window == nullptr || window->base == nullptr ? nullptr : window->base + place.offset;
  }

  /// `locate` for this rank's own part.
  std::span<std::byte> locate_own(std::uint64_t key, std::uint64_t offset, std::uint64_t bytes,
                                  const char* action) const {
    return {locate({.segment = key, .offset = offset, .rank = placement_.rank()}, bytes, action),
            bytes};
  }

  /// For a place that `locate` has given an address for.
  [[nodiscard]] const detail::Window& window_at(const detail::Place& place) const {
    const detail::Window* window = detail::find_window(place.segment, place.rank);
    return window != nullptr ? *window : registrations_.find(place.segment, "an access");
  }

  /// This rank's part of a live segment, or its registered memory.
  [[nodiscard]] const detail::Window& own_window(std::uint64_t key, const char* action) const {
    if (is_registered(key)) [[unlikely]]
      return registrations_.find(key, action);
    const SegmentRecord& record = find(key, action);
    return record.windows[record.own_window_index];
  }

  /// `locate` for an aligned word.
  std::byte* locate_word(const detail::Place& place, std::uint64_t width, const char* action) const;

  // In a team that is not tabled, these and `locate` may wait for the part's owner.

  [[nodiscard]] SegmentPart part(std::uint64_t key, int rank) const;
  /// The size of the member's part, or a smaller one if that is known to reach `end`.
  [[nodiscard, gnu::noinline]] std::uint64_t size_for(const SegmentRecord& record, int member,
                                                      std::uint64_t end = UINT64_MAX) const;

  /// Asks a rank for its part of a segment.
  std::function<SegmentRecord::Part(std::uint64_t key, int rank)> fetch_part;

 private:
  [[nodiscard]] SegmentRecord::Part part_of(const SegmentRecord& record, int member) const;
  [[gnu::noinline]] std::byte* locate_registered(const detail::Place& place, std::uint64_t bytes,
                                                 const char* action) const;
  [[noreturn]] static void fail_stale(std::uint64_t key, const char* action);
  [[noreturn]] void fail_outsider(const SegmentRecord& record, int rank, const char* action) const;
  [[noreturn]] void fail_range(const detail::Place& place, std::uint64_t bytes, std::uint64_t size,
                               const char* action) const;

  /// Keeps the helper thread, which serves other hosts from the table, out of it.
  [[nodiscard]] Network::Lock exclude_network() const;

  ProgressEngine& engine_;
  const Placement& placement_;
  /// By slot. It needs the engine's lock.
  std::map<std::uint64_t, std::unique_ptr<SegmentRecord>> records_;
  SlotClaims claims_;
  std::atomic<std::uint64_t> last_number_ = 0;
  std::atomic<std::uint64_t> last_freed_number_ = 0;
  Registrations registrations_;
  mutable std::mutex fetched_mutex_;
};

}  // namespace farside
