#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <farside/layout.hpp>
#include <optional>
#include <span>

namespace farside {

/// Equal rows at a fixed distance in a rank's part of a segment. All numbers count bytes.
struct Block {
  std::uint64_t offset;
  std::uint64_t stride;
  std::uint64_t row_bytes;
  std::uint64_t rows;

  [[nodiscard]] std::uint64_t bytes() const noexcept { return row_bytes * rows; }
};

/// A block with its place in the local buffer.
struct Stretch {
  Block remote;
  std::uint64_t local_offset;
  std::uint64_t local_stride;
};

/// How far a layout reaches on each side, and how much it moves. The largest number stands for an
/// overflow.
struct Reach {
  std::uint64_t remote_bytes = 0;
  std::uint64_t local_bytes = 0;
  std::uint64_t moved_bytes = 0;

  [[nodiscard]] bool overflows() const noexcept {
    return std::max({remote_bytes, local_bytes, moved_bytes}) == UINT64_MAX;
  }
};

/// Walks a strided or vector layout in order, in blocks as large as its caller allows. Dimensions,
/// and pieces, that are contiguous on both sides are merged.
class Cursor {
 public:
  /// The remote offsets count from `base`. Check `reach()` before the walk.
  Cursor(const Layout& layout, std::uint64_t base, std::uint64_t element_bytes);

  [[nodiscard]] const Reach& reach() const noexcept { return reach_; }
  [[nodiscard]] std::uint64_t left() const noexcept { return left_; }
  [[nodiscard]] bool done() const noexcept { return left_ == 0; }
  [[nodiscard]] bool contiguous() const noexcept { return run_bytes_ == reach_.moved_bytes; }

  /// The next stretch, of at most `limit` bytes: a positive multiple of the element's size.
  Stretch next(std::uint64_t limit = UINT64_MAX) noexcept {
    Stretch stretch{{remote_ + run_done_, 0, std::min(run_bytes_ - run_done_, limit), 1},
                    local_ + run_done_,
                    0};
    if (stretch.remote.row_bytes == run_bytes_ && level_count_ != 0) {
      const Level& inner = levels_[0];
      const std::uint64_t rows = inner.count - inner.at;
      stretch.remote.rows = rows * run_bytes_ <= limit ? rows : limit / run_bytes_;
      stretch.remote.stride = inner.remote_stride;
      stretch.local_stride = inner.local_stride;
    }
    left_ -= stretch.remote.bytes();
    run_done_ += stretch.remote.row_bytes;
    if (left_ != 0 && run_done_ == run_bytes_) pass_runs(stretch.remote.rows);
    return stretch;
  }

 private:
  /// A dimension outside the contiguous run, with strides in bytes.
  struct Level {
    std::uint64_t count;
    std::uint64_t remote_stride;
    std::uint64_t local_stride;
    std::uint64_t at;
  };

  void start_strided(const Strided& dimensions);
  void start_pieces();
  void take_pieces() noexcept;
  void pass_runs(std::uint64_t runs) noexcept;

  std::uint64_t base_;
  std::uint64_t element_bytes_;
  Reach reach_;
  std::uint64_t left_ = 0;

  /// The present run: where it begins, its size, and how much of it has been walked.
  std::uint64_t remote_;
  std::uint64_t local_ = 0;
  std::uint64_t run_bytes_ = 0;
  std::uint64_t run_done_ = 0;

  /// Those that come after the present run.
  std::span<const Piece> pieces_;
  std::size_t level_count_ = 0;
  /// The innermost first.
  std::array<Level, kMaxDimensions> levels_;
};

/// Most layouts are one row or a patch of rows, with numbers too small to overflow. Setting up a
/// `Cursor` for one of those would take as long as moving a small patch.
inline std::optional<Stretch> as_one_stretch(const Layout& layout, std::uint64_t offset,
                                             std::uint64_t unit) {
  const Strided* strided = layout.strided();
  if (strided == nullptr || strided->size() - 1 > 1) return std::nullopt;
  const Dimension& row = (*strided)[strided->size() - 1];
  const Dimension rows = strided->size() == 2 ? (*strided)[0] : Dimension{1, 0, 0};
  const std::uint64_t all =
      (row.count - 1) | (rows.count - 1) | rows.remote_stride | rows.local_stride | unit;
  if (all >> 20 != 0 || row.remote_stride != 1 || row.local_stride != 1 ||
      (rows.remote_stride == row.count && rows.local_stride == row.count)) {
    return std::nullopt;
  }
  return Stretch{{offset, rows.remote_stride * unit, row.count * unit, rows.count},
                 0,
                 rows.local_stride * unit};
}

}  // namespace farside
