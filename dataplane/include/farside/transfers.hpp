#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstring>
#include <farside/core/memory.hpp>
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
    core::put(to.place(), from.data(), from.size_bytes(), core::Completion::kBlocking)
        .status.or_throw();
  }
  template <class T>
  void put(GlobalPtr<T> to, const std::type_identity_t<T>& value) const {
    put(to, Source<T>(&value, 1));
  }

  /// On return the result is here.
  template <class T>
  void get(GlobalPtr<T> from, Destination<T> to) const {
    core::get(from.place(), to.data(), to.size_bytes(), core::Completion::kBlocking)
        .status.or_throw();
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
    return core::put(to.place(), from.data(), from.size_bytes(), core::Completion::kRequest)
        .or_throw();
  }

  /// Borrows the destination until the request completes; the result is then here.
  template <class T>
  Request get_async(GlobalPtr<T> from, Destination<T> to) const {
    return core::get(from.place(), to.data(), to.size_bytes(), core::Completion::kRequest)
        .or_throw();
  }

  /// As `put_async` and `get_async`, but completed by the next `flush` or barrier.
  template <class T>
  void put_implicit(GlobalPtr<T> to, Source<T> from) const {
    core::put(to.place(), from.data(), from.size_bytes(), core::Completion::kImplicit)
        .status.or_throw();
  }
  template <class T>
  void get_implicit(GlobalPtr<T> from, Destination<T> to) const {
    core::get(from.place(), to.data(), to.size_bytes(), core::Completion::kImplicit)
        .status.or_throw();
  }

  /// On return this rank's earlier writes to `rank` are visible there, and its earlier reads from
  /// there are complete. Between ranks that share memory this is a release fence.
  void flush(int rank) const { core::flush(rank).or_throw(); }

  /// `flush(rank)` that does not wait: the request completes when that would have returned.
  Request flush_async(int rank) const { return core::start_flush(rank).or_throw(); }

  /// `flush(rank)` for every rank.
  void flush() const { core::flush().or_throw(); }

  /// As `flush()`, and also orders the earlier writes before this thread's later reads.
  void fence() const { core::fence().or_throw(); }

 protected:
  Transfers() = default;
};

}  // namespace farside
#pragma GCC visibility pop
