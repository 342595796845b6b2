#include <numeric>

#include "fixture.hpp"

namespace farside::conformance {
namespace {

constexpr std::size_t kLargest = 3 * 1024 * 1024 + 5;
/// Odd, so that nothing relies on alignment. Bytes on both sides must stay zero.
constexpr std::size_t kMargin = 3;

/// Runs `put(to, from)` at every threshold size, around the ring of ranks.
template <class Put>
void check_puts(Put put) {
  const Scoped<std::byte> segment(kLargest + 2 * kMargin);
  for (const std::size_t size : threshold_sizes(kLargest)) {
    std::vector<std::byte> data = pattern(size, size + job().rank());
    put(segment.at(next_rank(), kMargin), data);
    std::fill(data.begin(), data.end(), std::byte{});
    job().barrier();
    ASSERT_TRUE(has_pattern(segment.local().subspan(kMargin, size), size + previous_rank()));
    ASSERT_TRUE(all_zero(segment.local().first(kMargin)));
    ASSERT_TRUE(all_zero(segment.local().subspan(kMargin + size, kMargin)));
    job().barrier();
  }
}

template <class Get>
void check_gets(Get get) {
  const Scoped<std::byte> segment(kLargest + kMargin);
  const std::vector<std::byte> own = pattern(kLargest, job().rank());
  std::copy(own.begin(), own.end(), segment.local().begin() + kMargin);
  job().barrier();
  for (const std::size_t size : threshold_sizes(kLargest)) {
    std::vector<std::byte> seen(size + kMargin);
    get(segment.at(next_rank(), kMargin), std::span(seen).first(size));
    ASSERT_TRUE(has_pattern(std::span(seen).first(size), next_rank()));
    ASSERT_TRUE(all_zero(std::span(seen).last(kMargin)));
  }
}

TEST(Put, Blocking) {
  check_puts([](auto to, const auto& from) { job().put(to, from); });
}

TEST(Put, WithARequest) {
  check_puts([](auto to, const auto& from) { job().put_async(to, from).wait(); });
}

TEST(Put, Implicit) {
  check_puts([](auto to, const auto& from) {
    job().put_implicit(to, from);
    job().flush(to.rank());
  });
}

TEST(Get, Blocking) {
  check_gets([](auto from, auto to) { job().get(from, to); });
}

TEST(Get, WithARequestThatIsTested) {
  check_gets([](auto from, auto to) {
    const Request request = job().get_async(from, to);
    while (!request.test()) sched_yield();
  });
}

TEST(Get, Implicit) {
  check_gets([](auto from, auto to) {
    job().get_implicit(from, to);
    job().flush();
  });
}

TEST(Transfers, ThousandsMayBeUnderWayToEveryRank) {
  constexpr int kEach = 3000;
  const Scoped<int> segment(kEach * job().size());
  std::vector<int> values(kEach);
  std::iota(values.begin(), values.end(), job().rank() * kEach);
  std::vector<Request> requests;
  for (int at = 0; at < kEach; ++at) {
    for (int rank = 0; rank < job().size(); ++rank) {
      requests.push_back(job().put_async(segment.at(rank, values[at]), {&values[at], 1}));
    }
  }
  std::for_each(requests.rbegin(), requests.rend(), [](const Request& one) { one.wait(); });
  job().barrier_notify({.flush = false});
  job().barrier_wait();

  std::vector<int> seen(segment.local().size());
  for (std::size_t at = 0; at < seen.size(); ++at) {
    job().get_implicit(segment.at(next_rank(), at), {&seen[at], 1});
  }
  job().flush(next_rank());
  for (std::size_t at = 0; at < seen.size(); ++at) ASSERT_EQ(seen[at], static_cast<int>(at));
}

TEST(Transfers, OnOneLocationTakeEffectInOrder) {
  constexpr std::size_t kWords = 40'000;
  const Scoped<std::uint64_t> segment(kWords);
  const auto last = segment.at(next_rank(), kWords - 1);
  for (std::uint64_t round = 1; round <= 40; ++round) {
    job().put(segment.at(next_rank()), std::vector<std::uint64_t>(kWords, round));
    job().atomic_add(last, 1000);
    ASSERT_EQ(job().get(last), round + 1000);
    job().put(last, 5);
    job().put(last, 7 * round);
    ASSERT_EQ(job().fetch_add(last, 1), 7 * round);
    job().atomic_store(last, 3);
    job().put(last, round);
    ASSERT_EQ(job().get(last), round);
  }
}

TEST(Transfers, FlushMakesAPutVisibleToAThirdRank) {
  const Scoped<std::uint64_t> segment(2);
  const int holder = 1 % job().size();
  const int reader = 2 % job().size();
  for (std::uint64_t round = 1; round <= 50; ++round) {
    if (job().rank() == 0) {
      job().put(segment.at(holder, 0), round);
      job().flush(holder);
      job().atomic_store(segment.at(reader, 1), round);
    }
    if (job().rank() == reader) {
      job().wait_until(segment.at(reader, 1), Compare::kEqual, round);
      ASSERT_EQ(job().get(segment.at(holder, 0)), round);
    }
    job().barrier();
  }
}

TEST(Transfers, MayOverlapWithinARanksOwnSegment) {
  const Scoped<int> segment(100);
  std::iota(segment.local().begin(), segment.local().end(), 0);
  job().put(segment.at(job().rank(), 1), segment.local().first(99));
  for (int at = 1; at < 100; ++at) ASSERT_EQ(segment.local()[at], at - 1);
}

TEST(Transfers, OutOfBoundsAreRefusedWithNothingWritten) {
  const Scoped<std::byte> segment(4096);
  std::vector<std::byte> data = pattern(64, 1);
  const std::string outside = "of 64 bytes at offset 4090 is outside rank " +
                              std::to_string(next_rank()) + "'s segment of 4096 bytes";
  const auto late = segment.at(next_rank(), 4090);
  EXPECT_THAT([&] { job().put(late, data); }, refuses(ErrorCode::kOutOfRange, "put " + outside));
  EXPECT_THAT([&] { job().get(late, data); }, refuses(ErrorCode::kOutOfRange, "get " + outside));
  EXPECT_THAT([&] { return job().put_async(late, data); },
              refuses(ErrorCode::kOutOfRange, outside));
  EXPECT_THAT([&] { job().put(segment.at(next_rank(), UINT64_MAX - 8), data); },
              refuses(ErrorCode::kOutOfRange, "is outside"));
  EXPECT_THAT([&] { job().put(late.as<long>() + (std::uint64_t{1} << 61), 1L); },
              refuses(ErrorCode::kOutOfRange, "2^64 or more"));
  for (const int rank : {-1, job().size()}) {
    const auto no_rank = refuses(ErrorCode::kOutOfRange, "names rank " + std::to_string(rank));
    EXPECT_THAT([&] { job().put(segment.at(rank), data); }, no_rank);
    EXPECT_THAT([&] { job().flush(rank); }, no_rank);
    EXPECT_THAT([&] { return segment.direct(rank); }, no_rank);
  }
  job().put(segment.at(next_rank(), 4096), Source<std::byte>());
  job().barrier();
  EXPECT_TRUE(all_zero(segment.local()));
  EXPECT_TRUE(has_pattern(data, 1));
}

}  // namespace
}  // namespace farside::conformance
