#include <numeric>

#include "fixture.hpp"

namespace farside::conformance {
namespace {

struct Particle {
  char kind;
  double mass;
};

TEST(TypedMessages, CarryValuesSpansAndStrings) {
  const auto describe =
      job().define(fresh_name(), [](int from, char tag, std::span<const double> values,
                                    const Particle& particle, std::string_view text, short last) {
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(values.data()) % alignof(double), 0U);
        const double sum = std::accumulate(values.begin(), values.end(), particle.mass);
        return std::to_string(from) + tag + particle.kind + std::string(text) +
               std::to_string(static_cast<int>(sum) + last);
      });
  const std::vector<double> values{1, 2, 3};
  const std::string own = std::to_string(job().rank());
  EXPECT_EQ(describe.call(next_rank(), ':', values, {'e', 10}, " has ", 100).get(),
            own + ":e has 116");
  EXPECT_EQ(describe.call(next_rank(), ':', {}, {'p', 1}, "", 0).get(), own + ":p1");
}

TEST(TypedMessages, ReturnSpansOfEverySize) {
  const auto echo = job().define(
      fresh_name(), [](int /*from*/, std::span<const std::byte> data) { return data; });
  std::vector<std::size_t> sizes = threshold_sizes(kMaxMediumBytes);
  // The count of elements comes before them.
  sizes.insert(sizes.end(), {kMaxMediumBytes - 8, kMaxMediumBytes - 7, 2 * kMaxMediumBytes - 8,
                             9 * kMaxMediumBytes + 1});
  for (const std::size_t size : sizes) {
    const std::vector<std::byte> back = echo.call(next_rank(), pattern(size, size)).get();
    ASSERT_EQ(back.size(), size);
    ASSERT_TRUE(has_pattern(back, size));
  }
}

TEST(TypedMessages, LargeAndSmallOnesKeepTheirOrder) {
  std::vector<std::size_t> seen;
  const auto note = job().define(fresh_name(), [&](int /*from*/, std::span<const std::byte> data) {
    EXPECT_TRUE(has_pattern(data, data.size()));
    seen.push_back(data.size());
  });
  const std::vector<std::size_t> sizes{300'000, 1, 70'000, 0, 200'000};
  for (const std::size_t size : sizes) note.send(next_rank(), pattern(size, size));
  job().quiesce();
  EXPECT_EQ(seen, sizes);
}

TEST(TypedMessages, WaitAnyFindsEachResultOnce) {
  const auto negate = job().define(fresh_name(), [](int /*from*/, int x) { return -x; });
  std::vector<Future<int>> futures(20);
  for (int x = 0; x < 20; ++x) futures[x] = negate.call(x % job().size(), x);
  for (int taken = 0; taken < 20; ++taken) {
    const std::size_t position = job().wait_any(futures);
    ASSERT_TRUE(futures[position].valid());
    EXPECT_EQ(futures[position].get(), -static_cast<int>(position));
  }
  EXPECT_THAT([&] { job().wait_any(futures); }, refuses(ErrorCode::kStaleHandle, "no future"));
}

TEST(TypedMessages, WaitAnyPassesOverARankThatComputes) {
  if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  const auto who = job().define(fresh_name(), [](int /*from*/) { return job().rank(); });
  const Scoped<std::uint64_t> words(2);
  if (job().rank() == 1) {
    job().atomic_store(words.at(0, 1), 1);
    compute_until_set(words.local()[0]);
  } else if (job().rank() == 0) {
    job().wait_until(words.at(0, 1), Compare::kEqual, 1);
    std::array futures{who.call(1), who.call(0)};
    EXPECT_EQ(job().wait_any(futures), 1U);
    EXPECT_EQ(futures[1].get(), 0);
    EXPECT_EQ(job().wait_any_for(futures, std::chrono::milliseconds(2)), std::nullopt);
    job().atomic_store(words.at(1), 1);
    EXPECT_EQ(job().wait_any(futures), 0U);
  }
}

TEST(TypedMessages, ManyFuturesMayBeTakenInAnyOrderOrDropped) {
  int served = 0;
  const auto square = job().define(fresh_name(), [&](int /*from*/, long x) {
    ++served;
    return x * x;
  });
  constexpr long kCalls = 2000;
  std::vector<Future<long>> futures;
  for (long x = 0; x < kCalls; ++x) {
    static_cast<void>(square.call(static_cast<int>(x % job().size()), -1));
    futures.push_back(square.call(next_rank(), x));
  }
  while (!futures.back().ready()) sched_yield();
  for (long x = kCalls - 1; x >= 0; --x) ASSERT_EQ(futures[x].get(), x * x);
  EXPECT_THAT([&] { futures[0].get(); }, refuses(ErrorCode::kStaleHandle, "has been taken"));
  job().quiesce();
  EXPECT_GE(served, kCalls);
}

TEST(TypedMessages, AVoidCallSaysWhenItsHandlerHasRun) {
  const Scoped<int> flag(1);
  const auto set =
      job().define(fresh_name(), [&](int /*from*/, int value) { flag.local()[0] = value; });
  set.call(next_rank(), 42).get();
  EXPECT_EQ(job().get(flag.at(next_rank())), 42);
}

TEST(TypedMessages, GlobalPointersMeanTheSameOnEveryRank) {
  const Scoped<int> segment(5);
  const auto where =
      job().define(fresh_name(), [&](int /*from*/) { return segment.at(job().rank(), 3); });
  job().put(where.call(next_rank()).get(), 9);
  job().barrier();
  EXPECT_EQ(segment.local()[3], 9);
}

TEST(TypedMessages, NoHandlerRunsBeforeDefineOrAllocateHasReturned) {
  for (int round = 0; round < 20; ++round) {
    int stage = 0;
    const auto expect =
        job().define(fresh_name(), [&](int /*from*/, int least) { EXPECT_GE(stage, least); });
    stage = 1;
    for (int rank = 0; rank < job().size(); ++rank) expect.send(rank, 1);
    const Scoped<int> segment(1);
    stage = 2;
    for (int rank = 0; rank < job().size(); ++rank) expect.send(rank, 2);
  }
}

TEST(TypedMessages, BadDefinitionsAndHandlesAreRefused) {
  const auto nothing = [](int /*from*/) {};
  const std::string name = fresh_name();
  const auto defined = job().define(name, nothing);
  EXPECT_THAT([&] { return job().define(name, nothing); },
              refuses(ErrorCode::kAlreadyExists, "defined twice"));
  EXPECT_THAT([&] { return job().define(std::string(254, 'n'), nothing); },
              refuses(ErrorCode::kTooLarge, "254 bytes"));
  EXPECT_THAT([] { Handler<void()>().send(0); }, refuses(ErrorCode::kUnknownHandler, "define"));
  EXPECT_THAT([&] { defined.send(-1); }, refuses(ErrorCode::kOutOfRange, "rank -1"));
  if (job().size() == 1) return;
  EXPECT_THAT([&] { return job().define(job().rank() == 0 ? "one" : "other", nothing); },
              refuses(ErrorCode::kMismatch, "another name"));
  EXPECT_THAT(
      [&] {
        job().rank() == 0 ? static_cast<void>(job().define("typed", [](int, char) {}))
                          : static_cast<void>(job().define("typed", [](int, long) {}));
      },
      refuses(ErrorCode::kMismatch, "other types"));
}

TEST(TypedMessages, RanksMustAgreeOnTypesOfOneSizeToo) {
  if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  const auto expect_refusal = [](auto first, auto others) {
    const std::string name = fresh_name();
    EXPECT_THAT(
        [&] {
          job().rank() == 0 ? static_cast<void>(job().define(name, first))
                            : static_cast<void>(job().define(name, others));
        },
        refuses(ErrorCode::kMismatch, "other types"));
  };
  expect_refusal([](int, float) {}, [](int, int) {});
  expect_refusal([](int, std::string_view) {}, [](int, std::span<const double>) {});
}

}  // namespace
}  // namespace farside::conformance
