#include "rma/cursor.hpp"

#include <farside/detail/fast_path.hpp>

#include "base/failure.hpp"

namespace farside {

using detail::saturated;

Cursor::Cursor(const Layout& layout, std::uint64_t base, std::uint64_t element_bytes)
    : base_(base), element_bytes_(element_bytes), remote_(base), pieces_(layout.pieces()) {
  layout.strided() != nullptr ? start_strided(*layout.strided()) : start_pieces();
  left_ = reach_.moved_bytes;
}

void Cursor::start_strided(const Strided& dimensions) {
  if (dimensions.size() > kMaxDimensions) {
    fail(ErrorCode::kTooLarge, "a strided transfer has ", dimensions.size(),
         " dimensions; the limit is ", kMaxDimensions);
  }
  Reach reach{element_bytes_, element_bytes_, element_bytes_};
  std::uint64_t run_bytes = element_bytes_;
  std::size_t levels = 0;
  for (std::size_t index = dimensions.size(); index-- != 0;) {
    const auto& [count, remote_elements, local_elements] = dimensions[index];
    if (count == 0) return;
    if (count == 1) continue;
    const std::uint64_t remote_stride = saturated(remote_elements, element_bytes_);
    const std::uint64_t local_stride = saturated(local_elements, element_bytes_);
    reach = {saturated(count - 1, remote_stride, reach.remote_bytes),
             saturated(count - 1, local_stride, reach.local_bytes),
             saturated(count, reach.moved_bytes)};
    // These products wrap only where `reach` has overflowed, and the walk is then refused.
    if (levels == 0 && remote_stride == run_bytes && local_stride == run_bytes) {
      run_bytes *= count;
    } else if (Level* inner = levels == 0 ? nullptr : &levels_[levels - 1];
               inner != nullptr && remote_stride == inner->count * inner->remote_stride &&
               local_stride == inner->count * inner->local_stride) {
      inner->count *= count;
    } else {
      levels_[levels++] = {count, remote_stride, local_stride, 0};
    }
  }
  reach_ = reach;
  run_bytes_ = run_bytes;
  level_count_ = levels;
}

void Cursor::start_pieces() {
  for (const auto& [remote_offset, local_offset, count] : pieces_) {
    if (count == 0) continue;
    const std::uint64_t bytes = saturated(count, element_bytes_);
    reach_ = {std::max(reach_.remote_bytes, saturated(remote_offset, element_bytes_, bytes)),
              std::max(reach_.local_bytes, saturated(local_offset, element_bytes_, bytes)),
              saturated(1, bytes, reach_.moved_bytes)};
  }
  take_pieces();
}

void Cursor::take_pieces() noexcept {
  run_bytes_ = 0;
  for (; !pieces_.empty(); pieces_ = pieces_.subspan(1)) {
    const Piece& piece = pieces_.front();
    const std::uint64_t remote = base_ + piece.remote_offset * element_bytes_;
    const std::uint64_t local = piece.local_offset * element_bytes_;
    if (run_bytes_ == 0) {
      remote_ = remote;
      local_ = local;
    } else if (remote != remote_ + run_bytes_ || local != local_ + run_bytes_) {
      return;
    }
    run_bytes_ += piece.count * element_bytes_;
  }
}

void Cursor::pass_runs(std::uint64_t runs) noexcept {
  run_done_ = 0;
  if (level_count_ == 0) return take_pieces();
  // An odometer. Something is left, so some level stops it.
  for (Level* level = levels_.data();; ++level, runs = 1) {
    if (level->at + runs < level->count) {
      level->at += runs;
      remote_ += runs * level->remote_stride;
      local_ += runs * level->local_stride;
      return;
    }
    remote_ -= level->at * level->remote_stride;
    local_ -= level->at * level->local_stride;
    level->at = 0;
  }
}

}  // namespace farside
