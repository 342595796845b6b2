// What must happen while a rank computes or sleeps. A fault here shows as a hang.

#include <chrono>
#include <thread>

#include "fixture.hpp"
#include "transport/shm/mailbox.hpp"

namespace farside::conformance {
namespace {

/// Long enough for a waiting rank to fall asleep. No result depends on it.
void let_others_sleep() { std::this_thread::sleep_for(std::chrono::milliseconds(15)); }

class Progress : public testing::Test {
 protected:
  void SetUp() override {
    if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  }

  const int last = job().size() - 1;
};

TEST_F(Progress, MemoryIsServedWhileItsOwnerComputes) {
  constexpr std::size_t kBytes = 2'000'000;
  const Scoped<std::uint64_t> words(2);
  const Scoped<std::byte> data(kBytes);
  if (job().rank() == last) compute_until_set(words.local()[0]);
  if (job().rank() != 0) return;
  job().put(data.at(last), pattern(kBytes, 3));
  job().flush(last);
  std::vector<std::byte> seen(kBytes);
  job().get(data.at(last), seen);
  EXPECT_TRUE(has_pattern(seen, 3));
  for (std::uint64_t turn = 0; turn < 10; ++turn) {
    EXPECT_EQ(job().fetch_add(words.at(last, 1), 1), turn);
  }
  job().atomic_store(words.at(last, 0), 1);
}

TEST_F(Progress, WhatIsBufferedLeavesWhileItsSenderComputes) {
  constexpr int kMessages = 10;
  const Scoped<std::uint64_t> done(1);
  const Scoped<std::byte> data(4'000'000);
  const std::vector<std::byte> source = pattern(data.local().size(), 8);
  int received = 0;
  const auto count = job().define(fresh_name(), [&](int /*from*/) { ++received; });
  if (job().rank() == 0) {
    job().put_implicit(data.at(last), source);
    job().atomic_add(done.at(last), 1);
    for (int sent = 0; sent < kMessages; ++sent) count.send(last);
    job().put_implicit(data.at(last), source);
    job().atomic_add(done.at(last), 1);
    compute_until_set(done.local()[0]);
  } else if (job().rank() == last) {
    job().wait_until([&] { return received == kMessages; });
    job().wait_until(done.at(last), Compare::kEqual, 2);
    EXPECT_TRUE(has_pattern(data.local(), 8));
    job().atomic_store(done.at(0), 1);
  }
  job().quiesce();
}

TEST_F(Progress, UnhandledRequestsDoNotHoldUpAGet) {
  const Scoped<std::uint64_t> words(2);
  int received = 0;
  const auto count = job().define(fresh_name(), [&](int /*from*/) { ++received; });
  if (job().rank() == last) {
    words.local()[1] = 77;
    job().atomic_store(words.at(0, 0), 1);
    compute_until_set(words.local()[0]);
    EXPECT_EQ(received, 0) << "a handler ran outside a Farside call";
  } else if (job().rank() == 0) {
    job().wait_until(words.at(0, 0), Compare::kEqual, 1);
    let_others_sleep();
    for (int sent = 0; sent < 200; ++sent) count.send(last);
    EXPECT_EQ(job().get(words.at(last, 1)), 77U);
    job().atomic_store(words.at(last, 0), 1);
  }
  job().quiesce();
  EXPECT_EQ(received, job().rank() == last ? 200 : 0);
}

TEST_F(Progress, ASplitBarrierCompletesWhileAllButOneCompute) {
  const Scoped<std::uint64_t> passed(1);
  if (job().rank() == last) let_others_sleep();
  job().barrier_notify();
  if (job().rank() == last) {
    job().barrier_wait();
    for (int rank = 0; rank < last; ++rank) job().atomic_store(passed.at(rank), 1);
  } else {
    compute_until_set(passed.local()[0]);
    EXPECT_FALSE(job().barrier_wait().mismatch);
  }
}

TEST_F(Progress, ASleepingWaitNoticesAPlainPut) {
  const Scoped<std::uint64_t> word(1);
  if (job().rank() == 0) {
    let_others_sleep();
    job().put(word.at(last), 1);
  } else if (job().rank() == last) {
    EXPECT_EQ(job().wait_until(word.at(last), Compare::kGreater, 0), 1U);
  }
}

TEST_F(Progress, ARankThatComputesHoldsUpNoMessageToAnother) {
  if (job().size() < 3) GTEST_SKIP() << "needs a third rank";
  constexpr std::size_t kBytes = 5000;
  const Scoped<std::uint64_t> go(1);
  const auto take = job().define(fresh_name(), [](int /*from*/, std::span<const std::byte> data) {
    return has_pattern(data, 4) ? data.size() : 0;
  });
  if (job().rank() == 1) {
    job().atomic_store(go.at(0), 1);
    compute_until_set(go.local()[0]);
  } else if (job().rank() == 0) {
    job().wait_until(go.at(0), Compare::kEqual, 1);
    const std::vector<std::byte> data = pattern(kBytes, 4);
    for (std::size_t sent = 0; sent <= shm::kCellClasses.back().count; ++sent) take.send(1, data);
    for (int sent = 0; sent < 3; ++sent) EXPECT_EQ(take.call(last, data).get(), kBytes);
    job().atomic_store(go.at(1), 1);
  }
  job().quiesce();
}

TEST_F(Progress, PollingAloneSendsWhatWaitsBehindABusyWire) {
  const Scoped<std::byte> data(8 << 20);
  const std::vector<std::byte> source(data.local().size());
  const auto echo = job().define(fresh_name(), [](int /*from*/, int value) { return value; });
  for (int round = 0; round < 3; ++round) {
    job().put(data.at(next_rank()), source);
    Future<int> answer = echo.call(next_rank(), round);
    while (!answer.ready()) std::this_thread::yield();
    EXPECT_EQ(answer.get(), round);
  }
  job().quiesce();
}

}  // namespace
}  // namespace farside::conformance
