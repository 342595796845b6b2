#pragma once

#include <atomic>

#include "compat/gasnet/events.hpp"

// What the contiguous puts and gets of both interfaces share.
#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// A put whose source must be free on return sends a copy, up to this size. A larger one waits
/// until it has been sent.
inline constexpr std::size_t kMaxCopiedBytes = 64 * 1024;

/// When the client may reuse a put's source.
enum class Reuse {
  kOnReturn,
  /// When the event's sources leaf is complete.
  kWhenSent,
  kWhenComplete,
};

/// Calls `copy(bytes)`, with a constant for a word's size, which makes it one load and one store.
template <class Copy>
[[gnu::always_inline]] inline core::Started by_size(std::size_t bytes, const Copy& copy) {
  if (bytes == 8) return copy(std::integral_constant<std::size_t, 8>());
  if (bytes == 4) return copy(std::integral_constant<std::size_t, 4>());
  return copy(bytes);
}

/// Borrows the source.
[[gnu::always_inline]] inline core::Started start_put(const core::Region& part, void* to,
                                                      const void* from, std::size_t bytes) {
  const core::Place place = place_of(part, to, bytes);
  if (bytes == 0) return {};
  const core::Started started = by_size(
      bytes, [&](auto size) { return core::put(place, from, size, core::Completion::kRequest); });
  farside_gex_after_write();
  return started;
}

[[gnu::always_inline]] inline core::Started start_get(void* to, const core::Region& part,
                                                      const void* from, std::size_t bytes) {
  const core::Place place = place_of(part, from, bytes);
  if (bytes == 0) return {};
  farside_gex_before_read();
  const core::Started started = by_size(
      bytes, [&](auto size) { return core::get(place, to, size, core::Completion::kRequest); });
  std::atomic_thread_fence(std::memory_order_acquire);
  return started;
}

Status add_remote_put(gex_Event_t& event, const core::Region& part, void* to, const void* from,
                      std::size_t bytes, Reuse reuse);

/// Starts a put as one of `event`'s operations.
[[gnu::always_inline]] inline Status add_put(gex_Event_t& event, const core::Region& part, void* to,
                                             const void* from, std::size_t bytes, Reuse reuse) {
  if (part.direct != nullptr || bytes == 0) return core::wait(start_put(part, to, from, bytes));
  return add_remote_put(event, part, to, from, bytes, reuse);
}

[[noreturn]] void fail_value(std::size_t bytes);

}  // namespace farside::gasnet
#pragma GCC visibility pop
