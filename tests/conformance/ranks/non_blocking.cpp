// Calls that start something and do not wait, and the core's statuses.

#include <farside/core.hpp>
#include <numeric>

#include "fixture.hpp"

namespace farside::conformance {
namespace {

TEST(NonBlocking, FetchingAtomicsCompleteInOrderWithTheEarlierValues) {
  const Scoped<std::int64_t> wide(1);
  const Scoped<std::uint32_t> narrow(1);
  std::vector<std::int64_t> earlier(3000, -1);
  std::vector<Request> requests;
  requests.reserve(earlier.size());
  for (std::int64_t& value : earlier) {
    requests.push_back(job().fetch_add_async(wide.at(next_rank()), 2, value));
  }
  for (std::size_t at = 0; at < earlier.size(); ++at) {
    requests[at].wait();
    ASSERT_EQ(earlier[at], 2 * at);
  }

  const GlobalPtr<std::uint32_t> word = narrow.at(next_rank());
  std::array<std::uint32_t, 7> seen{9, 9, 9, 9, 9, 9, 9};
  static_cast<void>(job().swap_async(word, 12, seen[5]));
  static_cast<void>(job().fetch_or_async(word, 3, seen[4]));
  static_cast<void>(job().fetch_and_async(word, 6, seen[3]));
  static_cast<void>(job().fetch_xor_async(word, 5, seen[2]));
  static_cast<void>(job().compare_swap_async(word, 3, 8, seen[1]));
  static_cast<void>(job().compare_swap_async(word, 3, 1, seen[0]));
  job().flush(next_rank());
  EXPECT_THAT(seen, testing::ElementsAre(8, 3, 6, 15, 12, 0, 9));
}

TEST(NonBlocking, ASourceMayBeReusedOnceItsRequestIsLocallyComplete) {
  constexpr std::size_t kBytes = 3 << 20;
  const Scoped<std::byte> segment(kBytes);
  std::vector<std::byte> buffer = pattern(kBytes, job().rank());
  const Request put = job().put_async(segment.at(next_rank()), buffer);
  put.wait_local();
  EXPECT_TRUE(put.test_local());
  std::fill(buffer.begin(), buffer.end(), std::byte{});
  put.wait();
  job().get_async(segment.at(next_rank()), buffer).wait_local();
  EXPECT_TRUE(has_pattern(buffer, job().rank()));
}

TEST(NonBlocking, ARequestIsRefusedWhereItWouldWaitAndThenSendsNothing) {
  std::vector<std::uint32_t> handled;
  const int handler = job().register_handler(
      {.run = [&](Token& token) { handled.push_back(token.arguments()[0]); }},
      HandlerRange::kLibrary);
  const Scoped<std::uint64_t> counts(2);
  job().barrier();
  // A rank that is still in the barrier may handle some, but then it comes here and stops.
  const std::vector<std::byte> payload(2000);
  const std::size_t before = handled.size();
  std::uint32_t sent = 0;
  while (sent < 5'000 && job().try_request(next_rank(), handler, payload, {sent})) ++sent;
  EXPECT_EQ(handled.size(), before);
  // The first to be refused goes on to handle what its own sender sends.
  EXPECT_LT(job().all_reduce(sent, Min()), 5'000U);
  job().barrier();
  while (!job().try_request(next_rank(), handler, {}, {sent})) job().poll();
  job().put(counts.at(next_rank()), sent + 1);
  job().quiesce();
  std::vector<std::uint32_t> expected(counts.local()[0]);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(handled, expected);
}

TEST(FlushAsync, CompletesEarlierUpdatesForAThirdRankToSee) {
  const Scoped<std::uint64_t> words(2);
  const int third = (job().rank() + 2) % job().size();
  for (int turn = 0; turn < 100; ++turn) job().atomic_add(words.at(third, 0), 1);
  job().flush_async(third).wait();
  job().atomic_store(words.at(next_rank(), 1), 1);
  job().wait_until([&] { return job().atomic_load(words.at(job().rank(), 1)) == 1; });
  EXPECT_EQ(job().atomic_load(words.at(next_rank(), 0)), 100U);
  EXPECT_THAT([] { (void)job().flush_async(job().size()); },
              refuses(ErrorCode::kOutOfRange, "flush"));
}

TEST(Core, ReturnsAStatusWhereTheApiThrows) {
  const Scoped<std::byte> segment(8);
  const std::array<std::uint64_t, 2> words{5, 6};
  const core::Place place = segment.at(next_rank()).place();
  EXPECT_TRUE(core::wait(core::put(place, words.data(), 8, core::Completion::kRequest)).ok());

  const core::Started refused = core::put(place, words.data(), 9, core::Completion::kRequest);
  EXPECT_TRUE(refused.request.was_immediate());
  ASSERT_EQ(refused.status.code(), ErrorCode::kOutOfRange);
  EXPECT_THAT(refused.status.take_error().message(), testing::HasSubstr("put of 9 bytes"));
  EXPECT_THAT([] { core::flush(-1).or_throw(); }, refuses(ErrorCode::kOutOfRange, "flush"));
  EXPECT_EQ(core::request_short(0, 3, {}).take_error().code(), ErrorCode::kUnknownHandler);
  EXPECT_EQ(core::attempt([] { return job().host_of(-1); }).take_error().code(),
            ErrorCode::kOutOfRange);
}

}  // namespace
}  // namespace farside::conformance
