#pragma once

#include <concepts>
#include <cstdint>
#include <farside/detail/atomic_op.hpp>
#include <farside/detail/fast_path.hpp>
#include <farside/global_ptr.hpp>
#include <farside/transfers.hpp>
#include <type_traits>

#pragma GCC visibility push(default)
namespace farside {

/// An integer of 32 or 64 bits.
template <class T>
concept Word = std::integral<T> &&(sizeof(T) == 4 || sizeof(T) == 8);

/// What `put_signal` does to its signal word.
enum class Signal { kSet, kAdd };

namespace detail {

std::uint64_t atomic_slowly(std::uint64_t segment, int rank, std::uint64_t offset, AtomicCall call);
void put_signal(Place to, const void* from, std::uint64_t bytes, Place signal, AtomicCall call);

template <AtomicOp Op, bool Fetching, Word T>
T atomic(GlobalPtr<T> word, T operand, T expected = 0) {
  const Place& place = word.place();
  const Window* window = reach(place, sizeof(T));
  if (window == nullptr || place.offset % sizeof(T) != 0 ||
      (Op != AtomicOp::kLoad && !window->admits_atomic(place.offset))) [[unlikely]] {
    return static_cast<T>(
        atomic_slowly(place.segment, place.rank, place.offset,
                      {static_cast<std::uint64_t>(operand), static_cast<std::uint64_t>(expected),
                       Op, sizeof(T), Fetching}));
  }
  std::atomic<std::uint32_t>& doorbell = *window->doorbell;
  fast_path.atomics->count(sizeof(T));
  const T earlier = apply_atomic<T>(Op, window->base + place.offset, operand, expected);
  if constexpr (Op != AtomicOp::kLoad) wake_watcher(doorbell);
  return earlier;
}

}  // namespace detail

/// The calls of `Job` that act atomically on an aligned word in a segment. They are atomic against
/// each other and against accumulates, from any host, and wake a `wait_until` at the target. Sums
/// wrap around.
///
/// The calls that return a value have it on return: the word's earlier one. The `atomic_` calls
/// that return nothing complete as a put does.
class Atomics {
  using Op = detail::AtomicOp;
  template <class T>
  using Value = std::type_identity_t<T>;

 public:
  template <Word T>
  T fetch_add(GlobalPtr<T> word, Value<T> amount) const {
    return detail::atomic<Op::kAdd, true>(word, amount);
  }
  template <Word T>
  T fetch_and(GlobalPtr<T> word, Value<T> mask) const {
    return detail::atomic<Op::kAnd, true>(word, mask);
  }
  template <Word T>
  T fetch_or(GlobalPtr<T> word, Value<T> mask) const {
    return detail::atomic<Op::kOr, true>(word, mask);
  }
  template <Word T>
  T fetch_xor(GlobalPtr<T> word, Value<T> mask) const {
    return detail::atomic<Op::kXor, true>(word, mask);
  }
  template <Word T>
  T swap(GlobalPtr<T> word, Value<T> value) const {
    return detail::atomic<Op::kSwap, true>(word, value);
  }
  /// Stores `desired` if the word holds `expected`, which is then the result.
  template <Word T>
  T compare_swap(GlobalPtr<T> word, Value<T> expected, Value<T> desired) const {
    return detail::atomic<Op::kCompareSwap, true>(word, desired, expected);
  }
  template <Word T>
  [[nodiscard]] T atomic_load(GlobalPtr<T> word) const {
    return detail::atomic<Op::kLoad, true>(word, T{});
  }

  template <Word T>
  void atomic_add(GlobalPtr<T> word, Value<T> amount) const {
    detail::atomic<Op::kAdd, false>(word, amount);
  }
  template <Word T>
  void atomic_and(GlobalPtr<T> word, Value<T> mask) const {
    detail::atomic<Op::kAnd, false>(word, mask);
  }
  template <Word T>
  void atomic_or(GlobalPtr<T> word, Value<T> mask) const {
    detail::atomic<Op::kOr, false>(word, mask);
  }
  template <Word T>
  void atomic_xor(GlobalPtr<T> word, Value<T> mask) const {
    detail::atomic<Op::kXor, false>(word, mask);
  }
  template <Word T>
  void atomic_store(GlobalPtr<T> word, Value<T> value) const {
    detail::atomic<Op::kSwap, false>(word, value);
  }
  template <Word T>
  void atomic_compare_store(GlobalPtr<T> word, Value<T> expected, Value<T> desired) const {
    detail::atomic<Op::kCompareSwap, false>(word, desired, expected);
  }

  /// Puts `from`, then sets or adds to `signal`, a word of the same rank. Whoever sees the signal
  /// sees the data. On return the source may be reused.
  template <class T, Word W>
  void put_signal(GlobalPtr<T> to, Source<T> from, GlobalPtr<W> signal, Value<W> value,
                  Signal how = Signal::kSet) const {
    detail::put_signal(to.place(), from.data(), from.size_bytes(), signal.place(),
                       {.operand = static_cast<std::uint64_t>(value),
                        .op = how == Signal::kSet ? Op::kSwap : Op::kAdd,
                        .width = sizeof(W)});
  }

 protected:
  Atomics() = default;
};

}  // namespace farside
#pragma GCC visibility pop
