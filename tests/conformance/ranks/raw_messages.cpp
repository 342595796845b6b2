#include <malloc.h>

#include <functional>
#include <numeric>

#include "fixture.hpp"

namespace farside::conformance {
namespace {

/// One pair of indexes serves every test, since the table is small and has no way to remove one.
class RawMessages : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    const std::vector<int> indexes = job().register_handlers(
        {{.name = "request", .run = [](Token& token) { on_request(token); }},
         {.name = "reply", .run = [](Token& token) { on_reply(token); }}});
    request = indexes[0];
    reply = indexes[1];
  }

  /// Collective. A test that calls it ends with a `quiesce()`.
  static void serve(std::function<void(Token&)> requests,
                    std::function<void(Token&)> replies = {}) {
    on_request = std::move(requests);
    on_reply = std::move(replies);
    job().barrier();
  }

  static inline std::function<void(Token&)> on_request;
  static inline std::function<void(Token&)> on_reply;
  static inline int request = 0;
  static inline int reply = 0;
};

std::vector<std::uint32_t> counting_arguments(std::size_t count) {
  std::vector<std::uint32_t> arguments(count);
  std::iota(arguments.begin(), arguments.end(), 0xffff'fff0U);
  return arguments;
}

TEST_F(RawMessages, ShortOnesCarryUpToSixteenArgumentsBothWays) {
  std::size_t replies = 0;
  serve(
      [&](Token& token) {
        EXPECT_EQ(token.source(), previous_rank());
        EXPECT_TRUE(token.is_request());
        EXPECT_TRUE(token.payload().empty());
        token.reply_short(reply, token.arguments());
      },
      [&](Token& token) {
        EXPECT_EQ(token.source(), next_rank());
        EXPECT_FALSE(token.is_request());
        EXPECT_THAT(counting_arguments(replies++), testing::ElementsAreArray(token.arguments()));
      });
  for (std::size_t count = 0; count <= kMaxArguments; ++count) {
    job().request_short(next_rank(), request, counting_arguments(count));
  }
  job().quiesce();
  EXPECT_EQ(replies, kMaxArguments + 1);
}

TEST_F(RawMessages, AHandlerThatAsksForAPartsSizeRunsNoOther) {
  const auto uneven = job().allocate<std::byte>(10 + job().rank());
  bool inside = false;
  serve([](Token& token) { token.reply_short(reply); },
        [&](Token& token) {
          EXPECT_FALSE(std::exchange(inside, true));
          EXPECT_EQ(uneven.size(token.source()), 10U + token.source());
          inside = false;
        });
  for (int count = 0; count < 100; ++count) job().request_short(next_rank(), request);
  job().quiesce();
  job().free(uneven);
}

TEST_F(RawMessages, MediumOnesArriveWholeAndAlignedBothWays) {
  std::size_t replies = 0;
  const auto check = [](Token& token) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(token.payload().data()) % 16, 0U);
    EXPECT_TRUE(has_pattern(token.payload(), token.payload().size()));
    EXPECT_THAT(counting_arguments(token.arguments().size()),
                testing::ElementsAreArray(token.arguments()));
  };
  std::size_t bytes = 0;
  serve(
      [&](Token& token) {
        check(token);
        token.reply_medium(reply, token.payload(), token.arguments());
      },
      [&](Token& token) {
        check(token);
        ++replies;
        bytes -= token.payload().size();
      });
  std::size_t sent = 0;
  for (const std::size_t count : {0, 1, 5, 16}) {
    for (const std::size_t size : threshold_sizes(kMaxMediumBytes)) {
      bytes += size;
      ++sent;
      job().request_medium(next_rank(), request, pattern(size, size), counting_arguments(count));
    }
  }
  job().quiesce();
  EXPECT_EQ(replies, sent);
  EXPECT_EQ(bytes, 0U);
}

TEST_F(RawMessages, LongOnesLandBeforeTheirHandlerBothWays) {
  constexpr std::size_t kLargest = 1'500'000;
  const Scoped<std::byte> there(kLargest + 1);
  const Scoped<std::byte> back(kLargest);
  std::size_t replies = 0;
  serve(
      [&](Token& token) {
        EXPECT_EQ(token.payload().data(), there.local().data() + 1);
        EXPECT_EQ(token.payload().size(), token.arguments()[0]);
        EXPECT_TRUE(has_pattern(token.payload(), token.arguments()[1]));
        token.reply_long(reply, back.at(token.source()), token.payload(), token.arguments());
      },
      [&](Token& token) {
        EXPECT_EQ(token.payload().data(), back.local().data());
        EXPECT_EQ(token.payload().size(), token.arguments()[0]);
        EXPECT_TRUE(has_pattern(token.payload(), token.arguments()[1]));
        ++replies;
      });
  std::uint32_t sent = 0;
  for (const std::size_t size : threshold_sizes(kLargest)) {
    const auto length = static_cast<std::uint32_t>(size);
    std::vector<std::byte> data = pattern(size, ++sent);
    job().request_long(there.at(next_rank(), 1), request, data, {length, sent});
    std::fill(data.begin(), data.end(), std::byte{});
    job().wait_until([&] { return replies == sent; });

    data = pattern(size, ++sent);
    const Request started =
        job().request_long_async(there.at(next_rank(), 1), request, data, {length, sent});
    job().wait_until([&] { return replies == sent; });
    started.wait();
  }
  job().quiesce();
}

TEST_F(RawMessages, KeepTheirOrderAcrossKindsAndSeeEarlierPuts) {
  constexpr std::uint32_t kCount = 3000;
  const Scoped<std::uint32_t> marks(kCount * job().size());
  const Scoped<std::byte> landing(200'000 * job().size());
  const std::vector<std::byte> data = pattern(200'000, 1);
  std::vector<std::uint32_t> expected(job().size());
  serve([&](Token& token) {
    const std::uint32_t number = token.arguments()[0];
    ASSERT_EQ(number, expected[token.source()]++);
    ASSERT_EQ(marks.local()[token.source() * kCount + number], number + 1);
  });
  for (std::uint32_t number = 0; number < kCount; ++number) {
    for (int rank = 0; rank < job().size(); ++rank) {
      job().put(marks.at(rank, job().rank() * kCount + number), number + 1);
      if (number % 300 == 299) {
        static_cast<void>(job().request_long_async(landing.at(rank, job().rank() * data.size()),
                                                   request, data, {number}));
      } else {
        const std::size_t size = number % 50 == 0 ? 20'000 : number % 7 * 300;
        job().request_medium(rank, request, std::span(data).first(size), {number});
      }
    }
  }
  job().quiesce();
  EXPECT_THAT(expected, testing::Each(kCount));
}

TEST_F(RawMessages, AllToAllFloodsNeitherDeadlockNorGrowMemory) {
  const std::vector<std::byte> data = pattern(kMaxMediumBytes, 2);
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  std::size_t replies = 0;
  std::size_t peak = 0;
  // Replies are larger than their requests, so that they too run out of room.
  serve(
      [&](Token& token) { token.reply_medium(reply, std::span(data).first(token.arguments()[0])); },
      [&](Token& /*token*/) {
        if (++replies % 500 == 0) peak = std::max(peak, heap_bytes());
      });
  const std::size_t before = heap_bytes();
  // Of these, 5,000 take 8 MB and fill every queue many times over.
  const std::uint32_t each = job().size() > 8 ? 5'000 : 30'000;
  for (std::uint32_t number = 0; number < each; ++number) {
    const std::uint32_t size = number % 64 == 0 ? kMaxMediumBytes : number % 5 * 100;
    for (int rank = 0; rank < job().size(); ++rank) {
      job().request_medium(rank, request, std::span(data).first(size / 2), {size});
    }
  }
  job().quiesce();
  EXPECT_EQ(replies, each * job().size());
  EXPECT_LT(peak, before + (std::size_t{4} << 20) * job().size());
}

TEST_F(RawMessages, BadOnesAreRefusedWithNothingSent) {
  const Scoped<std::byte> segment(16);
  serve([](Token& /*token*/) { ADD_FAILURE() << "a refused message arrived"; });
  for (const int unknown : {-1, 0, 1, 64, 200, 256, 70'000}) {
    EXPECT_THAT([&] { job().request_short(next_rank(), unknown); },
                refuses(ErrorCode::kUnknownHandler, "handler " + std::to_string(unknown)));
  }
  EXPECT_THAT([&] { job().request_short(job().size(), request); },
              refuses(ErrorCode::kOutOfRange, "names rank"));
  EXPECT_THAT([&] { job().request_short(next_rank(), request, counting_arguments(17)); },
              refuses(ErrorCode::kTooLarge, "17 arguments"));
  EXPECT_THAT([&] { job().request_medium(next_rank(), request, pattern(kMaxMediumBytes + 1, 0)); },
              refuses(ErrorCode::kTooLarge, "65537 bytes"));
  EXPECT_THAT([&] { job().request_long(segment.at(next_rank()), request, pattern(17, 0)); },
              refuses(ErrorCode::kOutOfRange, "a long message of 17 bytes"));
  EXPECT_THAT([&] { job().request_long(segment.at(next_rank()), 200, pattern(16, 0)); },
              refuses(ErrorCode::kUnknownHandler, "handler 200"));
  job().quiesce();
  EXPECT_TRUE(all_zero(segment.local()));
}

TEST_F(RawMessages, AHandlerMayReplyOnceAndDoNothingElse) {
  const Scoped<long> segment(1);
  int replies = 0;
  serve(
      [&](Token& token) {
        const auto inside = refuses(ErrorCode::kMisuse, "inside a handler");
        EXPECT_THAT([] { job().barrier(); }, inside);
        EXPECT_THAT([] { job().poll(); }, inside);
        EXPECT_THAT([] { job().wait_until([] { return true; }); }, inside);
        EXPECT_THAT([&] { job().request_short(0, request); }, inside);
        EXPECT_THAT([&] { job().put(segment.at(job().rank()), 1L); }, inside);
        EXPECT_THAT([&] { return job().get(segment.at(0)); }, inside);
        EXPECT_THAT([&] { token.reply_short(200); }, refuses(ErrorCode::kUnknownHandler, "200"));
        token.reply_short(reply);
        EXPECT_THAT([&] { token.reply_short(reply); },
                    refuses(ErrorCode::kMisuse, "a second reply"));
      },
      [&](Token& token) {
        ++replies;
        EXPECT_THAT([&] { token.reply_short(reply); },
                    refuses(ErrorCode::kMisuse, "only a request's handler"));
      });
  job().request_short(next_rank(), request);
  job().quiesce();
  EXPECT_EQ(replies, 1);
  EXPECT_EQ(segment.local()[0], 0);
}

TEST_F(RawMessages, AHeldHandlerLockKeepsHandlersAway) {
  HandlerLock lock;
  int handled = 0;
  serve([&](Token& token) {
    const std::lock_guard held(lock);
    ++handled;
    EXPECT_THAT([&] { token.reply_short(reply); }, refuses(ErrorCode::kMisuse, "unlock it first"));
  });
  job().request_short(next_rank(), request);
  {
    const std::lock_guard held(lock);
    EXPECT_THAT([] { job().poll(); }, refuses(ErrorCode::kMisuse, "holds a HandlerLock"));
    EXPECT_THAT([&] { return lock.try_lock(); }, refuses(ErrorCode::kMisuse, "holds already"));
  }
  EXPECT_THAT([&] { lock.unlock(); }, refuses(ErrorCode::kMisuse, "does not hold"));
  job().quiesce();
  EXPECT_EQ(handled, 1);
}

TEST(HandlerTable, AssignsTheSameIndexesEverywhereAndRefusesBadOnes) {
  const auto add = [](const std::vector<int>& indexes) {
    std::vector<RawHandler> handlers;
    handlers.reserve(indexes.size());
    for (const int index : indexes) handlers.push_back({.index = index, .run = [](Token&) {}});
    return job().register_handlers(std::move(handlers), HandlerRange::kLibrary);
  };
  EXPECT_THAT(add({kAnyIndex, 127, kAnyIndex, 70}), testing::ElementsAre(126, 127, 125, 70));
  EXPECT_THAT([&] { add({71, 70}); }, refuses(ErrorCode::kAlreadyExists, "70 is taken twice"));
  EXPECT_THAT([&] { add({72, 72}); }, refuses(ErrorCode::kAlreadyExists, "72 is taken twice"));
  EXPECT_THAT([&] { add({63}); }, refuses(ErrorCode::kOutOfRange, "64 to 127"));
  EXPECT_THAT([&] { add({128}); }, refuses(ErrorCode::kOutOfRange, "64 to 127"));
  EXPECT_THAT([&] { job().register_handler({.index = 127, .run = [](Token&) {}}); },
              refuses(ErrorCode::kOutOfRange, "128 to 255"));
  EXPECT_THAT([&] { add(std::vector<int>(61, kAnyIndex)); },
              refuses(ErrorCode::kExhausted, "table is full"));
  if (job().size() > 1) {
    EXPECT_THAT([&] { add({job().rank() == 0 ? 80 : 81}); },
                refuses(ErrorCode::kMismatch, "other indexes"));
  }
  EXPECT_THAT(add({71, 72, 80}), testing::ElementsAre(71, 72, 80)) << "a refusal took an index";
}

}  // namespace
}  // namespace farside::conformance
