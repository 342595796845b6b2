#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstring>
#include <farside/detail/copy.hpp>
#include <farside/detail/fast_path.hpp>
#include <farside/global_ptr.hpp>
#include <farside/request.hpp>
#include <span>
#include <type_traits>

#pragma GCC visibility push(default)
namespace farside {

/// The data of a call, whose element type comes from the call's `GlobalPtr`. A vector, an array or
/// `{pointer, count}` converts to it.
template <class T>
using Source = std::span<const std::type_identity_t<T>>;
template <class T>
using Destination = std::span<std::type_identity_t<T>>;

namespace detail {

enum class Completion { kBlocking, kRequest, kImplicit };

// Places come apart here, so that the inlined callers can keep them in registers.
Request put_slowly(std::uint64_t segment, int rank, std::uint64_t offset, const void* from,
                   std::uint64_t bytes, Completion completion);
Request get_slowly(std::uint64_t segment, int rank, std::uint64_t offset, void* to,
                   std::uint64_t bytes, Completion completion);
void flush_slowly(int rank);
void flush_all_slowly();

inline Request put(const Place& to, const void* from, std::uint64_t bytes, Completion completion) {
  const Window* window = reach(to, bytes);
  if (window == nullptr || bytes == 0) [[unlikely]]
    return put_slowly(to.segment, to.rank, to.offset, from, bytes, completion);
  copy_to_segment(window->base + to.offset, from, bytes);
  fast_path.puts->count(bytes);
  return {};
}

inline Request get(const Place& from, void* to, std::uint64_t bytes, Completion completion) {
  const Window* window = reach(from, bytes);
  if (window == nullptr || bytes == 0) [[unlikely]]
    return get_slowly(from.segment, from.rank, from.offset, to, bytes, completion);
  std::memmove(to, window->base + from.offset, bytes);
  fast_path.gets->count(bytes);
  return {};
}

}  // namespace detail

/// The calls of `Job` that copy to and from segments. The target takes no part in them.
///
/// One thread's blocking puts, gets and atomics on one location take effect in the order made.
/// A rank or range out of bounds and a freed segment throw before anything is written.
class Transfers {
 public:
  /// On return the source may be reused. The data is visible at the target after a `flush` or a
  /// barrier, and to any handler that this thread's later requests run there.
  template <class T>
  void put(GlobalPtr<T> to, Source<T> from) const {
    static_cast<void>(
        detail::put(to.place(), from.data(), from.size_bytes(), detail::Completion::kBlocking));
  }
  template <class T>
  void put(GlobalPtr<T> to, const std::type_identity_t<T>& value) const {
    put(to, Source<T>(&value, 1));
  }

  /// On return the result is here.
  template <class T>
  void get(GlobalPtr<T> from, Destination<T> to) const {
    static_cast<void>(
        detail::get(from.place(), to.data(), to.size_bytes(), detail::Completion::kBlocking));
  }
  template <class T>
  [[nodiscard]] T get(GlobalPtr<T> from) const {
    std::array<std::byte, sizeof(T)> bytes;
    get(from.template as<std::byte>(), bytes);
    return std::bit_cast<T>(bytes);
  }

  /// Borrows the source until the request completes; the data is then visible at the target.
  template <class T>
  Request put_async(GlobalPtr<T> to, Source<T> from) const {
    return detail::put(to.place(), from.data(), from.size_bytes(), detail::Completion::kRequest);
  }

  /// Borrows the destination until the request completes; the result is then here.
  template <class T>
  Request get_async(GlobalPtr<T> from, Destination<T> to) const {
    return detail::get(from.place(), to.data(), to.size_bytes(), detail::Completion::kRequest);
  }

  /// As `put_async` and `get_async`, but completed by the next `flush` or barrier.
  template <class T>
  void put_implicit(GlobalPtr<T> to, Source<T> from) const {
    static_cast<void>(
        detail::put(to.place(), from.data(), from.size_bytes(), detail::Completion::kImplicit));
  }
  template <class T>
  void get_implicit(GlobalPtr<T> from, Destination<T> to) const {
    static_cast<void>(
        detail::get(from.place(), to.data(), to.size_bytes(), detail::Completion::kImplicit));
  }

  /// On return this rank's earlier writes to `rank` are visible there, and its earlier reads from
  /// there are complete. Between ranks that share memory this is a release fence.
  void flush(int rank) const {
    if (!detail::fast_path_open() ||
        static_cast<std::uint32_t>(rank) >= detail::fast_path.shared_ranks) [[unlikely]] {
      detail::flush_slowly(rank);
    }
    std::atomic_thread_fence(std::memory_order_release);
  }

  /// `flush(rank)` for every rank.
  void flush() const {
    if (!detail::fast_path_open() || detail::fast_path.shared_ranks == 0) [[unlikely]] {
      detail::flush_all_slowly();
    }
    std::atomic_thread_fence(std::memory_order_release);
  }

  /// As `flush()`, and also orders the earlier writes before this thread's later reads.
  void fence() const {
    flush();
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

 protected:
  Transfers() = default;
};

}  // namespace farside
#pragma GCC visibility pop
