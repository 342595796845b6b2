#include <algorithm>
#include <limits>

#include "fixture.hpp"

namespace farside::conformance {
namespace {

template <class T>
class Atomics : public testing::Test {};
using Words = testing::Types<std::int32_t, std::uint32_t, std::int64_t, std::uint64_t>;
TYPED_TEST_SUITE(Atomics, Words);

TYPED_TEST(Atomics, FetchingOnesReturnTheEarlierValue) {
  const Scoped<TypeParam> segment(3);
  const auto word = segment.at(next_rank(), 1);
  constexpr TypeParam kMost = std::numeric_limits<TypeParam>::max();
  EXPECT_EQ(job().swap(word, 0b1100), TypeParam{0});
  EXPECT_EQ(job().fetch_and(word, 0b0110), TypeParam{0b1100});
  EXPECT_EQ(job().fetch_or(word, 0b0101), TypeParam{0b0100});
  EXPECT_EQ(job().fetch_xor(word, 0b0011), TypeParam{0b0101});
  EXPECT_EQ(job().compare_swap(word, 1, 99), TypeParam{0b0110});
  EXPECT_EQ(job().compare_swap(word, 0b0110, kMost), TypeParam{0b0110});
  EXPECT_EQ(job().fetch_add(word, 1), kMost);
  EXPECT_EQ(job().atomic_load(word), std::numeric_limits<TypeParam>::min());
  job().barrier();
  EXPECT_EQ(segment.local()[0], TypeParam{0});
  EXPECT_EQ(segment.local()[2], TypeParam{0});
}

TYPED_TEST(Atomics, NonFetchingOnesTakeEffectInOrder) {
  const Scoped<TypeParam> segment(1);
  const auto word = segment.at(next_rank());
  job().atomic_store(word, 0b1100);
  job().atomic_and(word, 0b0110);
  job().atomic_or(word, 0b0101);
  job().atomic_xor(word, 0b0011);
  job().atomic_compare_store(word, 1, 99);
  job().atomic_compare_store(word, 0b0110, 40);
  job().atomic_add(word, static_cast<TypeParam>(-3));
  job().barrier();
  EXPECT_EQ(segment.local()[0], TypeParam{37});
}

template <class T>
void check_arithmetic() {
  const Scoped<T> segment(3);
  const auto number = segment.at(next_rank(), 1);
  const auto half = static_cast<T>(1.5);
  job().atomic_store(number, half);
  job().atomic_multiply(number, 4);
  job().atomic_max(number, 2);
  job().atomic_min(number, 100);
  EXPECT_EQ(job().fetch_add(number, half), 4 * half);
  EXPECT_EQ(job().fetch_multiply(number, 2), 5 * half);
  EXPECT_EQ(job().fetch_max(number, 50), 10 * half);
  EXPECT_EQ(job().fetch_min(number, static_cast<T>(-1)), T{50});
  std::array<T, 3> earlier{};
  job().fetch_max_async(number, 60, earlier[0]).wait();
  job().fetch_min_async(number, 7, earlier[1]).wait();
  job().fetch_multiply_async(number, 3, earlier[2]).wait();
  EXPECT_THAT(earlier, testing::ElementsAre(std::min<T>(50, static_cast<T>(-1)), 60, 7));
  EXPECT_EQ(job().compare_swap(number, 21, half), T{21});
  job().barrier();
  EXPECT_THAT(segment.local(), testing::ElementsAre(0, half, 0));
}

TYPED_TEST(Atomics, MultiplyAndCompareAsTheirTypeDoes) { check_arithmetic<TypeParam>(); }

TEST(FloatAtomics, MultiplyAndCompareAsTheirTypeDoes) {
  check_arithmetic<float>();
  check_arithmetic<double>();
}

TEST(FloatAtomics, LoseNoUpdateBesideAccumulates) {
  constexpr int kEach = 2000;
  const Scoped<double> sum(1);
  const double quarter = 0.25;
  for (int turn = 0; turn < kEach; ++turn) {
    job().atomic_add(sum.at(0), quarter);
    job().accumulate(sum.at(0), std::span(&quarter, 1));
  }
  job().barrier();
  EXPECT_EQ(job().atomic_load(sum.at(0)), 2 * quarter * kEach * job().size());
}

TYPED_TEST(Atomics, NearAndFarCallersGetUniqueTickets) {
  constexpr int kEach = 300;
  const int total = kEach * job().size();
  const Scoped<TypeParam> counters(2);
  const Scoped<std::int32_t> claims(total);
  for (int turn = 0; turn < kEach; ++turn) {
    job().atomic_add(claims.at(0, job().fetch_add(counters.at(0, 0), 1)), 1);
    for (int extra = 0; extra < 20; ++extra) job().atomic_add(counters.at(0, 1), 1);
  }
  job().barrier();
  if (job().rank() != 0) return;
  EXPECT_EQ(std::count(claims.local().begin(), claims.local().end(), 1), total);
  EXPECT_EQ(counters.local()[1], static_cast<TypeParam>(20 * total));
}

TYPED_TEST(Atomics, MustBeAlignedAndInBounds) {
  const Scoped<std::byte> segment(64);
  EXPECT_THAT([&] { job().fetch_add(segment.at(next_rank(), 2).template as<TypeParam>(), 1); },
              refuses(ErrorCode::kInvalidArgument, "not aligned"));
  EXPECT_THAT([&] { job().atomic_add(segment.at(next_rank(), 64).template as<TypeParam>(), 1); },
              refuses(ErrorCode::kOutOfRange, "is outside"));
  job().barrier();
  EXPECT_TRUE(all_zero(segment.local()));
}

TEST(Signals, ShowTheirData) {
  constexpr std::size_t kLargest = 1'200'000;
  const Scoped<std::byte> data(kLargest);
  const Scoped<std::uint32_t> signal(1);
  std::uint32_t count = 0;
  for (const std::size_t size : threshold_sizes(kLargest)) {
    ++count;
    const bool adds = count % 2 == 0;
    job().put_signal(data.at(next_rank()), pattern(size, count), signal.at(next_rank()),
                     adds ? 1 : count, adds ? Signal::kAdd : Signal::kSet);
    ASSERT_EQ(job().wait_until(signal.at(job().rank()), Compare::kGreaterEqual, count), count);
    ASSERT_TRUE(has_pattern(data.local().first(size), count));
    job().barrier();
  }
}

TEST(Signals, ABadOneWritesNoData) {
  const Scoped<std::uint64_t> segment(2);
  const std::vector<std::uint64_t> data{9};
  EXPECT_THAT(
      [&] { job().put_signal(segment.at(next_rank()), data, segment.at(next_rank(), 2), 1); },
      refuses(ErrorCode::kOutOfRange, "put_signal's signal"));
  if (job().size() > 1) {
    EXPECT_THAT([&] { job().put_signal(segment.at(0), data, segment.at(1, 1), 1); },
                refuses(ErrorCode::kInvalidArgument, "they must be at one rank"));
    EXPECT_THAT([&] { job().wait_until(segment.at(next_rank()), Compare::kEqual, 0); },
                refuses(ErrorCode::kInvalidArgument, "only on its own"));
  }
  job().barrier();
  EXPECT_TRUE(all_zero(std::as_bytes(segment.local())));
}

TEST(WaitUntil, ComparesWithTheWordsSign) {
  const Scoped<std::int32_t> segment(1);
  const auto own = segment.at(job().rank());
  job().atomic_store(segment.at(next_rank()), -5);
  EXPECT_EQ(job().wait_until(own, Compare::kLess, 0), -5);
  EXPECT_EQ(job().wait_until(own, Compare::kLessEqual, -5), -5);
  EXPECT_EQ(job().wait_until(own, Compare::kGreater, -6), -5);
  EXPECT_EQ(job().wait_until(own, Compare::kNotEqual, 0), -5);
}

}  // namespace
}  // namespace farside::conformance
