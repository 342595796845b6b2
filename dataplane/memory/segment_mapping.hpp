#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "memory/arena.hpp"

namespace farside {

/// Where the parts of a segment's members on one node lie in its range of the arena. An unused page
/// comes before and after each, so that an index just outside one reaches no other. Their stripe
/// tables come last.
struct SegmentLayout {
  /// Larger sizes are counted as this, so that their sums cannot wrap. No host has room for it.
  static constexpr std::uint64_t kImpossibleBytes = std::uint64_t{1} << 50;

  struct Part {
    std::uint64_t offset;
    std::uint64_t bytes;
    std::uint64_t table_offset;
  };

  /// `sizes` are by the member's number on the node.
  explicit SegmentLayout(std::span<const std::uint64_t> sizes);

  std::vector<Part> parts;
  std::uint64_t tables_offset = 0;
  /// The whole range, and the pages of its parts. Both are 0 if all parts are empty.
  std::uint64_t range_bytes = 0;
  std::uint64_t part_bytes = 0;
};

/// A segment's range as this process maps it, set up to catch the use of a stray pointer.
///
/// Under AddressSanitizer every byte between the parts is poisoned. When the mapping is destroyed
/// its addresses stay reserved for a while, so that they fault and reach no later segment.
class SegmentMapping {
 public:
  SegmentMapping() = default;
  SegmentMapping(const SegmentMapping&) = delete;
  SegmentMapping& operator=(const SegmentMapping&) = delete;
  ~SegmentMapping();

  /// Once.
  void map(const Arena& arena, std::uint64_t offset, const SegmentLayout& layout);

  /// Makes the pages before and after `part` fault. That takes four more of the mappings that
  /// vm.max_map_count allows, and does nothing where there are none left.
  void guard(const SegmentLayout::Part& part) const noexcept;

  /// Leaves it to the destructor to give these pages back to the host.
  void discard_later(std::span<std::byte> pages) noexcept;

  [[nodiscard]] std::byte* data() const noexcept { return mapping_.data(); }
  [[nodiscard]] Bytes bytes() const noexcept { return {mapping_.data(), mapping_.size()}; }

 private:
  Mapping mapping_;
  std::vector<Bytes> poisoned_;
  std::span<std::byte> discarded_;
  /// A forked child shares the pages, and must leave them.
  pid_t discarding_process_ = 0;
};

}  // namespace farside
