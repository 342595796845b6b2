// What a typed handler may do: send, forward, and reach memory.

#include <mutex>

#include "fixture.hpp"

namespace farside::conformance {
namespace {

TEST(HandlerOperations, QuiesceWaitsForEveryHop) {
  // Each message makes two, so all queues fill, in cycles too.
  constexpr int kDepth = 12;
  long leaves = 0;
  Handler<void(int, std::uint32_t)> spread;
  spread = job().define(fresh_name(), [&](int /*from*/, int depth, std::uint32_t seed) {
    leaves += depth == 0 ? 1 : 0;
    for (std::uint32_t child = 0; depth != 0 && child < 2; ++child) {
      const std::uint32_t next = seed * 2'654'435'761U + child + 1;
      spread.send(static_cast<int>((next >> 16) % job().size()), depth - 1, next);
    }
  });
  for (int round = 1; round <= 3; ++round) {
    spread.send(next_rank(), kDepth, job().rank());
    job().quiesce();
    ASSERT_EQ(job().all_reduce(leaves, Sum{}), (long{round} * job().size()) << kDepth);
    job().barrier();
  }
}

TEST(HandlerOperations, QuiesceWaitsForALongChain) {
  int ended = 0;
  Handler<void(int)> hop;
  hop = job().define(fresh_name(), [&](int /*from*/, int left) {
    left == 0 ? static_cast<void>(++ended) : hop.send(next_rank(), left - 1);
  });
  if (job().rank() == 0) hop.send(0, 30 * job().size());
  job().quiesce();
  EXPECT_EQ(ended, job().rank() == 0 ? 1 : 0);
}

TEST(HandlerOperations, MessagesWithNoRoomAreKeptInOrder) {
  constexpr Opcode kOpcode = 77;
  constexpr std::size_t kCount = 40;
  const auto size_of = [](std::size_t number) { return number % 4 == 0 ? 150'000 : 999 * number; };
  std::size_t arrived = 0;
  const auto take = job().define(fresh_name(), [&](int /*from*/, std::span<const std::byte> data) {
    EXPECT_EQ(data.size(), size_of(arrived));
    EXPECT_TRUE(has_pattern(data, arrived++));
  });
  const auto burst = job().define(fresh_name(), [&](int from) {
    for (std::size_t number = 0; number < kCount; ++number) {
      const std::vector<std::byte> data = pattern(size_of(number), number);
      take.send(from, data);
      job().send(from, kOpcode, {number}, data);
    }
  });
  burst.send(next_rank());
  job().quiesce();
  EXPECT_EQ(arrived, kCount);
  for (std::size_t number = 0; number < kCount; ++number) {
    const Packet packet = job().try_receive({kOpcode}).value();
    ASSERT_EQ(packet.words()[0], number);
    ASSERT_TRUE(has_pattern(packet.data(), number));
  }
}

TEST(HandlerOperations, ALaterMessageDoesNotPassThoseThatAreKept) {
  constexpr int kCount = 60;
  int arrived = 0;
  const auto take = job().define(
      fresh_name(),
      [&](int /*from*/, int number, std::span<const char>) { EXPECT_EQ(number, arrived++); });
  const auto small =
      job().define(fresh_name(), [&](int /*from*/) { EXPECT_EQ(arrived++, kCount); });
  const auto burst = job().define(fresh_name(), [&](int /*from*/) {
    for (int number = 0; number < kCount; ++number) {
      take.send(next_rank(), number, std::vector<char>(60'000));
    }
  });
  burst.call(job().rank()).get();
  small.send(next_rank());
  job().quiesce();
  EXPECT_EQ(arrived, kCount + 1);
}

TEST(HandlerOperations, AForwardedCallIsAnsweredByItsLastRank) {
  using Data = std::vector<std::byte>;
  Handler<Data(int, std::size_t)> fetch;
  fetch = job().define(fresh_name(), [&](int /*from*/, int hops, std::size_t size) -> Answer<Data> {
    if (hops == 0) return pattern(size, job().rank());
    return fetch.call(next_rank(), hops - 1, size);
  });
  for (const std::size_t size : {0, 100, 200'000}) {
    for (const int hops : {0, 1, 4}) {
      const Data data = fetch.call(job().rank(), hops, size).get();
      ASSERT_EQ(data.size(), size);
      ASSERT_TRUE(has_pattern(data, (job().rank() + hops) % job().size()));
    }
  }
  fetch.send(next_rank(), 3, 10);
  const Future<Data> last = fetch.call(next_rank(), 7, 10);
  job().quiesce();
  EXPECT_TRUE(last.ready());
}

TEST(HandlerOperations, AHandlerMayReturnAFutureThatIsReady) {
  int runs = 0;
  Future<void> kept;
  const auto count = job().define(fresh_name(), [&](int /*from*/) { ++runs; });
  const auto give = job().define(fresh_name(), [&](int /*from*/) { return std::move(kept); });
  kept = count.call(next_rank());
  job().quiesce();
  give.call(next_rank()).get();
  job().quiesce();
  EXPECT_EQ(runs, 1);
  EXPECT_FALSE(kept.valid());
}

TEST(HandlerOperations, QuiesceCompletesWhatHandlersWrite) {
  constexpr std::size_t kLarge = 1 << 20;
  const Scoped<std::byte> bytes(kLarge);
  const Scoped<long> words(3);
  const Array<long> array = job().allocate_array<long>({job().size()});
  words.local()[2] = 100 + job().rank();
  job().barrier();
  const auto write = job().define(fresh_name(), [&](int /*from*/) {
    EXPECT_EQ(job().get(words.at(next_rank(), 2)), 100 + next_rank());
    job().fetch_add(words.at(0), 1);
    job().atomic_add(words.at(0, 1), 2);
    array.accumulate(array.whole(), std::vector<long>(job().size(), 1));
    job().put(bytes.at(next_rank()), pattern(kLarge, job().rank()));
  });
  write.send(next_rank());
  job().quiesce();
  EXPECT_TRUE(has_pattern(bytes.local(), previous_rank()));
  EXPECT_EQ(array.local().elements[0], job().size());
  EXPECT_EQ(words.local()[0] + words.local()[1], job().rank() == 0 ? 3 * job().size() : 0);
  job().free(array);
}

TEST(HandlerOperations, ACallerSeesWhatTheHandlerHasPutToIt) {
  const Scoped<std::byte> bytes(400'000);
  const auto fill = job().define(fresh_name(), [&](int from, int seed) {
    job().put(bytes.at(from), pattern(bytes.size(from), seed));
  });
  for (int seed = 1; seed < 4; ++seed) {
    fill.call(next_rank(), seed).get();
    ASSERT_TRUE(has_pattern(bytes.local(), seed));
  }
}

TEST(HandlerOperations, WaitingForAnotherRanksProgramIsRefused) {
  const Mutexes mutexes = job().allocate_mutexes(1);
  const Scoped<int> word(1);
  const auto nothing = job().define(fresh_name(), [](int /*from*/) {});
  const auto misuse = job().define(fresh_name(), [&](int from) {
    const auto inside = refuses(ErrorCode::kMisuse, "inside a handler");
    EXPECT_THAT([&] { nothing.call(from).get(); }, inside);
    EXPECT_THAT([] { job().barrier(); }, inside);
    EXPECT_THAT([] { return job().receive(); }, inside);
    EXPECT_THAT([] { job().poll(); }, inside);
    EXPECT_THAT([&] { mutexes.at(from).lock(); }, inside);
    EXPECT_THAT([&] { job().put(word.at(from, 1), 1); },
                refuses(ErrorCode::kOutOfRange, "outside"));
    HandlerLock lock;
    const std::lock_guard held(lock);
    EXPECT_THAT([&] { nothing.send(from); }, refuses(ErrorCode::kMisuse, "HandlerLock"));
  });
  misuse.call(next_rank()).get();
  job().free(mutexes);
}

}  // namespace
}  // namespace farside::conformance
