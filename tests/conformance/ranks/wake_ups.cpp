// Every sleep has a time limit, which hides a wake-up that is missing. So this program has its own
// `syscall`, through which the library sleeps and wakes: it can lengthen the limits, and counts the
// sleeps that reach them.

#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <functional>
#include <mutex>
#include <thread>

#include "fixture.hpp"

namespace farside::conformance {
namespace {

/// What replaces the limit of a doorbell's sleep, unless it is 0.
std::atomic<long> stretched_limit_ms = 0;
std::atomic<bool> drops_wake_ups = false;
std::atomic<int> limits_reached = 0;
std::atomic<int> sleeps_begun = 0;
std::atomic<int> sleepers = 0;
std::atomic<bool> had_two_sleepers = false;

long system_call(long number, const std::array<long, 6>& with) {
  static const auto real = reinterpret_cast<decltype(&syscall)>(dlsym(RTLD_NEXT, "syscall"));
  return real(number, with[0], with[1], with[2], with[3], with[4], with[5]);
}

long sleep_at_doorbell(std::array<long, 6> with) {
  // A wait's first sleep is short, since a ring may have crossed its announcement.
  const bool is_first = reinterpret_cast<const timespec*>(with[3])->tv_nsec <= 1'000'000;
  const long limit_ms = is_first ? 0 : stretched_limit_ms.load();
  const timespec longer{limit_ms / 1000, limit_ms % 1000 * 1'000'000};
  if (limit_ms != 0) with[3] = reinterpret_cast<long>(&longer);
  ++sleeps_begun;
  if (++sleepers > 1) had_two_sleepers = true;
  const long result = system_call(SYS_futex, with);
  if (limit_ms != 0 && result != 0 && errno == ETIMEDOUT) ++limits_reached;
  --sleepers;
  return result;
}

/// Rank 0 does `arrive` after `pause_ms`, while the last rank is in `wait`. Returns the limits that
/// were reached, which is 0 also if that rank has not yet fallen asleep.
int count_missed_wake_ups(long pause_ms, long limit_ms, const std::function<void()>& arrive,
                          const std::function<void()>& wait) {
  job().quiesce();
  limits_reached = 0;
  if (job().rank() == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
    arrive();
  } else if (job().rank() == job().size() - 1) {
    stretched_limit_ms = limit_ms;
    wait();
    stretched_limit_ms = 0;
  }
  return limits_reached;
}

class WakeUps : public testing::Test {
 protected:
  void SetUp() override {
    if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  }
  const int last = job().size() - 1;
};

TEST_F(WakeUps, EveryKindOfArrivalEndsASleepingWait) {
  const Scoped<std::uint64_t> words(2);
  const Scoped<std::uint64_t> awake(1);
  const Mutexes mutexes = job().allocate_mutexes(1);
  const std::optional<Team> pair =
      job().split(job().rank() % last == 0 ? std::optional<std::int64_t>(0) : std::nullopt);
  bool poked = false;
  const auto poke = job().define(fresh_name(), [&](int /*from*/) { poked = true; });
  const GlobalPtr<std::uint64_t> word = words.at(last);
  std::uint64_t round = 0;
  const auto expect_wake_up = [&](const char* kind, const auto& arrive, const auto& wait) {
    ++round;
    const int missed = count_missed_wake_ups(10, 20'000, arrive, wait);
    EXPECT_EQ(missed, 0) << kind << " has not woken the sleeper";
    // No rank goes on, which would ring the sleeper's doorbell, before that has woken.
    for (int rank = 0; job().rank() == last && rank <= last; ++rank) {
      job().atomic_store(awake.at(rank), round);
    }
    job().wait_until(awake.at(job().rank()), Compare::kEqual, round);
  };

  expect_wake_up(
      "an atomic", [&] { job().atomic_add(word, 1); },
      [&] { job().wait_until(word, Compare::kEqual, 1); });
  expect_wake_up(
      "a signal", [&] { job().put_signal(word + 1, std::array{round}, word, 2); },
      [&] { job().wait_until(word, Compare::kEqual, 2); });
  expect_wake_up(
      "a request", [&] { poke.send(last); }, [&] { job().wait_until([&] { return poked; }); });
  expect_wake_up(
      "a reply", [&] { job().wait_until([&] { return poked; }); }, [&] { poke.call(0).get(); });
  expect_wake_up(
      "a tagged message", [&] { job().send(last, 77); },
      [&] { std::ignore = job().receive({.opcode = 77}); });
  const auto barrier = [&] { pair->barrier(); };
  expect_wake_up("a barrier", barrier, barrier);
  const auto all_reduce = [&] { EXPECT_EQ(pair->all_reduce(1, Sum{}), 2); };
  expect_wake_up("a collective", all_reduce, all_reduce);
  const Mutex mutex = mutexes.at(last);
  if (job().rank() == 0) mutex.lock();
  expect_wake_up(
      "an unlock", [&] { mutex.unlock(); }, [&] { const std::lock_guard held(mutex); });

  if (pair) job().free(*pair);
  job().free(mutexes);
}

TEST_F(WakeUps, ThatAreLeftOutAreNoticed) {
  const Scoped<std::uint64_t> word(1);
  const auto without_wake_ups = [](const auto& call) {
    return [call] {
      drops_wake_ups = true;
      call();
      drops_wake_ups = false;
    };
  };
  int missed = 0;
  // On a busy machine each yield before the sleep loses a time slice.
  for (std::uint64_t round = 1; round <= 10 && missed == 0; ++round) {
    const long pause_ms = 5L << round;
    missed = count_missed_wake_ups(
        pause_ms, 4 * pause_ms, without_wake_ups([&] { job().atomic_store(word.at(last), round); }),
        without_wake_ups([&] { job().wait_until(word.at(last), Compare::kEqual, round); }));
    missed = job().all_reduce(missed, Sum{});
  }
  EXPECT_GT(missed, 0);
}

TEST(Mutex, OnlyOneOfARanksWaitingThreadsSleepsAtItsDoorbell) {
  if (!several_threads()) GTEST_SKIP() << "needs Threads::kMultiple";
  constexpr int kWaiters = 8;
  const Mutexes mutexes = job().allocate_mutexes(2);
  const std::array own{mutexes.at(job().rank(), 0), mutexes.at(job().rank(), 1)};
  for (const Mutex& mutex : own) mutex.lock();
  had_two_sleepers = false;
  std::array<int, 2> turns{};
  std::vector<std::jthread> threads;
  threads.reserve(kWaiters);
  const int sleeps_before = sleeps_begun;
  for (int waiter = 0; waiter < kWaiters; ++waiter) {
    threads.emplace_back([&, which = waiter % 2] {
      const std::lock_guard held(own[which]);
      ++turns[which];
    });
  }
  while (sleeps_begun < sleeps_before + 3)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_FALSE(had_two_sleepers);
  // The waiters for one mutex get it while the thread that polls still waits for the other.
  own[1].unlock();
  own[1].lock();
  own[1].unlock();
  own[0].unlock();
  threads.clear();
  EXPECT_EQ(turns, (std::array{kWaiters / 2, kWaiters / 2}));
  job().free(mutexes);
}

}  // namespace
}  // namespace farside::conformance

// The address sanitizer would object to the reading of arguments that the caller has not given.
extern "C" [[gnu::visibility("default"), gnu::no_sanitize_address]] long syscall(  // NOLINT
    long number, ...) noexcept {
  using namespace farside::conformance;
  std::array<long, 6> with{};
  va_list arguments;
  va_start(arguments, number);
  for (long& argument : with) argument = va_arg(arguments, long);
  va_end(arguments);
  // Only doorbells are futexes that are not private, and have a limit.
  const int operation = number == SYS_futex ? static_cast<int>(with[1]) : -1;
  if (operation == FUTEX_WAKE && drops_wake_ups) return 0;
  return operation == FUTEX_WAIT && with[3] != 0 ? sleep_at_doorbell(with)
                                                 : system_call(number, with);
}
