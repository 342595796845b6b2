// Built without contraction into fused multiply-adds, so that an answer does not depend on which
// host's CPU computed it.

#include "kernels/kernels.hpp"

#include <cstring>

#include "base/bytes.hpp"

namespace farside {
namespace {

using detail::NumberType;

// Each operation is written once, for a vector of any width down to one element. Vectors go by
// reference, since passing one by value would depend on the instruction set.

template <class T>
struct Add {
  using Lane = T;
  static constexpr std::size_t kElementBytes = sizeof(T);
  explicit Add(const std::byte* /*scale*/) {}
  [[gnu::always_inline]] void operator()(auto& x, const auto& y) const { x += y; }
};

template <class T>
struct AddScaled {
  using Lane = T;
  static constexpr std::size_t kElementBytes = sizeof(T);
  explicit AddScaled(const std::byte* scale) : factor(load<T>(scale)) {}
  [[gnu::always_inline]] void operator()(auto& x, const auto& y) const { x += factor * y; }
  T factor;
};

/// Real and imaginary parts take turns in the lanes.
template <class T>
struct AddComplexScaled {
  using Lane = T;
  static constexpr std::size_t kElementBytes = 2 * sizeof(T);
  explicit AddComplexScaled(const std::byte* scale)
      : real(load<T>(scale)), imaginary(load<T>(scale + sizeof(T))) {}
  template <class Vector>
  [[gnu::always_inline]] void operator()(Vector& x, const Vector& y) const {
    Vector swapped{};
    Vector factors{};
#pragma GCC unroll 16
    for (std::size_t lane = 0; lane < sizeof(Vector) / sizeof(T); ++lane) {
      swapped[lane] = y[lane ^ 1];
      factors[lane] = lane % 2 == 0 ? -imaginary : imaginary;
    }
    x += real * y + factors * swapped;
  }
  T real;
  T imaginary;
};

template <class T, bool Least>
struct Extreme {
  using Lane = T;
  static constexpr std::size_t kElementBytes = sizeof(T);
  explicit Extreme(const std::byte* /*scale*/) {}
  [[gnu::always_inline]] void operator()(auto& x, const auto& y) const {
    if constexpr (Least) {
      x = y < x ? y : x;
    } else {
      x = y > x ? y : x;
    }
  }
};

struct Copy {
  using Lane = std::uint8_t;
  static constexpr std::size_t kElementBytes = 1;
  explicit Copy(const std::byte* /*scale*/) {}
  [[gnu::always_inline]] void operator()(auto& x, const auto& y) const { x = y; }
};

template <std::size_t Width, class Operation>
[[gnu::always_inline]] inline void apply_vector(const Operation& operation, std::byte* to,
                                                const std::byte* from) {
  using Vector [[gnu::vector_size(Width)]] = typename Operation::Lane;
  Vector x;
  Vector y;
  std::memcpy(&x, to, Width);
  std::memcpy(&y, from, Width);
  operation(x, y);
  std::memcpy(to, &x, Width);
}

/// Finishes fewer than `2 * Width` bytes, with at most one vector of each width.
template <std::size_t Width, class Operation>
[[gnu::always_inline]] inline void apply_tail(const Operation& operation, std::byte* to,
                                              const std::byte* from, std::uint64_t bytes) {
  if constexpr (Width >= Operation::kElementBytes) {
    if ((bytes & Width) != 0) apply_vector<Width>(operation, to, from);
    apply_tail<Width / 2>(operation, to + (bytes & Width), from + (bytes & Width), bytes);
  }
}

template <std::size_t Width, class Operation>
[[gnu::always_inline]] inline void apply_rows(const Rows& rows, const std::byte* scale) {
  const Operation operation(scale);
  // Field by field, since a wider load of what the caller has just stored would stall.
  std::byte* to = rows.to;
  const std::byte* from = rows.from;
  const std::uint64_t to_stride = rows.to_stride;
  const std::uint64_t from_stride = rows.from_stride;
  const std::uint64_t row_bytes = rows.row_bytes;
  std::uint64_t count = rows.count;
  const std::uint64_t tail = row_bytes % (2 * Width);
  const std::uint64_t pairs = row_bytes - tail;
  for (; count != 0; --count, to += to_stride, from += from_stride) {
    for (std::uint64_t at = 0; at != pairs; at += 2 * Width) {
      apply_vector<Width>(operation, to + at, from + at);
      apply_vector<Width>(operation, to + at + Width, from + at + Width);
    }
    if (tail != 0) apply_tail<Width>(operation, to + pairs, from + pairs, tail);
  }
}

template <class Operation>
void run_baseline(const Rows& rows, const std::byte* scale) noexcept {
  apply_rows<16, Operation>(rows, scale);
}

#if defined(__x86_64__)
template <class Operation>
[[gnu::target("avx2")]] void run_avx2(const Rows& rows, const std::byte* scale) noexcept {
  apply_rows<32, Operation>(rows, scale);
}

template <class Operation>
[[gnu::target("avx512f,avx512dq,avx512bw,avx512vl")]] void run_avx512(
    const Rows& rows, const std::byte* scale) noexcept {
  apply_rows<64, Operation>(rows, scale);
}
#endif

template <class Operation>
Kernel kernel_for([[maybe_unused]] InstructionSet set) noexcept {
#if defined(__x86_64__)
  if (set == InstructionSet::kAvx512) return run_avx512<Operation>;
  if (set == InstructionSet::kAvx2) return run_avx2<Operation>;
#endif
  return run_baseline<Operation>;
}

/// Sums are done in `Wrapping`, which for an integer is its unsigned twin.
template <class T, class Wrapping = T>
Kernel real_kernel(InstructionSet set, const detail::Action& action) noexcept {
  if (action.element_bytes != sizeof(T)) return nullptr;
  switch (action.combine) {
    case Combine::kSum:
      return action.scaled != 0 ? kernel_for<AddScaled<Wrapping>>(set)
                                : kernel_for<Add<Wrapping>>(set);
    case Combine::kMin: return kernel_for<Extreme<T, true>>(set);
    case Combine::kMax: return kernel_for<Extreme<T, false>>(set);
    case Combine::kReplace: return copy_kernel(set);
  }
  return nullptr;
}

template <class T>
Kernel complex_kernel(InstructionSet set, const detail::Action& action) noexcept {
  if (action.element_bytes != 2 * sizeof(T)) return nullptr;
  if (action.combine == Combine::kReplace) return copy_kernel(set);
  if (action.combine != Combine::kSum) return nullptr;
  if (action.scaled == 0) return kernel_for<Add<T>>(set);
  return load<T>(action.scale.data() + sizeof(T)) == 0 ? kernel_for<AddScaled<T>>(set)
                                                       : kernel_for<AddComplexScaled<T>>(set);
}

}  // namespace

InstructionSet best_instruction_set() noexcept {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    return InstructionSet::kAvx512;
  }
  if (__builtin_cpu_supports("avx2")) return InstructionSet::kAvx2;
#endif
  return InstructionSet::kBaseline;
}

Kernel copy_kernel(InstructionSet set) noexcept { return kernel_for<Copy>(set); }

Kernel accumulate_kernel(InstructionSet set, const detail::Action& action) noexcept {
  if (action.scaled != 0 && action.combine != Combine::kSum) return nullptr;
  switch (action.type) {
    case NumberType::kInt32: return real_kernel<std::int32_t, std::uint32_t>(set, action);
    case NumberType::kInt64: return real_kernel<std::int64_t, std::uint64_t>(set, action);
    case NumberType::kFloat: return real_kernel<float>(set, action);
    case NumberType::kDouble: return real_kernel<double>(set, action);
    case NumberType::kComplexFloat: return complex_kernel<float>(set, action);
    case NumberType::kComplexDouble: return complex_kernel<double>(set, action);
  }
  return nullptr;
}

}  // namespace farside
