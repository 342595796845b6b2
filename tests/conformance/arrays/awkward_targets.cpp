// Targets that are not aligned, that overlap the caller's buffer, or whose stripe stays locked.

#include <cstring>
#include <numeric>
#include <thread>

#include "../ranks/fixture.hpp"
#include "memory/stripes.hpp"

namespace farside::conformance {
namespace {

template <class T>
void accumulate_at_every_misalignment() {
  constexpr std::size_t kCount = 40;
  const Scoped<std::byte> segment(2 * kStripeBytes);
  std::vector<T> values(kCount);
  for (std::size_t at = 0; at < kCount; ++at) values[at] = static_cast<T>(static_cast<int>(at + 1));
  // Puts a range for atomics in the middle of the row.
  job().atomic_add(segment.at(next_rank(), kStripeBytes + 64).template as<int>(), 0);
  for (std::size_t shift = 1; shift < sizeof(T); ++shift) {
    const GlobalPtr<std::byte> start = segment.at(next_rank(), kStripeBytes - 64 + shift);
    const GlobalPtr<T> there = start.template as<T>();
    std::vector<T> seen(kCount);
    job().put(there, values);
    job().accumulate(there, values, {.scale = 2});
    job().accumulate(there, values, Strided{{2, 20, 20}, {20, 1, 1}}, {.scale = -1});
    job().get_accumulate(there, values, seen);
    for (std::size_t at = 0; at < kCount; ++at) ASSERT_EQ(seen[at], values[at] * T{2}) << shift;
    job().get(there, seen);
    for (std::size_t at = 0; at < kCount; ++at) ASSERT_EQ(seen[at], values[at] * T{3}) << shift;
    job().put(there, std::vector<T>(kCount));
  }
  job().barrier();
  EXPECT_TRUE(all_zero(segment.local())) << "a byte beside the row has changed";
}

TEST(Unaligned, AccumulatesGiveTheRightSums) {
  accumulate_at_every_misalignment<std::int32_t>();
  accumulate_at_every_misalignment<std::int64_t>();
  accumulate_at_every_misalignment<double>();
  accumulate_at_every_misalignment<std::complex<float>>();
  accumulate_at_every_misalignment<std::complex<double>>();
}

TEST(Overlap, EverythingIsReadBeforeAnythingIsWritten) {
  constexpr int kCount = 400;
  constexpr int kRows = 5;
  constexpr int kRow = 30;
  const Scoped<int> segment(kCount);
  const std::span<int> own = segment.local();
  const GlobalPtr<int> target = segment.at(job().rank(), 100);
  std::vector<Piece> pieces;
  pieces.reserve(kRows);
  for (std::uint64_t row = 0; row < kRows; ++row) pieces.push_back({row * 32, row * 35, kRow});
  const Strided strided{{kRows, 32, 35}, {kRow, 1, 1}};

  for (const Layout& layout : {Layout(strided), Layout(pieces)}) {
    for (const int buffer : {0, 67, 99, 100, 101, 133, 230}) {
      // `effect` gets the indexes of each element in the target and in the buffer. Before the call
      // each element holds its index.
      const auto expect = [&](const auto& call, const auto& effect) {
        std::iota(own.begin(), own.end(), 0);
        std::vector<int> expected(own.begin(), own.end());
        for (int at = 0; at < kRows * kRow; ++at) {
          effect(expected, 100 + at / kRow * 32 + at % kRow, buffer + at / kRow * 35 + at % kRow);
        }
        call(own.subspan(buffer));
        EXPECT_THAT(own, testing::ElementsAreArray(expected)) << "with the buffer at " << buffer;
      };
      expect([&](auto to) { job().get(target, to, layout); },
             [](auto& all, int remote, int local) { all[local] = remote; });
      expect([&](auto from) { job().put(target, from, layout); },
             [](auto& all, int remote, int local) { all[remote] = local; });
      expect([&](auto from) { job().accumulate(target, from, layout); },
             [](auto& all, int remote, int local) { all[remote] += local; });
    }
  }
}

TEST(Overlap, APatchOfSeveralOwnersIsReadWholeIntoTheCallersOwnBlock) {
  constexpr std::int64_t kEach = 50;
  const auto array = job().allocate_array<std::int64_t>({kEach * job().size()});
  const std::span<std::int64_t> own = array.local().elements;
  const std::int64_t first = array.local().patch.lower[0];
  const auto run_on_last_rank = [&](const auto& call) {
    std::iota(own.begin(), own.end(), first);
    job().barrier();
    if (job().rank() == job().size() - 1) call();
    job().barrier();
  };
  const std::int64_t shift = std::min<std::int64_t>(first, 10);
  run_on_last_rank([&] {
    array.get({{first - shift}, {first - shift + kEach}}, own);
    for (std::int64_t at = 0; at < kEach; ++at) ASSERT_EQ(own[at], first - shift + at);
  });
  run_on_last_rank([&] {
    std::vector<Index> backwards;
    for (std::int64_t at = kEach; at-- != 0;) backwards.push_back({first - shift + at});
    array.gather(backwards, own);
    for (std::int64_t at = 0; at < kEach; ++at) ASSERT_EQ(own[at], backwards[at][0]);
  });
  job().free(array);
}

// Rank 0 holds a lock of its own part, as a neighbour does that is stopped inside an accumulate.
TEST(LockedStripe, HoldsUpOnlyWhatNeedsItAndWhatMustFollowThat) {
  if (job().size() == 1) GTEST_SKIP() << "needs a second rank";
  constexpr std::size_t kStripe = kStripeBytes / sizeof(long);
  const int last = job().size() - 1;
  const Scoped<long> sums(4 * kStripe);
  const Scoped<std::uint64_t> done(1);
  const auto echo = job().define(fresh_name(), [](int /*from*/, int value) { return value; });
  const std::vector<long> ones(3 * kStripe, 1);
  std::atomic<std::uint32_t>* lock = nullptr;
  if (job().rank() == 0) {
    lock = &stripe_locks(*detail::find_window(sums.key(), 0))[1].held;
    lock->store(1);
  }
  job().barrier();

  if (job().rank() == 0) {
    for (int rank = 1; rank <= last; ++rank) {
      while (job().atomic_load(done.at(rank)) == 0) job().poll();
    }
    // Time for the last rank to fill its window. No result depends on it.
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    EXPECT_EQ(job().get(sums.at(last)), 0);
    EXPECT_TRUE(all_zero(std::as_bytes(sums.local().subspan(kStripe, kStripe))));
    lock->store(0);
  } else if (job().rank() == last) {
    // A rank that shares memory with the target waits inside the call.
    const auto report = [&] { job().atomic_store(done.at(last), 1); };
    if (job().shares_memory_with(0)) report();
    std::vector<long> earlier(ones.size(), -1);
    const Request first = job().get_accumulate_async(sums.at(0), ones, earlier);
    report();
    // More than the target would hold.
    for (int round = 0; round < 100; ++round) job().accumulate(sums.at(0), ones);
    EXPECT_EQ(job().fetch_add(sums.at(0, kStripe), 0), 101);
    first.wait();
    EXPECT_TRUE(all_zero(std::as_bytes(std::span(earlier))));
  } else {
    for (int round = 0; round < 20; ++round) {
      job().accumulate(sums.at(0, 3 * kStripe), std::span(ones).first(kStripe));
      job().flush(0);
      EXPECT_EQ(echo.call(0, round).get(), round);
    }
    job().atomic_store(done.at(job().rank()), 1);
  }
  job().barrier();
  if (job().rank() != 0) return;
  EXPECT_EQ(std::ranges::count(sums.local().first(3 * kStripe), 101), 3 * kStripe);
  EXPECT_EQ(std::ranges::count(sums.local().last(kStripe), 20 * (last - 1)), kStripe);
}

}  // namespace
}  // namespace farside::conformance
