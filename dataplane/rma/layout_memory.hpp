#pragma once

#include <farside/detail/transfer.hpp>
#include <farside/layout.hpp>
#include <span>

#include "rma/applier.hpp"
#include "rma/remote_memory.hpp"

namespace farside {

/// Strided and vector transfers, and accumulates, on any rank.
class LayoutMemory {
 public:
  LayoutMemory(ProgressEngine& engine, RemoteMemory& memory, const SegmentTable& segments)
      : engine_(engine), memory_(memory), segments_(segments) {}

  /// Checks the transfer, and does it or starts it. `RemoteMemory::conclude` takes the result.
  RemoteMemory::Issued start(const detail::Place& place, const detail::Transfer& transfer,
                             const Layout& layout, bool confirmed);

  /// Throws unless the transfer's action makes sense and its buffers have `local_bytes`.
  static void check_local(const detail::Transfer& transfer, std::uint64_t local_bytes);

  [[noreturn]] static void fail_overflow(detail::Verb verb);

  /// `put`, `get`, `accumulate` or `get_accumulate`.
  static const char* name_of(detail::Verb verb) {
    static constexpr std::array kNames{"put", "get", "accumulate", "get_accumulate"};
    return kNames[static_cast<std::size_t>(verb)];
  }

 private:
  /// For buffers that overlap the target.
  [[gnu::noinline]] void apply_staged(const detail::Window& window,
                                      const detail::Transfer& transfer, Cursor& cursor);
  /// Apart, since inside `start` the compiler takes it for cold.
  [[gnu::noinline, gnu::hot]] RemoteMemory::Issued start_short_accumulate(
      const detail::Place& place, const detail::Action& action, Bytes source);
  /// `start` for any layout.
  [[gnu::noinline]] RemoteMemory::Issued start_walk(const detail::Place& place,
                                                    const detail::Transfer& transfer,
                                                    const Layout& layout, bool confirmed);
  RemoteMemory::Issued start_remote(const detail::Place& place, const detail::Transfer& transfer,
                                    Cursor& cursor, bool confirmed);

  ProgressEngine& engine_;
  RemoteMemory& memory_;
  const SegmentTable& segments_;
};

}  // namespace farside
