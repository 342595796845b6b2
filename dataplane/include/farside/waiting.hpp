#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <farside/atomics.hpp>
#include <farside/core/messages.hpp>
#include <farside/detail/function_ref.hpp>
#include <farside/future.hpp>
#include <farside/global_ptr.hpp>
#include <optional>
#include <ranges>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {

enum class Compare { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

/// How long a wait holds on to its core before it sleeps.
enum class WaitMode {
  kAdaptive,  ///< As suits the number of ranks and cores on this host.
  kSpin,      ///< As if the rank had a core to itself.
  kSleep,     ///< Hardly at all.
};

namespace detail {

/// How far a wait has got on its way from spinning to sleeping.
struct Pauses {
  int spins_left = -1;
  std::uint32_t announced = 0;
  bool slept = false;
  std::uint64_t began_ns = 0;
  std::uint64_t idle_since_ns = 0;
};

void end_stepped_wait(Pauses& pauses) noexcept;

std::byte* own_word(Place word, std::uint64_t width);
/// What a wait for a word wants, for `farside why`.
struct WantedWord {
  std::uint64_t segment;
  std::uint64_t index;
  std::uint64_t value;
  Compare compare;
  bool is_signed;
};
void wait_for_word(const WantedWord& wanted, FunctionRef<bool()> done);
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

/// `wait_until` for a condition that cannot be passed as a function, such as a C macro's:
/// `for (Waiter waiter; !done;) waiter.step();`
class Waiter {
 public:
  Waiter() = default;
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() {
    if (pauses_.began_ns != 0) detail::end_stepped_wait(pauses_);
  }

  /// Returns when it has run handlers, or has paused once. Pauses grow as any wait's do.
  void step();

 private:
  detail::Pauses pauses_;
};

/// The calls of `Job` that wait for other ranks' operations. A wait spins briefly, then yields,
/// then sleeps. Signals, atomics and messages wake it at once; it notices a plain put or another
/// thread's store within 10 ms.
class Waiting {
 public:
  /// Runs handlers for messages that have arrived, without blocking. True if it ran any.
  bool poll() const {
    bool ran = false;
    core::poll(ran).or_throw();
    return ran;
  }

  /// For all this rank's waits from now on. Call it while no other thread waits.
  void set_wait_mode(WaitMode mode) const;

  /// Runs handlers until `word`, one of this rank's, compares to `value` as asked. Returns the
  /// value that did.
  template <Word T>
  T wait_until(GlobalPtr<T> word, Compare compare, std::type_identity_t<T> value) const {
    const std::atomic_ref<T> watched(
        *reinterpret_cast<T*>(detail::own_word(word.place(), sizeof(T))));
    T seen{};
    const detail::WantedWord wanted{word.place().segment, word.offset() / sizeof(T),
                                    static_cast<std::uint64_t>(value), compare,
                                    std::is_signed_v<T>};
    detail::wait_for_word(wanted, [&] {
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

  /// Runs handlers until one of a range of futures is ready, and returns its position. It passes
  /// over those whose result has been taken, and throws if that is all of them.
  template <std::ranges::sized_range Futures>
  std::size_t wait_any(const Futures& futures) const {
    return *detail::wait_for_any_call(numbers_of(futures), std::nullopt);
  }
  /// The same, but empty once `timeout` has passed.
  template <std::ranges::sized_range Futures>
  std::optional<std::size_t> wait_any_for(const Futures& futures, Timeout timeout) const {
    return detail::wait_for_any_call(numbers_of(futures), timeout);
  }

 protected:
  Waiting() = default;

 private:
  template <class Futures>
  static std::vector<std::uint32_t> numbers_of(const Futures& futures) {
    std::vector<std::uint32_t> numbers;
    numbers.reserve(std::ranges::size(futures));
    for (const auto& future : futures) numbers.push_back(future.number());
    return numbers;
  }
};

}  // namespace farside
#pragma GCC visibility pop
