#include "rma/applier.hpp"

#include <sched.h>

#include <cstring>

#include "base/doorbell.hpp"
#include "base/failure.hpp"

namespace farside {
namespace {

constexpr std::uint64_t kStripeBytes = StripeLocks::kStripeBytes;

InstructionSet instruction_set() noexcept {
  static const InstructionSet best = best_instruction_set();
  return best;
}

}  // namespace

void copy_rows(const Rows& rows) noexcept {
  // From here on the C library's choice of instructions is worth its call.
  constexpr std::uint64_t kLongRow = 2048;
  static const Kernel kernel = copy_kernel(instruction_set());
  if (rows.row_bytes < kLongRow) return kernel(rows, nullptr);
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    std::memmove(rows.to + row * rows.to_stride, rows.from + row * rows.from_stride,
                 rows.row_bytes);
  }
}

Kernel kernel_of(const detail::Action& action) {
  const Kernel kernel = accumulate_kernel(instruction_set(), action);
  if (kernel == nullptr) [[unlikely]] {
    fail(ErrorCode::kInvalidArgument,
         action.scaled != 0 && action.combine != Combine::kSum
             ? "accumulate has a scale other than 1, which only Combine::kSum takes"
             : "accumulate has a Combine that its type lacks; complex numbers have no min or max");
  }
  return kernel;
}

void Applier::accumulate(const Block& block, const std::byte* source, std::byte* result,
                         std::uint64_t local_stride) {
  const auto part = [&](std::uint64_t row, std::uint64_t skip, std::uint64_t row_bytes,
                        std::uint64_t rows) {
    const std::uint64_t local = row * local_stride + skip;
    accumulate_locked({block.offset + row * block.stride + skip, block.stride, row_bytes, rows},
                      source + local, result == nullptr ? nullptr : result + local, local_stride);
  };
  for (std::uint64_t row = 0; row < block.rows;) {
    const std::uint64_t room = kStripeBytes - (block.offset + row * block.stride) % kStripeBytes;
    if (block.row_bytes <= room) {
      const std::uint64_t spare = room - block.row_bytes;
      const std::uint64_t left = block.rows - row;
      const std::uint64_t rows =
          (left - 1) * block.stride <= spare ? left : spare / block.stride + 1;
      part(row, 0, block.row_bytes, rows);
      row += rows;
      continue;
    }
    // Elements are aligned to their size, so none lies in two stripes.
    part(row, 0, room, 1);
    for (std::uint64_t skip = room; skip < block.row_bytes; skip += kStripeBytes) {
      part(row, skip, std::min(kStripeBytes, block.row_bytes - skip), 1);
    }
    ++row;
  }
}

void Applier::accumulate_locked(const Block& block, const std::byte* source, std::byte* result,
                                std::uint64_t local_stride) {
  // Small pieces share a turn at the lock, but not for so long that others starve.
  constexpr int kMaxBlocksUnderLock = 64;
  auto& locks = target_.locks.locks;
  std::atomic<std::uint32_t>& lock =
      locks[(block.offset / kStripeBytes + target_.segment * 37) % locks.size()].held;
  if (&lock != held_ || ++blocks_under_lock_ == kMaxBlocksUnderLock) {
    unlock();
    while (lock.exchange(1, std::memory_order_acquire) != 0) wait_for(lock);
    held_ = &lock;
    blocks_under_lock_ = 0;
  }
  std::byte* remote = target_.base + block.offset;
  if (result == nullptr) {
    return kernel_({remote, block.stride, source, local_stride, block.row_bytes, block.rows},
                   action_.scale.data());
  }
  // Row by row, since rows may overlap and each must see those before it.
  for (std::uint64_t row = 0; row < block.rows; ++row, remote += block.stride) {
    copy_rows({result + row * local_stride, 0, remote, 0, block.row_bytes, 1});
    kernel_({remote, 0, source + row * local_stride, 0, block.row_bytes, 1}, action_.scale.data());
  }
}

void Applier::wait_for(std::atomic<std::uint32_t>& lock) const {
  constexpr int kSpins = 100;
  constexpr int kYields = 1000;
  for (int round = 0; lock.load(std::memory_order_relaxed) != 0;
       round += round <= kYields ? 1 : 0) {
    if (round < kSpins) {
      relax_cpu();
    } else if (round < kYields) {
      sched_yield();
    } else {
      // The holder is stopped or dead.
      target_.session.nap_unless_ended();
    }
  }
}

}  // namespace farside
