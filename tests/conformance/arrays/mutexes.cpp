// Mutexes and the task counter.

#include <mutex>
#include <thread>

#include "../ranks/fixture.hpp"

namespace farside::conformance {
namespace {

TEST(Mutex, TryLockFailsExactlyWhileAnotherHoldsIt) {
  const Mutexes mutexes = job().allocate_mutexes(2);
  const int home = job().size() - 1;
  for (int holder = 0; holder < job().size(); ++holder) {
    if (job().rank() == holder) {
      ASSERT_TRUE(mutexes.at(home, 1).try_lock());
    }
    job().barrier();
    if (job().rank() != holder) {
      EXPECT_FALSE(mutexes.at(home, 1).try_lock());
    }
    ASSERT_TRUE(mutexes.at(job().rank(), 0).try_lock());
    mutexes.at(job().rank(), 0).unlock();
    job().barrier();
    if (job().rank() == holder) mutexes.at(home, 1).unlock();
    job().barrier();
  }
  job().free(mutexes);
}

TEST(Mutex, WaitersGetItInTheOrderInWhichTheyAsked) {
  const Mutexes mutexes = job().allocate_mutexes(1);
  const TaskCounter turns = job().allocate_counter();
  const Mutex mutex = mutexes.at(0);
  bool invited = false;
  bool asking = false;
  // Once `asking` is set, the only Farside call that can run this is `lock`, as it waits.
  const auto invite = job().define(fresh_name(), [&](int /*from*/) {
    invited = true;
    return asking;
  });
  if (job().rank() == 0) {
    mutex.lock();
    for (int rank = job().size() - 1; rank > 0; --rank) {
      while (!invite.call(rank).get()) std::this_thread::yield();
    }
    mutex.unlock();  // and it asks again at once, which must not overtake the others
  } else {
    job().wait_until([&] { return invited; });
    asking = true;
  }
  mutex.lock();
  EXPECT_EQ(turns.next(), job().size() - 1 - job().rank());
  mutex.unlock();
  job().free(turns);
  job().free(mutexes);
}

TEST(Mutex, ItsNextHolderSeesWritesToAnyRank) {
  constexpr int kTurns = 6;
  // So large that its end would still be on its way if `unlock` did not wait for it.
  constexpr std::size_t kWords = 500'000;
  const int last = job().size() - 1;
  const Mutexes mutexes = job().allocate_mutexes(1);
  const Scoped<std::int64_t> count(1);
  const Scoped<std::int64_t> words(job().rank() == last ? kWords : 0);
  Mutex mutex = mutexes.at(0);
  std::vector<std::int64_t> copies(kWords);
  for (int turn = 0; turn < kTurns; ++turn) {
    const std::lock_guard held(mutex);
    const std::int64_t seen = job().get(words.at(last, kWords - 1));
    ASSERT_EQ(seen, job().get(count.at(0)));
    job().put(count.at(0), seen + 1);
    std::fill(copies.begin(), copies.end(), seen + 1);
    job().put_implicit(words.at(last), copies);
  }
  job().barrier();
  EXPECT_EQ(job().get(count.at(0)), kTurns * job().size());
  job().free(mutexes);
}

TEST(Mutex, NeedsNothingOfItsHome) {
  if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  const int home = job().size() - 1;
  const Mutexes mutexes = job().allocate_mutexes(job().rank() == home ? 1 : 0);
  const Scoped<std::uint64_t> words(2);
  if (job().rank() == home) {
    compute_until_set(words.local()[0]);
    EXPECT_EQ(words.local()[1], home);
  } else {
    mutexes.at(home).lock();
    const std::uint64_t visitors = job().get(words.at(home, 1)) + 1;
    job().put(words.at(home, 1), visitors);
    mutexes.at(home).unlock();
    if (std::cmp_equal(visitors, home)) job().atomic_store(words.at(home, 0), 1);
  }
  job().free(mutexes);
}

TEST(Mutex, BelongsToAThread) {
  if (!several_threads()) GTEST_SKIP() << "needs Threads::kMultiple";
  constexpr int kLockers = 3;
  constexpr int kTurns = 20;
  const Mutexes mutexes = job().allocate_mutexes(1);
  const Scoped<int> count(1);
  Mutex mutex = mutexes.at(0);
  {
    const std::lock_guard held(mutex);
    std::thread([&] {
      EXPECT_FALSE(mutex.try_lock());
      EXPECT_THAT([&] { mutex.unlock(); }, refuses(ErrorCode::kMisuse, "does not hold"));
    }).join();
  }
  std::vector<std::jthread> threads(kLockers);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int turn = 0; turn < kTurns; ++turn) {
        const std::lock_guard held(mutex);
        job().put(count.at(0), job().get(count.at(0)) + 1);
      }
    });
  }
  threads.clear();
  job().barrier();
  EXPECT_EQ(job().get(count.at(0)), kLockers * kTurns * job().size());
  job().free(mutexes);
}

TEST(Mutex, RefusesMisuseAndStillWorks) {
  using enum ErrorCode;
  const Mutexes mutexes = job().allocate_mutexes(job().rank() + 1);
  EXPECT_EQ(mutexes.size(next_rank()), next_rank() + 1);
  const Mutex mutex = mutexes.at(next_rank());
  const auto expect_refusal = [](const std::function<void()>& call, ErrorCode code,
                                 const char* text) { EXPECT_THAT(call, refuses(code, text)); };
  expect_refusal([&] { mutex.unlock(); }, kMisuse, "does not hold");
  mutex.lock();
  expect_refusal([&] { mutex.lock(); }, kMisuse, "holds already");
  expect_refusal([&] { static_cast<void>(mutex.try_lock()); }, kMisuse, "holds already");
  job().barrier();
  if (job().size() > 1) {
    expect_refusal([&] { mutexes.at(job().rank()).unlock(); }, kMisuse, "does not hold");
  }
  mutex.unlock();
  expect_refusal([&] { mutex.unlock(); }, kMisuse, "does not hold");
  expect_refusal([&] { mutexes.at(0, 1).lock(); }, kOutOfRange, "mutex 1 of rank 0");
  expect_refusal([&] { mutexes.at(job().size()).lock(); }, kOutOfRange, "rank");
  EXPECT_TRUE(mutex.try_lock());
  job().free(mutexes);
  expect_refusal([&] { mutex.unlock(); }, kStaleHandle, "");
  expect_refusal([] { Mutex().lock(); }, kStaleHandle, "");
}

TEST(Mutex, ARankMayHoldUpToTheStatedNumber) {
  if (job().size() > 1) GTEST_SKIP() << "the limit is a rank's own, so one rank shows it";
  const Mutexes mutexes = job().allocate_mutexes(Mutex::kMaxHeld + 1);
  for (std::uint32_t index = 0; index < Mutex::kMaxHeld; ++index) mutexes.at(0, index).lock();
  const Mutex one_more = mutexes.at(0, Mutex::kMaxHeld);
  EXPECT_THAT([&] { one_more.lock(); }, refuses(ErrorCode::kExhausted, "limit"));
  mutexes.at(0, 7).unlock();
  EXPECT_TRUE(one_more.try_lock());
  job().free(mutexes);
}

TEST(TaskCounter, HandsOutRangesAndStartsAgain) {
  const TaskCounter counter = job().allocate_counter(job().size() - 1);
  for (int round = 0; round < 3; ++round) {
    const std::int64_t first = counter.next(10);
    EXPECT_EQ(first % 10, 0);
    EXPECT_LT(first, 10 * job().size());
    job().barrier();
    EXPECT_EQ(counter.next(0), 10 * job().size());
    counter.reset();
  }
  job().free(counter);
  EXPECT_THAT([&] { return counter.next(); }, refuses(ErrorCode::kStaleHandle, ""));
  EXPECT_THAT([] { return job().allocate_counter(job().size()); },
              refuses(ErrorCode::kOutOfRange, "allocate_counter"));
}

}  // namespace
}  // namespace farside::conformance
