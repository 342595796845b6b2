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
  for (const std::size_t size : threshold_sizes(kMaxMediumBytes - 4)) {
    const std::vector<std::byte> back = echo.call(next_rank(), pattern(size, size)).get();
    ASSERT_EQ(back.size(), size);
    ASSERT_TRUE(has_pattern(back, size));
  }
  EXPECT_THAT([&] { echo.send(next_rank(), pattern(kMaxMediumBytes, 0)); },
              refuses(ErrorCode::kTooLarge, "the limit is 65536"));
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
