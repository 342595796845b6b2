#pragma once

#include <atomic>
#include <concepts>
#include <farside/atomics.hpp>
#include <farside/detail/function_ref.hpp>
#include <farside/global_ptr.hpp>

#pragma GCC visibility push(default)
namespace farside {

enum class Compare { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

namespace detail {

std::byte* own_word(Place word, std::uint64_t width);
void wait_for_word(FunctionRef<bool()> done);
void wait_for_condition(FunctionRef<bool()> done);

template <class T>
constexpr bool holds(T left, Compare compare, T right) noexcept {
  switch (compare) {
    case Compare::kEqual: return left == right;
    case Compare::kNotEqual: return left != right;
    case Compare::kLess: return left < right;
    case Compare::kLessEqual: return left <= right;
    case Compare::kGreater: return left > right;
    case Compare::kGreaterEqual: break;
  }
  return left >= right;
}

}  // namespace detail

/// The calls of `Job` that wait for other ranks' operations. A wait spins briefly, then yields,
/// then sleeps. Signals, atomics and messages wake it at once; it notices a plain put or another
/// thread's store within 10 ms.
class Waiting {
 public:
  /// Runs handlers for messages that have arrived, without blocking. True if it ran any.
  bool poll() const;

  /// Runs handlers until `word`, one of this rank's, compares to `value` as asked. Returns the
  /// value that did.
  template <Word T>
  T wait_until(GlobalPtr<T> word, Compare compare, std::type_identity_t<T> value) const {
    const std::atomic_ref<T> watched(
        *reinterpret_cast<T*>(detail::own_word(word.place(), sizeof(T))));
    T seen{};
    detail::wait_for_word([&] {
      seen = watched.load(std::memory_order_acquire);
      return detail::holds(seen, compare, value);
    });
    return seen;
  }

  /// Runs handlers until `done()` is true. No handler of this rank runs on another thread while
  /// `done` does, so it may read what handlers write.
  template <std::predicate Done>
  void wait_until(Done done) const {
    detail::wait_for_condition([&]() -> bool { return done(); });
  }

 protected:
  Waiting() = default;
};

}  // namespace farside
#pragma GCC visibility pop
