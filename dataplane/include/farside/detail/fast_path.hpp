#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <farside/detail/counter.hpp>

// What the inlined same-host operations read. Whatever they cannot do (another host, a job with
// several threads, misuse) fails one of their checks and goes to the library, which sorts it out.
#pragma GCC visibility push(default)
namespace farside::detail {

/// A byte in some rank's segment. It means the same on every rank.
struct Place {
  std::uint64_t segment = 0;
  std::uint64_t offset = 0;
  std::int32_t rank = 0;
  std::int32_t unused = 0;

  bool operator==(const Place&) const = default;
};

/// Bits of a rank's doorbell word.
inline constexpr std::uint32_t kAsleep = 1;
inline constexpr std::uint32_t kWatchesMemory = 2;

/// A rank's part of a segment is cut into stripes, and an accumulate locks one at a time.
inline constexpr std::uint64_t kStripeBytes = 64 * 1024;

/// The bytes of a stripe that atomics may change without its lock, because accumulates update
/// those with compare-and-swap. It is empty at first, and only grows, under the lock.
struct alignas(4) AtomicRange {
  std::uint16_t first;
  /// 65,535 for the whole stripe, at whose last byte no word begins.
  std::uint16_t bytes;
};

/// One rank's part of a segment as this process maps it. Empty for a rank on another host.
struct Window {
  std::byte* base = nullptr;
  std::uint64_t size = 0;
  std::atomic<std::uint32_t>* doorbell = nullptr;
  /// By stripe.
  std::atomic<AtomicRange>* atomic_ranges = nullptr;

  /// Whether an atomic may change the word at `offset`. The acquire pairs with the release in
  /// `widen_atomic_range`, which comes after the last plain accumulate into that word.
  [[nodiscard]] bool admits_atomic(std::uint64_t offset) const noexcept {
    const AtomicRange range = atomic_ranges[offset / kStripeBytes].load(std::memory_order_acquire);
    return static_cast<std::uint16_t>(offset - range.first) < range.bytes;
  }
};

/// A segment's key is its slot's number plus a multiple of `kSegmentSlots` that is never reused.
inline constexpr std::uint64_t kSegmentSlots = 1 << 16;
/// Set in the key where the segment's team does not number its ranks as the job does.
inline constexpr std::uint64_t kRenumbered = std::uint64_t{1} << 63;

struct SegmentSlot {
  std::uint64_t key = 0;
  /// For the ranks from `first_rank` on, up to this host's last.
  const Window* windows = nullptr;
  std::uint32_t first_rank = 0;
  std::uint32_t window_count = 0;
  /// With `kRenumbered`, the job's rank for each of the team's, unless those are too many.
  const int* members = nullptr;
  std::uint32_t member_count = 0;
  /// Whether this host's ranks are too far apart to be in `windows`.
  bool is_scattered = false;
  /// The library's own record of the segment.
  void* record = nullptr;
};

struct FastPath {
  /// True while a single-threaded job runs.
  std::atomic<bool> open = false;
  int rank = 0;
  /// The job's size if all of it shares memory, else 0.
  std::uint32_t shared_ranks = 0;
  const SegmentSlot* slots = nullptr;
  Traffic* puts = nullptr;
  Traffic* gets = nullptr;
  Traffic* atomics = nullptr;
};

extern constinit FastPath fast_path;

/// Not zero while this thread runs a handler or holds a `HandlerLock`.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local std::uint32_t restrictions;

inline bool fast_path_open() noexcept {
  return fast_path.open.load(std::memory_order_relaxed) && restrictions == 0;
}

[[gnu::cold]] int look_up_member(std::uint64_t segment, int rank);
[[gnu::cold]] const Window* find_scattered_window(std::uint64_t segment, int rank) noexcept;

/// The job's rank for `rank` of the segment's team.
inline int job_rank_in(std::uint64_t segment, int rank) {
  if ((segment & kRenumbered) == 0) [[likely]]
    return rank;
  const SegmentSlot& slot = fast_path.slots[segment % kSegmentSlots];
  if (slot.key != segment || static_cast<std::uint32_t>(rank) >= slot.member_count) {
    return look_up_member(segment, rank);
  }
  return slot.members[rank];
}

inline const Window* find_listed_window(std::uint64_t segment, int rank) noexcept {
  const SegmentSlot& slot = fast_path.slots[segment % kSegmentSlots];
  const std::uint32_t index = static_cast<std::uint32_t>(rank) - slot.first_rank;
  return slot.key == segment && index < slot.window_count ? slot.windows + index : nullptr;
}

/// Null for a freed segment, and may be for a rank on another host.
inline const Window* find_window(std::uint64_t segment, int rank) noexcept {
  if (const Window* window = find_listed_window(segment, rank)) [[likely]]
    return window;
  const SegmentSlot& slot = fast_path.slots[segment % kSegmentSlots];
  return slot.is_scattered && slot.key == segment ? find_scattered_window(segment, rank) : nullptr;
}

/// The window that holds `bytes` at `place`, if this thread may touch it right now.
inline const Window* reach(const Place& place, std::uint64_t bytes) noexcept {
  if (!fast_path_open()) [[unlikely]]
    return nullptr;
  const Window* window = find_listed_window(place.segment, place.rank);
  if (window == nullptr || place.offset >= window->size || bytes > window->size - place.offset)
      [[unlikely]] {
    return nullptr;
  }
  return window;
}

void wake(std::atomic<std::uint32_t>& doorbell) noexcept;

/// After an atomic on a rank's memory: wakes that rank if it sleeps in `wait_until`.
inline void wake_watcher(std::atomic<std::uint32_t>& doorbell) noexcept {
  if ((doorbell.load(std::memory_order_relaxed) & kWatchesMemory) != 0) [[unlikely]]
    wake(doorbell);
}

/// `count * unit + base`, or the largest number where that overflows, which no range check passes.
constexpr std::uint64_t saturated(std::uint64_t count, std::uint64_t unit,
                                  std::uint64_t base = 0) noexcept {
  std::uint64_t result = 0;
  if (__builtin_mul_overflow(count, unit, &result) ||
      __builtin_add_overflow(result, base, &result)) {
    return UINT64_MAX;
  }
  return result;
}

}  // namespace farside::detail
#pragma GCC visibility pop
