#include "fixture.hpp"

namespace farside::conformance {
namespace {

BarrierResult pass(const BarrierOptions& options) {
  job().barrier_notify(options);
  return job().barrier_wait();
}

TEST(Barrier, ShowsEveryEarlierWrite) {
  const Scoped<int> segment(2 * job().size());
  for (int round = 1; round <= 300; ++round) {
    const int half = round % 2 * job().size();
    for (int rank = 0; rank < job().size(); ++rank) {
      job().put(segment.at(rank, half + job().rank()), round);
    }
    job().barrier();
    for (int rank = 0; rank < job().size(); ++rank) ASSERT_EQ(segment.local()[half + rank], round);
  }
}

TEST(Barrier, TryIsEmptyUntilAllHaveNotified) {
  const Scoped<std::uint64_t> tried(1);
  const int last = job().size() - 1;
  if (job().rank() == last) job().wait_until(tried.at(last), Compare::kEqual, last);
  job().barrier_notify({.id = 7});
  if (job().rank() != last) {
    EXPECT_FALSE(job().barrier_try().has_value());
    job().atomic_add(tried.at(last), 1);
  }
  std::optional<BarrierResult> result;
  while (!(result = job().barrier_try())) sched_yield();
  EXPECT_EQ(result->id, 7U);
}

TEST(Barrier, AnAnonymousRankMatchesAnyIdAndLearnsIt) {
  for (int named = 0; named < job().size(); ++named) {
    for (const std::uint32_t id : {0U, 0xffff'ffffU}) {
      const BarrierResult result =
          pass(job().rank() == named ? BarrierOptions{.id = id} : BarrierOptions{});
      EXPECT_FALSE(result.mismatch);
      EXPECT_EQ(result.id, id);
    }
  }
  EXPECT_EQ(pass({}).id, std::nullopt);
}

TEST(Barrier, AMismatchIsReportedOnEveryRankAndOnlyOnce) {
  for (int odd = 0; odd < job().size(); ++odd) {
    EXPECT_EQ(pass({.id = job().rank() == odd ? 1 : 2}).mismatch, job().size() > 1);
    EXPECT_FALSE(pass({.id = 3}).mismatch);
    EXPECT_TRUE(pass({.force_mismatch = job().rank() == odd}).mismatch);
    EXPECT_FALSE(pass({}).mismatch);
  }
}

TEST(Barrier, HalvesOutOfOrderAreRefused) {
  EXPECT_THAT([] { job().barrier_wait(); },
              refuses(ErrorCode::kMisuse, "without a barrier_notify"));
  EXPECT_THAT([] { return job().barrier_try(); }, refuses(ErrorCode::kMisuse, "barrier_try"));
  job().barrier_notify();
  const auto unfinished = refuses(ErrorCode::kMisuse, "call barrier_wait first");
  EXPECT_THAT([] { job().barrier_notify(); }, unfinished);
  EXPECT_THAT([] { return job().allocate<int>(1); }, unfinished);
  EXPECT_FALSE(job().barrier_wait().mismatch);
}

TEST(Barrier, AgainstAnotherCollectiveIsAnErrorThatNamesBoth) {
  if (job().size() == 1) GTEST_SKIP() << "one rank cannot disagree";
  for (int odd = 0; odd < job().size(); ++odd) {
    EXPECT_THAT(
        [&] { job().rank() == odd ? static_cast<void>(job().allocate<int>(1)) : job().barrier(); },
        refuses(ErrorCode::kMismatch, odd == 0
                                          ? "rank 0 called allocate where rank 1 called barrier"
                                          : "rank 0 called barrier where rank " +
                                                std::to_string(odd) + " called allocate"));
  }
}

TEST(Quiesce, HandlesAllThatCameBeforeAndNothingAfter) {
  int handled = 0;
  const auto count = job().define(fresh_name(), [&](int /*from*/) { return ++handled; });
  for (int round = 1; round <= 30; ++round) {
    std::vector<Future<int>> futures;
    futures.reserve(job().size());
    for (int rank = 0; rank < job().size(); ++rank) futures.push_back(count.call(rank));
    job().quiesce();
    ASSERT_EQ(handled, round * job().size());
    for (const Future<int>& future : futures) ASSERT_TRUE(future.ready());
  }
}

TEST(ControlBarrier, RunsHandlersWhileItWaits) {
  const auto identity = job().define(fresh_name(), [](int /*from*/, int x) { return x; });
  if (job().rank() == 0) {
    EXPECT_EQ(identity.call(job().size() - 1, 5).get(), 5);
  }
  job().control_barrier("conformance", std::chrono::minutes(1));
}

TEST(Join, HappensOnce) {
  EXPECT_THAT([] { return join(); }, refuses(ErrorCode::kMisuse, "a second time"));
}

}  // namespace
}  // namespace farside::conformance
