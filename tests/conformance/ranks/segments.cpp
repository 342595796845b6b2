#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "fixture.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): null without AddressSanitizer
extern "C" [[gnu::weak]] int __asan_address_is_poisoned(const volatile void* address);

namespace farside::conformance {
namespace {

/// Has the kernel store four bytes there.
bool faults(void* address) { return syscall(SYS_getcpu, address, nullptr, nullptr) != 0; }

/// Zero on every third rank.
std::uint64_t uneven_count(int rank) { return rank % 3 == 1 ? 0 : 1000 * rank + 7; }

TEST(Segments, HaveEachRanksOwnSizeAndAreZeroed) {
  const Scoped<double> segment(uneven_count(job().rank()));
  EXPECT_EQ(segment.local().size(), uneven_count(job().rank()));
  EXPECT_TRUE(all_zero(std::as_bytes(segment.local())));
  for (int rank = 0; rank < job().size(); ++rank) {
    EXPECT_EQ(segment.size(rank), uneven_count(rank));
    EXPECT_EQ(segment.part(rank).bytes, uneven_count(rank) * sizeof(double));
  }
}

TEST(Segments, MayBeEmptyEverywhere) {
  const Scoped<int> segment(0);
  EXPECT_TRUE(segment.local().empty());
  job().put(segment.at(next_rank()), Source<int>());
  job().get(segment.at(next_rank()), Destination<int>());
  EXPECT_THAT([&] { job().put(segment.at(next_rank()), 1); },
              refuses(ErrorCode::kOutOfRange, "segment of 0 bytes"));
}

TEST(Segments, TellEveryRanksOwnAddress) {
  const Scoped<std::uintptr_t> segment(1);
  segment.local()[0] = reinterpret_cast<std::uintptr_t>(segment.local().data());
  job().barrier();
  for (int rank = 0; rank < job().size(); ++rank) {
    EXPECT_EQ(segment.part(rank).address, job().get(segment.at(rank)));
    EXPECT_EQ(segment.part(rank).address % 4096, 0U);
  }
}

TEST(Segments, GiveDirectPointersExactlyToRanksThatShareMemory) {
  const char* transport = std::getenv("FARSIDE_TRANSPORT");
  const bool forced_apart =
      transport != nullptr && *transport != '\0' && std::string_view(transport) != "auto";
  const Scoped<int> segment(2);
  segment.local()[1] = 100 + job().rank();
  job().barrier();
  for (int rank = 0; rank < job().size(); ++rank) {
    const bool near =
        forced_apart ? rank == job().rank() : job().host_of(rank) == job().host_of(job().rank());
    EXPECT_EQ(job().shares_memory_with(rank), near);
    ASSERT_EQ(segment.direct(rank).size(), near ? 2U : 0U);
    EXPECT_EQ(segment.part(rank).direct != nullptr, near);
    if (near) {
      EXPECT_EQ(segment.direct(rank)[1], 100 + rank);
    }
  }
}

TEST(Segments, ReachPastFourGibibytes) {
  constexpr std::uint64_t kMark = std::uint64_t{1} << 32;
  const int owner = job().size() - 1;
  const Scoped<std::byte> segment(job().rank() == owner ? kMark + 8192 : 0);
  if (job().rank() == 0) job().put(segment.at(owner, kMark - 1000), pattern(3000, 5));
  job().barrier();
  job().atomic_add(segment.at(owner, kMark + 4096).as<std::int64_t>(), 3);
  job().barrier();
  std::vector<std::byte> seen(3000);
  job().get(segment.at(owner, kMark - 1000), seen);
  EXPECT_TRUE(has_pattern(seen, 5));
  EXPECT_EQ(job().get(segment.at(owner, kMark + 4096).as<std::int64_t>()), 3 * job().size());
  job().get(segment.at(owner, 0), seen);
  EXPECT_TRUE(all_zero(seen)) << "an offset lost its upper half";
}

TEST(Segments, AreRefusedOnceFreedEvenWhenAnotherTakesTheirPlace) {
  const auto old = job().allocate<long>(4);
  job().put(old.at(next_rank()), 7L);
  job().free(old);
  const Scoped<long> fresh(4);
  const auto stale = refuses(ErrorCode::kStaleHandle, "has been freed");
  EXPECT_THAT([&] { job().put(old.at(next_rank()), 1L); }, stale);
  EXPECT_THAT([&] { return job().get(old.at(next_rank())); }, stale);
  EXPECT_THAT([&] { job().fetch_add(old.at(next_rank()), 1); }, stale);
  EXPECT_THAT([&] { return old.local(); }, stale);
  EXPECT_THAT([&] { job().free(old); }, stale);
  EXPECT_THAT([&] { job().put(GlobalPtr<long>(), 1L); },
              refuses(ErrorCode::kStaleHandle, "never allocated"));
  job().barrier();
  EXPECT_TRUE(all_zero(std::as_bytes(fresh.local())));
}

TEST(Segments, ASpanThatOutlivesItsSegmentFaults) {
  const auto old = job().allocate<int>(4096);
  int* const stale = old.local().data();
  EXPECT_FALSE(faults(stale));
  job().free(old);
  for (int round = 0; round < 20; ++round) {
    const Scoped<int> later(4096);
    ASSERT_TRUE(faults(stale));
  }
}

TEST(Segments, AnElementJustOutsideAPartFaultsOrIsPoisoned) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const Scoped<int> whole(page / sizeof(int));
  EXPECT_TRUE(faults(whole.local().data() - 1));
  EXPECT_TRUE(faults(std::to_address(whole.local().end())));
  if (const std::span<int> next = whole.direct(next_rank()); !next.empty()) {
    std::ignore = faults(std::to_address(next.end()));
  }
  job().barrier();
  EXPECT_TRUE(all_zero(std::as_bytes(whole.local())));

  const Scoped<int> partial(5);
  if (__asan_address_is_poisoned == nullptr) return;
  EXPECT_EQ(__asan_address_is_poisoned(&partial.local().back()), 0);
  EXPECT_EQ(__asan_address_is_poisoned(std::to_address(partial.local().end())), 1);
}

TEST(Segments, FreeGivesThePagesBack) {
  const auto shared_kib = [] {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "RssShmem:") {
    }
    long value = 0;
    status >> value;
    return value;
  };
  const auto segment = job().allocate<char>(16 << 20);
  std::fill(segment.local().begin(), segment.local().end(), 'x');
  const long full = shared_kib();
  job().free(segment);
  EXPECT_LT(shared_kib(), full - 15 * 1024);
}

TEST(Segments, TooLargeForOneHostFailsOnEveryRank) {
  for (const std::uint64_t count : {std::uint64_t{1} << 43, UINT64_MAX}) {
    EXPECT_THAT(
        [&] { return job().allocate<double>(job().rank() == job().size() - 1 ? count : 1); },
        testing::AllOf(refuses(ErrorCode::kExhausted, "allocate wants"),
                       refuses(ErrorCode::kExhausted, " leaves ")));
  }
  EXPECT_EQ(Scoped<int>(3).local().size(), 3U);
}

TEST(Segments, TheLimitCanBeAllocatedButNotTwice) {
  const std::uint64_t limit = job().segment_limit();
  ASSERT_GT(limit, 1U << 20);
  EXPECT_GT(job().local_segment_limit(), limit / 2);
  // A rank that is ahead would take its share from what the others are asking about.
  job().barrier();
  // Three quarters, since other tests take memory meanwhile. Each free makes room for the next.
  for (int turn = 0; turn < 5; ++turn) job().free(job().allocate<std::byte>(limit / 4 * 3));
  const Scoped<std::byte> most(limit / 4 * 3);
  EXPECT_THAT([&] { return job().allocate<std::byte>(limit); },
              refuses(ErrorCode::kExhausted, "allocate wants"));
}

TEST(Segments, RanksThatDisagreeAreAllTold) {
  if (job().size() == 1) GTEST_SKIP() << "one rank cannot disagree";
  EXPECT_THAT(
      [] {
        return job().rank() == 0 ? job().allocate<int>(1).key() : job().allocate<long>(1).key();
      },
      refuses(ErrorCode::kMismatch, "allocate with elements of"));
  EXPECT_THAT(
      [] {
        return job().rank() == 0 ? job().allocate<double>(1).key() : job().allocate<long>(1).key();
      },
      refuses(ErrorCode::kMismatch, job().rank() == 0 ? "of double here" : "of int64 here"));
  EXPECT_THAT(
      [] {
        return job().rank() == 0 ? job().allocate_array<float>({9}).key()
                                 : job().allocate_array<int>({9}).key();
      },
      refuses(ErrorCode::kMismatch, "of another shape, type or distribution"));
  const Scoped<int> first(1);
  const Scoped<int> second(1);
  EXPECT_THAT([&] { job().free<int>(job().rank() == 0 ? first : second); },
              refuses(ErrorCode::kMismatch, "another segment or team on another rank"));
}

}  // namespace
}  // namespace farside::conformance
