#pragma once

#include <bit>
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

/// A `Word`, a float or a double.
template <class T>
concept Scalar = Word<T> || std::same_as<T, float> || std::same_as<T, double>;

/// What `put_signal` does to its signal word.
enum class Signal { kSet, kAdd };

namespace detail {

/// The integer that carries a `T` through the core.
template <Scalar T>
using BitsOf = std::conditional_t<Word<T>, T,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

template <Scalar T>
inline constexpr AtomicOp kAddOf = Word<T> ? AtomicOp::kAdd : AtomicOp::kFloatAdd;
template <Scalar T>
inline constexpr AtomicOp kMultiplyOf = Word<T> ? AtomicOp::kMultiply : AtomicOp::kFloatMultiply;
template <Scalar T>
inline constexpr AtomicOp kMinOf = !Word<T>              ? AtomicOp::kFloatMin
                                   : std::is_signed_v<T> ? AtomicOp::kSignedMin
                                                         : AtomicOp::kUnsignedMin;
template <Scalar T>
inline constexpr AtomicOp kMaxOf = !Word<T>              ? AtomicOp::kFloatMax
                                   : std::is_signed_v<T> ? AtomicOp::kSignedMax
                                                         : AtomicOp::kUnsignedMax;

template <AtomicOp Op, Scalar T>
[[gnu::always_inline]] inline core::Started typed_atomic(const Place& word, T operand, T expected,
                                                         T* earlier, core::Completion completion) {
  using Bits = BitsOf<T>;
  return core::atomic<Op>(word, std::bit_cast<Bits>(operand), std::bit_cast<Bits>(expected),
                          reinterpret_cast<Bits*>(earlier), completion);
}

template <AtomicOp Op, bool Fetching, Scalar T>
T atomic(GlobalPtr<T> word, T operand, T expected = 0) {
  T earlier{};
  typed_atomic<Op>(word.place(), operand, expected, Fetching ? &earlier : nullptr,
                   Fetching ? core::Completion::kBlocking : core::Completion::kImplicit)
      .status.or_throw();
  return earlier;
}

template <AtomicOp Op, Scalar T>
Request start_atomic(GlobalPtr<T> word, T& earlier, T operand, T expected = 0) {
  return typed_atomic<Op>(word.place(), operand, expected, &earlier, core::Completion::kRequest)
      .or_throw();
}

}  // namespace detail

/// The calls of `Job` that act atomically on an aligned number in a segment. They are atomic
/// against each other and against accumulates, from any host, and wake a `wait_until` at the
/// target. Integers wrap around. A compare-and-swap compares bits, so to it 0.0 and -0.0 differ.
///
/// The calls that return a value have it on return: the word's earlier one. The `atomic_` calls
/// that return nothing complete as a put does.
class Atomics {
  using Op = detail::AtomicOp;
  template <class T>
  using Value = std::type_identity_t<T>;

 public:
  template <Scalar T>
  T fetch_add(GlobalPtr<T> word, Value<T> amount) const {
    return detail::atomic<detail::kAddOf<T>, true>(word, amount);
  }
  template <Scalar T>
  T fetch_multiply(GlobalPtr<T> word, Value<T> factor) const {
    return detail::atomic<detail::kMultiplyOf<T>, true>(word, factor);
  }
  template <Scalar T>
  T fetch_min(GlobalPtr<T> word, Value<T> value) const {
    return detail::atomic<detail::kMinOf<T>, true>(word, value);
  }
  template <Scalar T>
  T fetch_max(GlobalPtr<T> word, Value<T> value) const {
    return detail::atomic<detail::kMaxOf<T>, true>(word, value);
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
  template <Scalar T>
  T swap(GlobalPtr<T> word, Value<T> value) const {
    return detail::atomic<Op::kSwap, true>(word, value);
  }
  /// Stores `desired` if the word holds `expected`, which is then the result.
  template <Scalar T>
  T compare_swap(GlobalPtr<T> word, Value<T> expected, Value<T> desired) const {
    return detail::atomic<Op::kCompareSwap, true>(word, desired, expected);
  }
  template <Scalar T>
  [[nodiscard]] T atomic_load(GlobalPtr<T> word) const {
    return detail::atomic<Op::kLoad, true>(word, T{});
  }

  /// As their namesakes, but they borrow `earlier`, which has the value once the request completes.
  template <Scalar T>
  Request fetch_add_async(GlobalPtr<T> word, Value<T> amount, T& earlier) const {
    return detail::start_atomic<detail::kAddOf<T>>(word, earlier, amount);
  }
  template <Scalar T>
  Request fetch_multiply_async(GlobalPtr<T> word, Value<T> factor, T& earlier) const {
    return detail::start_atomic<detail::kMultiplyOf<T>>(word, earlier, factor);
  }
  template <Scalar T>
  Request fetch_min_async(GlobalPtr<T> word, Value<T> value, T& earlier) const {
    return detail::start_atomic<detail::kMinOf<T>>(word, earlier, value);
  }
  template <Scalar T>
  Request fetch_max_async(GlobalPtr<T> word, Value<T> value, T& earlier) const {
    return detail::start_atomic<detail::kMaxOf<T>>(word, earlier, value);
  }
  template <Word T>
  Request fetch_and_async(GlobalPtr<T> word, Value<T> mask, T& earlier) const {
    return detail::start_atomic<Op::kAnd>(word, earlier, mask);
  }
  template <Word T>
  Request fetch_or_async(GlobalPtr<T> word, Value<T> mask, T& earlier) const {
    return detail::start_atomic<Op::kOr>(word, earlier, mask);
  }
  template <Word T>
  Request fetch_xor_async(GlobalPtr<T> word, Value<T> mask, T& earlier) const {
    return detail::start_atomic<Op::kXor>(word, earlier, mask);
  }
  template <Scalar T>
  Request swap_async(GlobalPtr<T> word, Value<T> value, T& earlier) const {
    return detail::start_atomic<Op::kSwap>(word, earlier, value);
  }
  template <Scalar T>
  Request compare_swap_async(GlobalPtr<T> word, Value<T> expected, Value<T> desired,
                             T& earlier) const {
    return detail::start_atomic<Op::kCompareSwap>(word, earlier, desired, expected);
  }

  template <Scalar T>
  void atomic_add(GlobalPtr<T> word, Value<T> amount) const {
    detail::atomic<detail::kAddOf<T>, false>(word, amount);
  }
  template <Scalar T>
  void atomic_multiply(GlobalPtr<T> word, Value<T> factor) const {
    detail::atomic<detail::kMultiplyOf<T>, false>(word, factor);
  }
  template <Scalar T>
  void atomic_min(GlobalPtr<T> word, Value<T> value) const {
    detail::atomic<detail::kMinOf<T>, false>(word, value);
  }
  template <Scalar T>
  void atomic_max(GlobalPtr<T> word, Value<T> value) const {
    detail::atomic<detail::kMaxOf<T>, false>(word, value);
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
  template <Scalar T>
  void atomic_store(GlobalPtr<T> word, Value<T> value) const {
    detail::atomic<Op::kSwap, false>(word, value);
  }
  template <Scalar T>
  void atomic_compare_store(GlobalPtr<T> word, Value<T> expected, Value<T> desired) const {
    detail::atomic<Op::kCompareSwap, false>(word, desired, expected);
  }

  /// Puts `from`, then sets or adds to `signal`, a word of the same rank. Whoever sees the signal
  /// sees the data. On return the source may be reused.
  template <class T, Word W>
  void put_signal(GlobalPtr<T> to, Source<T> from, GlobalPtr<W> signal, Value<W> value,
                  Signal how = Signal::kSet) const {
    core::put_signal(to.place(), from.data(), from.size_bytes(), signal.place(),
                     {.operand = static_cast<std::uint64_t>(value),
                      .op = how == Signal::kSet ? Op::kSwap : Op::kAdd,
                      .width = sizeof(W)})
        .or_throw();
  }

 protected:
  Atomics() = default;
};

}  // namespace farside
#pragma GCC visibility pop
