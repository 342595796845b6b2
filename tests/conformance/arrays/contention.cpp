// All ranks, and where the job allows it two threads of each, work on the same memory at once.

#include <algorithm>
#include <mutex>
#include <thread>

#include "../ranks/fixture.hpp"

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

/// Has every contender call `turn(number)` until the slowest has done so `least` times, since near
/// ranks are much faster than far ones. Returns the calls of all.
std::int64_t take_turns(int least, const std::function<void(int)>& turn) {
  const Scoped<std::int64_t> counts(2);
  contend([&](int contender) {
    int turns = 0;
    do {
      for (int burst = 0; burst < 20; ++burst) turn(contender + turns++);
      if (turns == least) job().atomic_add(counts.at(0, 0), 1);
      if (turns > least) std::this_thread::yield();
    } while (job().atomic_load(counts.at(0, 0)) < contenders());
    job().atomic_add(counts.at(0, 1), turns);
  });
  return job().get(counts.at(0, 1));
}

template <class T>
void mix_atomics_and_accumulates() {
  // The word is in the second stripe, and has neighbours that no atomic touches.
  constexpr std::uint64_t kFirst = detail::kStripeBytes / sizeof(T) - 50;
  constexpr std::uint64_t kWord = 100;
  const Scoped<T> sums(kFirst + 200);
  const std::vector<T> ones(200, 1);
  const std::int64_t turns = take_turns(400, [&](int number) {
    std::array<T, 200> earlier{};
    number % 2 == 0 ? job().accumulate(sums.at(0, kFirst), ones)
                    : job().get_accumulate(sums.at(0, kFirst), ones, earlier);
    for (int added = 0; added < 8; ++added) job().atomic_add(sums.at(0, kFirst + kWord), 1);
  });
  std::vector<T> expected(200, static_cast<T>(turns));
  expected[kWord] *= 9;
  std::vector<T> seen(200);
  job().get(sums.at(0, kFirst), seen);
  EXPECT_EQ(seen, expected);
}

TEST(Contention, AtomicsAndAccumulatesOnOneWordLoseNothing) {
  mix_atomics_and_accumulates<std::int32_t>();
  mix_atomics_and_accumulates<std::int64_t>();
}

TEST(Contention, ASwapTakesExactlyWhatHasBeenAccumulatedIntoHalfAComplexNumber) {
  using Complex = std::complex<double>;
  const Scoped<Complex> sum(1);
  const Scoped<double> taken(1);
  const std::int64_t turns = take_turns(200, [&](int /*number*/) {
    job().accumulate(sum.at(0), std::array{Complex(1, 0)}, {.scale = Complex(2, 3)});
    const std::uint64_t imaginary = job().swap(sum.at(0).as<std::uint64_t>() + 1, 0);
    job().accumulate(taken.at(0), std::array{std::bit_cast<double>(imaginary)});
  });
  EXPECT_EQ(job().get(sum.at(0)), Complex(2.0 * static_cast<double>(turns), 0));
  EXPECT_EQ(job().get(taken.at(0)), 3.0 * static_cast<double>(turns));
}

TEST(Contention, ANumberInTwoStripesIsAtomicAgainstBoth) {
  using Complex = std::complex<double>;
  const Scoped<double> sums(detail::kStripeBytes / sizeof(double) + 1);
  const GlobalPtr<double> real = sums.at(0, detail::kStripeBytes / sizeof(double) - 1);
  const std::int64_t turns = take_turns(400, [&](int number) {
    if (number % 2 == 0) return job().accumulate(real.as<Complex>(), std::array{Complex(1, 1)});
    job().accumulate(real, std::array{1.0});
    job().accumulate(real + 1, std::array{1.0});
  });
  EXPECT_EQ(job().get(real.as<Complex>()), Complex(1, 1) * static_cast<double>(turns));
}

TEST(Contention, AccumulatesOfEveryShapeLoseNothing) {
  constexpr int kRounds = 100;
  // Over the border between two locks, and long enough for the kernels to meet.
  constexpr std::uint64_t kCount = 2 * (detail::kStripeBytes / sizeof(double)) - 2;
  const Scoped<double> sums(kCount + 1);
  const GlobalPtr<double> there = sums.at(0, 1);
  const std::vector<double> ones(kCount, 1);
  const std::array<Piece, 2> backwards{{{kCount / 2, 0, kCount / 2}, {0, 0, kCount / 2}}};
  const std::int64_t turns = take_turns(kRounds, [&](int number) {
    switch (number % 3) {
      case 0: job().accumulate(there, ones); break;
      case 1: job().accumulate(there, ones, backwards); break;
      default: job().accumulate(there, ones, Strided{{2, 1, 1}, {kCount / 2, 2, 2}});
    }
  });
  if (job().rank() != 0) return;
  EXPECT_EQ(sums.local()[0], 0);
  EXPECT_EQ(std::ranges::count(sums.local(), static_cast<double>(turns)), kCount);
}

}  // namespace
}  // namespace farside::conformance
