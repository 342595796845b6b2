#pragma once

#include <cstdint>
#include <farside/detail/fast_path.hpp>
#include <farside/segment.hpp>
#include <map>
#include <memory>
#include <vector>

#include "base/mapping.hpp"
#include "messaging/engine.hpp"
#include "transport/wire.hpp"

namespace farside {

/// What a rank knows about a live segment.
struct SegmentRecord {
  std::uint64_t key = 0;
  /// By rank.
  std::vector<std::uint64_t> sizes;
  std::vector<std::uintptr_t> addresses;

  /// The parts of all this node's ranks, one after the other, each from a page boundary.
  std::uint64_t arena_offset = 0;
  Mapping mapping;
  /// From this node's first rank to its last.
  std::vector<detail::Window> windows;
  std::span<std::byte> own;
  /// Only where puts and gets are native.
  std::unique_ptr<Registration> registration;
};

/// The live segments, by key. It fills the slots that the inlined calls read, so a process has one.
///
/// Any thread may look up a live segment while another is added or removed.
class SegmentTable {
 public:
  explicit SegmentTable(Engine& engine) : engine_(engine), placement_(engine.placement()) {}
  SegmentTable(const SegmentTable&) = delete;
  SegmentTable& operator=(const SegmentTable&) = delete;
  ~SegmentTable();

  /// A key that no segment has had. All ranks get the same one, since they add and remove alike.
  std::uint64_t next_key();
  SegmentRecord& add(std::unique_ptr<SegmentRecord> record);
  /// Does nothing for a key that is not in the table.
  void remove(std::uint64_t key);

  /// `action` is for the error where there is no such segment.
  [[nodiscard]] static SegmentRecord& find(std::uint64_t key, const char* action) {
    const detail::SegmentSlot& slot = detail::fast_path.slots[key % detail::kSegmentSlots];
    if (slot.key != key || key == 0) [[unlikely]]
      fail_stale(key, action);
    return *static_cast<SegmentRecord*>(slot.record);
  }

  static void check_live(std::uint64_t key, const char* action) {
    static_cast<void>(find(key, action));
  }

  /// Throws unless `bytes` at `place` are inside a live segment. Returns their address, or null
  /// where that rank does not share memory with this one (or has an empty part).
  std::byte* locate(const detail::Place& place, std::uint64_t bytes, const char* action) const {
    const SegmentRecord& record = find(place.segment, action);
    placement_.check_rank(place.rank, action);
    const std::uint64_t size = record.sizes[place.rank];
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

  /// `locate` for an aligned word.
  std::byte* locate_word(const detail::Place& place, std::uint64_t width, const char* action) const;

  [[nodiscard]] SegmentPart part(std::uint64_t key, int rank) const;

 private:
  [[noreturn]] static void fail_stale(std::uint64_t key, const char* action);
  [[noreturn]] static void fail_range(const detail::Place& place, std::uint64_t bytes,
                                      std::uint64_t size, const char* action);

  /// Keeps the helper thread, which serves other hosts from the table, out of it.
  [[nodiscard]] Network::Lock exclude_network() const;

  Engine& engine_;
  const Placement& placement_;
  /// By slot.
  std::map<std::uint64_t, std::unique_ptr<SegmentRecord>> records_;
  std::vector<std::uint64_t> free_slots_;
  std::uint64_t keys_made_ = 0;
};

}  // namespace farside
