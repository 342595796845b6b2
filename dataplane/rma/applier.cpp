#include "rma/applier.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/bytes.hpp"
#include "base/failure.hpp"

namespace farside {
namespace {

template <class Byte>
Byte* skip_unless_null(Byte* buffer, std::uint64_t bytes) noexcept {
  return buffer == nullptr ? nullptr : buffer + bytes;
}

/// Accumulates with one compare-and-swap for each `Word`. A complex number may be several words,
/// of which each new value depends on no other's old one.
template <class Word>
void accumulate_by_words(Kernel kernel, const detail::Action& action, std::byte* to,
                         const std::byte* source, std::byte* result, std::uint64_t bytes) noexcept {
  constexpr std::size_t kBatch = 32;
  auto* words = reinterpret_cast<Word*>(to);
  const std::size_t element_words = action.element_bytes / sizeof(Word);
  const auto combine = [&](Word* values, std::size_t first, std::size_t count) {
    kernel({reinterpret_cast<std::byte*>(values), 0, source + first * sizeof(Word), 0,
            count * sizeof(Word), 1},
           action.scale.data());
  };
  for (std::size_t first = 0; first < bytes / sizeof(Word); first += kBatch) {
    const std::size_t count = std::min(kBatch, bytes / sizeof(Word) - first);
    std::array<Word, kBatch> before{};
    for (std::size_t at = 0; at < count; ++at) {
      before[at] = std::atomic_ref(words[first + at]).load(std::memory_order_relaxed);
    }
    std::array<Word, kBatch> after = before;
    combine(after.data(), first, count);
    for (std::size_t at = 0; at < count; ++at) {
      while (!std::atomic_ref(words[first + at]).compare_exchange_strong(before[at], after[at])) {
        const std::size_t element = at - at % element_words;
        std::copy_n(&before[element], element_words, &after[element]);
        combine(&after[element], first + element, element_words);
      }
    }
    if (result != nullptr) {
      copy_bytes(result + first * sizeof(Word), std::as_bytes(std::span(before).first(count)));
    }
  }
}

}  // namespace

void Applier::accumulate(const Block& block, const std::byte* source, std::byte* result,
                         std::uint64_t local_stride) {
  for (std::uint64_t row = 0, rows = 1; row < block.rows; row += rows) {
    const std::uint64_t offset = block.offset + row * block.stride;
    const std::uint64_t room = kStripeBytes - offset % kStripeBytes;
    const std::byte* from = source + row * local_stride;
    std::byte* earlier = skip_unless_null(result, row * local_stride);
    if (block.row_bytes > room) {
      rows = 1;
      accumulate_long_row(offset, block.row_bytes, from, earlier);
      continue;
    }
    const std::uint64_t spare = room - block.row_bytes;
    const std::uint64_t left = block.rows - row;
    rows = (left - 1) * block.stride <= spare ? left : spare / block.stride + 1;
    accumulate_in_stripe({offset, block.stride, block.row_bytes, rows}, from, earlier,
                         local_stride);
  }
}

void Applier::accumulate_long_row(std::uint64_t offset, std::uint64_t bytes,
                                  const std::byte* source, std::byte* result) {
  // Every type that can be accumulated has a size that is a power of two.
  const std::uint64_t element = action_.element_bytes;
  for (std::uint64_t done = 0; done < bytes;) {
    const std::uint64_t room = (kStripeBytes - (offset + done) % kStripeBytes) & ~(element - 1);
    const std::uint64_t step = std::clamp(room, element, bytes - done);
    std::byte* earlier = skip_unless_null(result, done);
    room == 0 ? accumulate_across_stripes(offset + done, source + done, earlier)
              : accumulate_in_stripe({offset + done, 0, step, 1}, source + done, earlier, 0);
    done += step;
  }
}

inline bool Applier::begin_step(std::uint64_t stripe) {
  // Small steps share a turn at the lock, but not for so long that others starve.
  constexpr std::uint64_t kMaxStepsUnderLock = 64;
  if (steps_done_ < steps_to_skip_) [[unlikely]] {
    if (!blocked()) ++steps_done_;
    return false;
  }
  StripeLock& lock = stripe_locks(window_)[stripe];
  if ((!guard_.holds(lock) || steps_done_ % kMaxStepsUnderLock == 0) && !guard_.lock(lock))
      [[unlikely]] {
    steps_to_skip_ = kBlocked;
    return false;
  }
  return true;
}

void Applier::accumulate_in_stripe(const Block& block, const std::byte* source, std::byte* result,
                                   std::uint64_t local_stride) {
  const std::uint64_t stripe = block.offset / kStripeBytes;
  if (!begin_step(stripe)) return;
  ++steps_done_;
  const detail::AtomicRange range = window_.atomic_ranges[stripe].load(std::memory_order_relaxed);
  if (result == nullptr && range.bytes == 0) [[likely]] {
    return kernel_({window_.base + block.offset, block.stride, source, local_stride,
                    block.row_bytes, block.rows},
                   action_.scale.data());
  }

  // Row by row, since rows may overlap and each must see those before it.
  const std::uint64_t range_begins = stripe * kStripeBytes + range.first;
  const std::uint64_t element_mask = action_.element_bytes - 1;
  for (std::uint64_t row = 0; row < block.rows; ++row) {
    const std::uint64_t offset = block.offset + row * block.stride;
    const auto in_row = [&](std::uint64_t at) {
      return std::clamp(at, offset, offset + block.row_bytes) - offset;
    };
    const std::uint64_t begin = in_row(range_begins) & ~element_mask;
    const std::uint64_t end = (in_row(range_begins + range.bytes) + element_mask) & ~element_mask;
    std::byte* to = window_.base + offset;
    const std::byte* from = source + row * local_stride;
    std::byte* earlier = skip_unless_null(result, row * local_stride);
    update(to, from, earlier, begin);
    update_atomically(to + begin, from + begin, skip_unless_null(earlier, begin), end - begin);
    update(to + end, from + end, skip_unless_null(earlier, end), block.row_bytes - end);
  }
}

void Applier::accumulate_across_stripes(std::uint64_t offset, const std::byte* source,
                                        std::byte* result) {
  // No other step holds two locks, and this takes them in ascending order.
  if (!begin_step(offset / kStripeBytes)) return;
  StripeGuard next(guard_.agent());
  if (!next.lock(stripe_locks(window_)[offset / kStripeBytes + 1])) {
    steps_to_skip_ = kBlocked;
    return;
  }
  ++steps_done_;
  update_atomically(window_.base + offset, source, result, action_.element_bytes);
}

inline void Applier::update(std::byte* to, const std::byte* source, std::byte* result,
                            std::uint64_t bytes) const {
  if (bytes == 0) return;
  if (result != nullptr) copy_rows({result, 0, to, 0, bytes, 1});
  kernel_({to, 0, source, 0, bytes, 1}, action_.scale.data());
}

void Applier::update_atomically(std::byte* to, const std::byte* source, std::byte* result,
                                std::uint64_t bytes) const {
  const std::uintptr_t alignment = reinterpret_cast<std::uintptr_t>(to) | action_.element_bytes;
  if (alignment % sizeof(std::uint64_t) == 0) {
    accumulate_by_words<std::uint64_t>(kernel_, action_, to, source, result, bytes);
  } else if (alignment % sizeof(std::uint32_t) == 0) {
    accumulate_by_words<std::uint32_t>(kernel_, action_, to, source, result, bytes);
  } else {
    // Atomics take only aligned words, so none acts on these numbers.
    update(to, source, result, bytes);
  }
}

}  // namespace farside
