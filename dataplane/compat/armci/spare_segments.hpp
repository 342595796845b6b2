#pragma once

#include <deque>
#include <farside/core.hpp>
#include <span>
#include <vector>

#pragma GCC visibility push(hidden)
namespace farside::armci {

/// The small segments that one group has freed last, zero-filled for its next allocations. Global
/// Arrays programs make and destroy thousands of arrays a second, and a new segment costs a dozen
/// system calls and its page faults. All members make the same calls, and so keep the same ones.
class SpareSegments {
 public:
  using Regions = std::vector<core::Region>;

  [[nodiscard]] bool empty() const noexcept { return spares_.empty(); }

  /// The smallest that has room for each member's size, cut down to those. Empty if there is none.
  Regions take(std::span<const std::uint64_t> sizes);

  /// Collective: keeps or frees a segment that no operation can reach any more.
  void give(const Team& team, Segment<std::byte> segment);

  /// Collective.
  void free_all(const Team& team);

 private:
  static constexpr std::size_t kMaxCount = 64;
  /// Each spare keeps a table of the members.
  static constexpr int kMaxMembers = 512;
  static constexpr std::uint64_t kMaxPartBytes = 1 << 20;
  static constexpr std::uint64_t kMaxTotalBytes = 4 << 20;

  struct Spare {
    Regions regions;
    std::uint64_t largest_part;
  };

  void free_oldest(const Team& team);

  /// The oldest first.
  std::deque<Spare> spares_;
  /// Of their largest parts.
  std::uint64_t total_bytes_ = 0;
};

}  // namespace farside::armci
#pragma GCC visibility pop
