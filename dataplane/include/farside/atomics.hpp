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

template <AtomicOp Op, bool Fetching, Word T>
T atomic(GlobalPtr<T> word, T operand, T expected = 0) {
  T earlier{};
  core::atomic<Op>(word.place(), operand, expected, Fetching ? &earlier : nullptr,
                   Fetching ? core::Completion::kBlocking : core::Completion::kImplicit)
      .status.or_throw();
  return earlier;
}

template <AtomicOp Op, Word T>
Request start_atomic(GlobalPtr<T> word, T& earlier, T operand, T expected = 0) {
  return core::atomic<Op>(word.place(), operand, expected, &earlier, core::Completion::kRequest)
      .or_throw();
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

  /// As their namesakes, but they borrow `earlier`, which has the value once the request completes.
  template <Word T>
  Request fetch_add_async(GlobalPtr<T> word, Value<T> amount, T& earlier) const {
    return detail::start_atomic<Op::kAdd>(word, earlier, amount);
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
  template <Word T>
  Request swap_async(GlobalPtr<T> word, Value<T> value, T& earlier) const {
    return detail::start_atomic<Op::kSwap>(word, earlier, value);
  }
  template <Word T>
  Request compare_swap_async(GlobalPtr<T> word, Value<T> expected, Value<T> desired,
                             T& earlier) const {
    return detail::start_atomic<Op::kCompareSwap>(word, earlier, desired, expected);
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
