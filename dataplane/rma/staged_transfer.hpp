#pragma once

#include <farside/detail/transfer.hpp>
#include <vector>

#include "rma/applier.hpp"

namespace farside {

/// Whether the first `local_bytes` of one of the transfer's buffers overlap `bytes` at `target`.
/// Neither number is 0.
inline bool overlaps_target(const detail::Transfer& transfer, std::uint64_t local_bytes,
                            const std::byte* target, std::uint64_t bytes) noexcept {
  // A buffer that the verb does not use is null, for which the difference wraps to a huge number.
  const auto overlaps = [&](const std::byte* buffer) {
    return reinterpret_cast<std::uintptr_t>(buffer) + local_bytes - 1 -
               reinterpret_cast<std::uintptr_t>(target) <
           local_bytes + bytes - 1;
  };
  return overlaps(transfer.source.data()) || overlaps(transfer.result.data());
}

/// Stands in for a transfer whose buffers overlap its target. Its own buffers are dense: they have
/// the elements in the order in which `cursor` walks them.
class StagedTransfer {
 public:
  /// Copies the source. Only the local side of `cursor` counts.
  StagedTransfer(const detail::Transfer& transfer, const Cursor& cursor)
      : original_(transfer),
        start_(cursor),
        source_(reads_source(transfer.action.verb) ? cursor.left() : 0),
        result_(has_result(transfer.action.verb) ? cursor.left() : 0) {
    if (source_.empty()) return;
    for_each_stretch(
        [&](const Block& block, std::uint64_t local, std::uint64_t stride, std::uint64_t dense) {
          copy_rows({&source_[dense], block.row_bytes, &original_.source[local], stride,
                     block.row_bytes, block.rows});
        });
  }

  [[nodiscard]] detail::Transfer dense() noexcept { return {original_.action, source_, result_}; }

  /// Once `dense()` is complete: copies its result to the original's buffer.
  void deliver() const {
    if (result_.empty()) return;
    for_each_stretch(
        [&](const Block& block, std::uint64_t local, std::uint64_t stride, std::uint64_t dense) {
          copy_rows({&original_.result[local], stride, &result_[dense], block.row_bytes,
                     block.row_bytes, block.rows});
        });
  }

 private:
  template <class Visit>
  void for_each_stretch(const Visit& visit) const {
    for (Cursor cursor = start_; !cursor.done();) {
      const std::uint64_t dense = start_.left() - cursor.left();
      const auto [block, local, stride] = cursor.next();
      visit(block, local, stride, dense);
    }
  }

  const detail::Transfer& original_;
  Cursor start_;
  std::vector<std::byte> source_;
  std::vector<std::byte> result_;
};

}  // namespace farside
