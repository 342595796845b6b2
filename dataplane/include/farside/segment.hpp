#pragma once

#include <cstddef>
#include <cstdint>
#include <farside/detail/fast_path.hpp>
#include <farside/global_ptr.hpp>
#include <span>
#include <type_traits>

#pragma GCC visibility push(default)
namespace farside {

/// One rank's part of a segment.
struct SegmentPart {
  std::uint64_t bytes = 0;
  /// Where its owner has it mapped. Only the owner may dereference this.
  std::uintptr_t address = 0;
  /// Where this process has it mapped: null unless the two ranks share memory and it has bytes.
  std::byte* direct = nullptr;
};

namespace detail {
SegmentPart segment_part(std::uint64_t segment, int job_rank);
std::uint64_t part_bytes(std::uint64_t segment, int job_rank);
/// Throws for a freed segment or a rank out of range.
void check_part(std::uint64_t segment, int job_rank);
/// Collective: fills in one for each rank of the segment's team.
void all_parts(std::uint64_t segment, std::span<SegmentPart> parts);
}  // namespace detail

/// A handle to memory that every rank of a team has a part of; `Team::allocate` makes one. It takes
/// that team's ranks. The handle owns nothing and may be copied freely. Any thread may use it, in a
/// handler too. Using it after `Team::free` or `Job::finish` throws.
template <class T>
class Segment {
  static_assert(std::is_trivially_copyable_v<T>, "segments hold trivially copyable types");

 public:
  Segment() = default;
  explicit Segment(std::uint64_t key) noexcept : key_(key) {}

  /// Element `index` of `rank`'s part.
  [[nodiscard]] GlobalPtr<T> at(int rank, std::uint64_t index = 0) const {
    return GlobalPtr<T>({.segment = key_,
                         .offset = detail::saturated(index, sizeof(T)),
                         .rank = detail::job_rank_in(key_, rank)});
  }

  /// This rank's part, which begins on a page boundary.
  [[nodiscard]] std::span<T> local() const { return window_of(detail::fast_path.rank); }

  /// `rank`'s part for plain loads and stores. Empty unless that rank shares memory with this one.
  [[nodiscard]] std::span<T> direct(int rank) const {
    return window_of(detail::job_rank_in(key_, rank));
  }

  /// The number of elements in `rank`'s part. In a team of over 512 ranks whose parts differ, the
  /// first call for a rank of another host waits for that rank, as a get does.
  [[nodiscard]] std::uint64_t size(int rank) const {
    return detail::part_bytes(key_, detail::job_rank_in(key_, rank)) / sizeof(T);
  }

  /// In such a team it waits so whether or not the parts differ.
  [[nodiscard]] SegmentPart part(int rank) const {
    return detail::segment_part(key_, detail::job_rank_in(key_, rank));
  }

  [[nodiscard]] std::uint64_t key() const noexcept { return key_; }

 private:
  [[nodiscard]] std::span<T> window_of(int job_rank) const {
    if (const detail::Window* window = detail::find_window(key_, job_rank)) [[likely]] {
      return {reinterpret_cast<T*>(window->base), window->size / sizeof(T)};
    }
    detail::check_part(key_, job_rank);
    return {};
  }

  std::uint64_t key_ = 0;
};

}  // namespace farside
#pragma GCC visibility pop
