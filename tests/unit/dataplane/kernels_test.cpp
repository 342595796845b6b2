#include "kernels/kernels.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "base/bytes.hpp"

namespace farside {
namespace {

template <class T>
T combine_plainly(T x, T y, const Accumulation<T>& how) {
  if (how.combine == Combine::kReplace) return y;
  if constexpr (std::is_arithmetic_v<T>) {
    if (how.combine == Combine::kMin) return y < x ? y : x;
    if (how.combine == Combine::kMax) return y > x ? y : x;
  }
  if constexpr (std::integral<T>) {
    using Wrapping = std::make_unsigned_t<T>;
    return static_cast<T>(Wrapping(x) + Wrapping(how.scale) * Wrapping(y));
  } else {
    return x + how.scale * y;
  }
}

class Kernels : public testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override {
    if (GetParam() > best_instruction_set()) GTEST_SKIP() << "this CPU lacks the instructions";
  }

  /// Integers use all their bits, and floats all of their mantissa, so sums wrap and round.
  template <class T>
  T draw() {
    if constexpr (std::integral<T>) {
      return static_cast<T>(random_());
    } else if constexpr (std::floating_point<T>) {
      return std::uniform_real_distribution<T>(-100, 100)(random_);
    } else {
      return {draw<typename T::value_type>(), draw<typename T::value_type>()};
    }
  }

  /// Three rows with gaps between them, after one stray byte so that nothing is aligned.
  template <class T>
  std::vector<std::byte> draw_rows(std::size_t stride) {
    std::vector<std::byte> bytes(1 + 3 * stride);
    for (std::size_t at = 1; at < bytes.size(); at += sizeof(T)) {
      const T value = draw<T>();
      std::memcpy(&bytes[at], &value, sizeof value);
    }
    return bytes;
  }

  /// Tries every length up to past two of the widest pairs of vectors.
  template <class T>
  void expect_plain_result(Kernel kernel, const Accumulation<T>& how) {
    ASSERT_NE(kernel, nullptr);
    for (std::size_t row_bytes = 0; row_bytes <= 400; row_bytes += sizeof(T)) {
      const std::size_t to_stride = row_bytes + sizeof(T);
      const std::size_t from_stride = row_bytes + 2 * sizeof(T);
      std::vector<std::byte> to = draw_rows<T>(to_stride);
      const std::vector<std::byte> from = draw_rows<T>(from_stride);
      std::vector<std::byte> expected = to;
      for (std::size_t row = 0; row < 3; ++row) {
        for (std::size_t at = 1; at <= row_bytes; at += sizeof(T)) {
          std::byte* x = &expected[row * to_stride + at];
          const T result = combine_plainly(load<T>(x), load<T>(&from[row * from_stride + at]), how);
          std::memcpy(x, &result, sizeof result);
        }
      }
      kernel({&to[1], to_stride, &from[1], from_stride, row_bytes, 3}, bytes_of(how.scale).data());
      ASSERT_TRUE(to == expected) << "rows of " << row_bytes << " bytes, elements of " << sizeof(T)
                                  << ", combine " << static_cast<int>(how.combine);
    }
  }

  template <class T>
  static Kernel kernel_for(const Accumulation<T>& how) {
    return accumulate_kernel(GetParam(), detail::accumulate_of<T>({}, how).action);
  }

  template <class T>
  void check_type() {
    std::vector<Accumulation<T>> ways{{}, {.scale = draw<T>()}, {.scale = -3}, {Combine::kReplace}};
    if (std::is_arithmetic_v<T>) ways.insert(ways.end(), {{Combine::kMin}, {Combine::kMax}});
    for (const Accumulation<T>& how : ways) expect_plain_result(kernel_for(how), how);
  }

 private:
  std::mt19937_64 random_;
};

TEST_P(Kernels, GiveTheBitsOfAScalarLoop) {
  check_type<std::int32_t>();
  check_type<std::int64_t>();
  check_type<float>();
  check_type<double>();
  check_type<std::complex<float>>();
  check_type<std::complex<double>>();
  expect_plain_result<std::uint8_t>(copy_kernel(GetParam()), {Combine::kReplace});
}

TEST_P(Kernels, MinAndMaxKeepTheTargetWhereEitherIsNotANumber) {
  for (const Combine combine : {Combine::kMin, Combine::kMax}) {
    std::vector<double> to(31, 1);
    std::vector<double> from(to.size(), std::numeric_limits<double>::quiet_NaN());
    for (std::size_t at = 0; at < to.size(); at += 2) std::swap(to[at], from[at]);
    kernel_for<double>({combine})(
        {reinterpret_cast<std::byte*>(to.data()), 0, reinterpret_cast<std::byte*>(from.data()), 0,
         to.size() * sizeof(double), 1},
        nullptr);
    for (std::size_t at = 0; at < to.size(); ++at) EXPECT_EQ(std::isnan(to[at]), at % 2 == 0);
  }
}

TEST_P(Kernels, DoNotExistForActionsThatMakeNoSense) {
  EXPECT_EQ(kernel_for<std::complex<double>>({Combine::kMax}), nullptr);
  EXPECT_EQ(kernel_for<double>({Combine::kReplace, 2}), nullptr);
  EXPECT_EQ(kernel_for<double>({static_cast<Combine>(9)}), nullptr);
  EXPECT_EQ(
      accumulate_kernel(GetParam(), {.type = detail::NumberType::kDouble, .element_bytes = 4}),
      nullptr);
}

constexpr std::array kSetNames{"Baseline", "Avx2", "Avx512"};

INSTANTIATE_TEST_SUITE_P(, Kernels,
                         testing::Values(InstructionSet::kBaseline, InstructionSet::kAvx2,
                                         InstructionSet::kAvx512),
                         [](const auto& test) { return kSetNames.at(test.index); });

}  // namespace
}  // namespace farside
