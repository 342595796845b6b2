// All ranks, and where the job allows it two threads of each, work on the same memory at once.

#include <algorithm>
#include <mutex>
#include <thread>

#include "../ranks/fixture.hpp"
#include "rma/applier.hpp"

namespace farside::conformance {
namespace {

int contenders_on_a_rank() { return several_threads() ? 2 : 1; }
int contenders() { return job().size() * contenders_on_a_rank(); }

/// Runs `work(contender)` for each of this rank's contenders, between two barriers.
void contend(const std::function<void(int)>& work) {
  const int first = job().rank() * contenders_on_a_rank();
  job().barrier();
  {
    std::jthread second;
    if (several_threads()) second = std::jthread(work, first + 1);
    work(first);
  }
  job().barrier();
}

/// Expects each column of `table` to hold every number from 0 up to its number of rows.
void expect_each_number_once(const Array<std::int64_t>& table) {
  const std::int64_t rows = table.shape()[0];
  std::vector<std::int64_t> numbers(rows);
  for (std::int64_t column = job().rank(); column < table.shape()[1]; column += job().size()) {
    table.get({{0, column}, {rows, column + 1}}, numbers);
    std::sort(numbers.begin(), numbers.end());
    for (std::int64_t at = 0; at < rows; ++at) ASSERT_EQ(numbers[at], at) << "column " << column;
  }
}

TEST(Contention, OneArrayOneCounterAndOneMutex) {
  constexpr std::int64_t kRounds = 100;
  const std::int64_t turns = kRounds * contenders();
  const auto array = job().allocate_array<std::int64_t>({6, 6});
  const auto tickets = job().allocate_array<std::int64_t>({turns, 1});
  const auto earlier_values = job().allocate_array<std::int64_t>({turns, 36});
  const TaskCounter counter = job().allocate_counter(job().size() - 1);
  const Mutexes mutexes = job().allocate_mutexes(1);
  const Scoped<std::int64_t> guarded(1);
  const GlobalPtr<std::int64_t> total = guarded.at(job().size() / 2);

  contend([&](int contender) {
    const std::vector<std::int64_t> ones(36, 1);
    std::vector<std::int64_t> earlier(36);
    std::vector<std::int64_t> before(36, -1);
    Mutex mutex = mutexes.at(0);
    for (std::int64_t row = contender * kRounds; row < (contender + 1) * kRounds; ++row) {
      tickets.put({{row, 0}, {row + 1, 1}}, std::array{counter.next()});
      array.get_accumulate(array.whole(), ones, earlier);
      ASSERT_TRUE(std::ranges::equal(before, earlier, std::less{})) << "time has run backwards";
      before = earlier;
      earlier_values.put({{row, 0}, {row + 1, 36}}, earlier);
      if (row % 4 != 0) continue;
      const std::lock_guard held(mutex);
      job().put(total, job().get(total) + 1);
    }
  });

  for (const std::int64_t sum : array.local().elements) EXPECT_EQ(sum, turns);
  EXPECT_EQ(job().get(total), turns / 4);
  expect_each_number_once(tickets);
  expect_each_number_once(earlier_values);
  for (const auto& finished : {array, tickets, earlier_values}) job().free(finished);
  job().free(counter);
  job().free(mutexes);
}

TEST(Contention, AccumulatesOfEveryShapeLoseNothing) {
  constexpr int kRounds = 100;
  // Over the border between two locks, and long enough for the kernels to meet.
  constexpr std::uint64_t kCount = 2 * (StripeLocks::kStripeBytes / sizeof(double)) - 2;
  const Scoped<double> sums(kCount + 1);
  const Scoped<std::uint64_t> finished(1);
  const GlobalPtr<double> there = sums.at(0, 1);
  contend([&](int contender) {
    const std::vector<double> ones(kCount, 1);
    const std::array<Piece, 2> backwards{{{kCount / 2, 0, kCount / 2}, {0, 0, kCount / 2}}};
    // Near ranks are much faster than far ones, so all go on until the slowest has had its rounds.
    int rounds = 0;
    do {
      switch ((rounds + contender) % 3) {
        case 0: job().accumulate(there, ones); break;
        case 1: job().accumulate(there, ones, backwards); break;
        default: job().accumulate(there, ones, Strided{{2, 1, 1}, {kCount / 2, 2, 2}});
      }
      if (++rounds == kRounds) job().atomic_add(finished.at(0), 1);
      if (rounds > kRounds) std::this_thread::yield();
    } while (std::cmp_less(job().atomic_load(finished.at(0)), contenders()));
    job().accumulate(sums.at(0, 0), std::array{static_cast<double>(rounds)});
  });
  if (job().rank() != 0) return;
  // The first element has counted the rounds.
  EXPECT_GE(sums.local()[0], kRounds * contenders());
  EXPECT_EQ(std::ranges::count(sums.local(), sums.local()[0]), kCount + 1);
}

}  // namespace
}  // namespace farside::conformance
