#include <thread>

#include "fixture.hpp"

namespace farside::conformance {
namespace {

constexpr int kThreads = 3;

class SeveralThreads : public testing::Test {
 protected:
  void SetUp() override {
    if (!several_threads()) GTEST_SKIP() << "the job has joined with one thread";
  }

  template <class Body>
  static void on_each_thread(Body body) {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(body, thread);
  }
};

TEST_F(SeveralThreads, PutGetAndCountAtOnce) {
  constexpr int kRounds = 200;
  constexpr std::size_t kBytes = 20'000;
  const Scoped<std::byte> data(kThreads * kBytes);
  const Scoped<std::int64_t> counter(1);
  on_each_thread([&](int thread) {
    const auto own = data.at(next_rank(), thread * kBytes);
    for (int round = 0; round < kRounds; ++round) {
      std::vector<std::byte> seen(round * 97 % kBytes);
      job().put(own, pattern(seen.size(), round + thread));
      if (round % 3 == 0) job().flush();
      job().get(own, seen);
      ASSERT_TRUE(has_pattern(seen, round + thread));
      job().fetch_add(counter.at(0), 1);
    }
  });
  job().barrier();
  EXPECT_EQ(job().get(counter.at(0)), kRounds * kThreads * job().size());
}

TEST_F(SeveralThreads, EachKeepsItsOwnOrderAndGetsItsOwnResults) {
  constexpr int kEach = 2000;
  HandlerLock lock;
  long guarded = 0;
  std::vector<int> expected(job().size() * kThreads);
  const auto step = job().define(fresh_name(), [&](int from, int thread, int number) {
    EXPECT_EQ(number, expected[from * kThreads + thread]++);
    const std::lock_guard held(lock);
    ++guarded;
    return number * kThreads + thread;
  });
  on_each_thread([&](int thread) {
    for (int number = 0; number < kEach; ++number) {
      for (int rank = 0; rank < job().size(); ++rank) {
        if (number % 40 != 0) {
          step.send(rank, thread, number);
        } else {
          ASSERT_EQ(step.call(rank, thread, number).get(), number * kThreads + thread);
        }
      }
      const std::lock_guard held(lock);
      ++guarded;
    }
  });
  job().quiesce();
  EXPECT_EQ(guarded, kEach * kThreads * (job().size() + 1));
}

TEST_F(SeveralThreads, OneMayCommunicateWhileAnotherIsInCollectives) {
  const auto echo = job().define(fresh_name(), [](int /*from*/, int x) { return x; });
  const Scoped<int> stable(1);
  on_each_thread([&](int thread) {
    for (int round = 0; round < 100; ++round) {
      if (thread == 0) {
        job().barrier();
        if (round % 10 == 0) static_cast<void>(job().allocate<int>(1));
      } else {
        ASSERT_EQ(echo.call(next_rank(), round).get(), round);
        job().atomic_add(stable.at(next_rank()), 1);
      }
    }
  });
  job().barrier();
  EXPECT_EQ(stable.local()[0], 100 * (kThreads - 1));
}

TEST_F(SeveralThreads, AHandlerLocksHolderNeverWaitsForARunningHandler) {
  HandlerLock lock;
  std::atomic<bool> running = false;
  const auto contend = job().define(fresh_name(), [&](int /*from*/) {
    running = true;
    const std::lock_guard held(lock);
  });
  const Team team = job().duplicate();
  Future<void> dropped = contend.call(job().rank());
  std::unique_lock held(lock);
  std::jthread poller([&] {
    while (!running) job().poll();
  });
  while (!running) std::this_thread::yield();
  EXPECT_EQ(team.job_rank(team.rank()), job().rank());
  dropped = {};
  EXPECT_THAT([] { job().name_opcode(1, "one"); }, refuses(ErrorCode::kMisuse, "HandlerLock"));
  held.unlock();
  poller.join();
  contend.call(job().rank()).get();
  job().quiesce();
  job().free(team);
}

TEST(HandlerLockBetweenThreads, TryLockFailsWhileAnotherHoldsIt) {
  HandlerLock lock;
  lock.lock();
  std::jthread([&] { EXPECT_FALSE(lock.try_lock()); }).join();
  lock.unlock();
  std::jthread([&] {
    ASSERT_TRUE(lock.try_lock());
    lock.unlock();
  }).join();
}

}  // namespace
}  // namespace farside::conformance
