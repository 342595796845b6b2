#include <thread>

#include "shapes.hpp"

namespace farside::conformance {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

TEST(Tagged, WordsAndDataOfAnySizeArriveWhole) {
  std::vector<std::size_t> sizes = threshold_sizes(3 * kMaxMediumBytes);
  sizes.insert(sizes.end(), {16, 31, 32, 33, 40, 41});
  for (const std::size_t word_count : {0, 1, 2, 7, 9001}) {
    std::vector<std::uint64_t> words(word_count);
    std::iota(words.begin(), words.end(), std::uint64_t{1} << 40);
    for (const std::size_t size : word_count < 2 ? sizes : std::vector<std::size_t>{0, 5, 70'000}) {
      job().send(next_rank(), 7, words, pattern(size, size));
      const Packet packet = job().receive();
      ASSERT_EQ(packet.opcode(), 7);
      ASSERT_EQ(packet.sender(), previous_rank());
      ASSERT_EQ(packet.size(), size);
      ASSERT_TRUE(std::ranges::equal(packet.words(), words));
      ASSERT_TRUE(has_pattern(packet.data(), size));
      ASSERT_EQ(reinterpret_cast<std::uintptr_t>(packet.data().data()) % 16, 0);
    }
  }
}

TEST(Tagged, EachPatternFindsTheOldestThatMatches) {
  constexpr std::uint64_t kEach = 300;
  for (std::uint64_t number = 0; number < kEach; ++number) {
    for (int rank = 0; rank < job().size(); ++rank) job().send(rank, number % 3, {number});
  }
  // The last opcode first, so that all the others must be kept.
  for (int sender = job().size() - 1; sender >= 0; --sender) {
    for (std::uint64_t number = 2; number < kEach; number += 3) {
      ASSERT_THAT(job().receive({2, sender}).words(), ElementsAre(number));
    }
  }
  std::vector<std::uint64_t> next(job().size(), 1);
  for (std::uint64_t taken = 0; taken < kEach / 3 * job().size(); ++taken) {
    const Packet packet = job().receive({.opcode = 1});
    ASSERT_THAT(packet.words(), ElementsAre(next[packet.sender()]));
    next[packet.sender()] += 3;
  }
  for (int sender = 0; sender < job().size(); ++sender) {
    for (std::uint64_t number = 0; number < kEach; number += 3) {
      ASSERT_THAT(job().receive({.sender = sender}).words(), ElementsAre(number));
    }
  }
  EXPECT_FALSE(job().try_receive());
}

TEST(Tagged, ACallbackTakesTheOthersInOrderAndMaySend) {
  job().send(next_rank(), 1, {1});
  job().quiesce();
  job().send(next_rank(), 2, {2});
  job().send(next_rank(), 9);
  job().send(next_rank(), 3, {3});
  std::vector<Opcode> others;
  const Packet wanted = job().receive({.opcode = 9}, [&](const Packet& other) {
    others.push_back(other.opcode());
    job().flush();
  });
  EXPECT_EQ(wanted.opcode(), 9);
  EXPECT_THAT(others, ElementsAre(1, 2));
  EXPECT_EQ(job().receive().opcode(), 3);
}

TEST(Tagged, AProbeDescribesAndLeaves) {
  EXPECT_FALSE(job().probe());
  job().barrier();
  job().send(next_rank(), 4, {1, 2}, pattern(100, 1));
  const std::optional<PacketInfo> seen = job().probe({.opcode = 4}, 1min);
  ASSERT_TRUE(seen);
  EXPECT_EQ(seen->sender(), previous_rank());
  EXPECT_EQ(seen->word_count(), 2);
  EXPECT_EQ(seen->size(), 100);
  EXPECT_FALSE(job().probe({.opcode = 5}));
  EXPECT_TRUE(job().try_receive({4, previous_rank()}));
  EXPECT_FALSE(job().probe());
}

TEST(Tagged, ATimeoutEndsTheWaitAndNoSooner) {
  const auto start = std::chrono::steady_clock::now();
  EXPECT_FALSE(job().receive_for({}, 20ms));
  EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);
  job().barrier();
  job().send(next_rank(), 1);
  EXPECT_TRUE(job().receive_for({}, std::chrono::nanoseconds::max()));

  // Nor does a callback that keeps more coming prolong it for ever.
  const auto again = [](const Packet& /*other*/) { job().send(job().rank(), 1); };
  job().send(job().rank(), 1);
  EXPECT_FALSE(job().receive_for({.opcode = 2}, 1ms, again));
  EXPECT_EQ(job().receive().opcode(), 1);
}

TEST(Tagged, TheLongestTimeoutsWait) {
  job().send(next_rank(), 70);
  job().send(next_rank(), 71);
  EXPECT_TRUE(job().probe({.opcode = 70}, std::chrono::hours::max()));
  EXPECT_TRUE(job().receive_for({.opcode = 70}, std::chrono::milliseconds::max()));
  EXPECT_TRUE(job().receive_for({.opcode = 71}, std::chrono::nanoseconds::max()));
}

TEST(Tagged, ThreadsSendAndReceiveLargeOnesAtOnce) {
  if (!several_threads()) GTEST_SKIP() << "the job has one thread";
  const auto work = [](Opcode opcode) {
    for (int turn = 0; turn < 5; ++turn) {
      job().send(next_rank(), opcode, {}, pattern(300'000, opcode + turn));
      EXPECT_TRUE(has_pattern(job().receive({.opcode = opcode}).data(), opcode + turn));
    }
  };
  std::thread other(work, 100);
  work(200);
  other.join();
}

TEST(Tagged, BadInputIsRefused) {
  EXPECT_THAT([] { job().send(job().size(), 1); }, refuses(ErrorCode::kOutOfRange, "names rank"));
  EXPECT_THAT([] { return job().receive({.sender = -1}); },
              refuses(ErrorCode::kOutOfRange, "rank -1"));
  EXPECT_THAT([] { job().name_opcode(1, std::string(300, 'x')); },
              refuses(ErrorCode::kTooLarge, "limit"));
}

TEST(Groups, MembersComeAndGoByThemselves) {
  const std::string name = fresh_name();
  EXPECT_THAT(job().group_members(name), testing::IsEmpty());
  EXPECT_THAT([&] { job().leave_group(name); }, refuses(ErrorCode::kMisuse, name));
  job().barrier();
  std::vector<int> even;
  for (int rank = 0; rank < job().size(); rank += 2) even.push_back(rank);
  const bool member = job().rank() % 2 == 0;
  if (member) {
    EXPECT_THAT(job().join_group(name), testing::Contains(job().rank()));
    EXPECT_THAT([&] { job().join_group(name); }, refuses(ErrorCode::kMisuse, name));
  }
  job().barrier();
  EXPECT_EQ(job().send_to_group(name, 6, {42}), even);
  for (int sender = 0; member && sender < job().size(); ++sender) {
    EXPECT_THAT(job().receive({6, sender}).words(), ElementsAre(42));
  }
  job().quiesce();
  EXPECT_FALSE(job().try_receive());
  if (job().rank() == 0) job().leave_group(name);
  job().barrier();
  EXPECT_EQ(job().group_members(name), std::vector(even.begin() + 1, even.end()));
}

}  // namespace
}  // namespace farside::conformance
