// A whole rank, and what another one can do to it.

#include <gmock/gmock.h>

#include <farside/core.hpp>

#include "coll/data_call.hpp"
#include "lone_rank.hpp"
#include "rma/records.hpp"

namespace farside::test {
namespace {

using testing::HasSubstr;

std::string barrier_step(std::uint64_t team, std::uint64_t round, std::uint16_t step = 0,
                         const BarrierValue& value = {}) {
  return record(RecordKind::kBarrierStep,
                packed(StepHeader{team, round, value.pack(), 0, step, 1}));
}

/// Rank 1's side of a round of the world's that gathers.
std::string gathering_round(std::uint64_t round, Collective call, std::uint32_t id,
                            const std::string& entry) {
  const BarrierValue value{call, call, id, false, true};
  return record(RecordKind::kBarrierStep,
                packed(StepHeader{detail::kWorldTeam, round, value.pack(), 1, 0, 0}), entry) +
         barrier_step(detail::kWorldTeam, round, 0, value);
}

/// Sends `next(turn)` until the rank expels the sender, and returns why it has.
template <class Next>
std::string expulsion_by(const Next& next, std::uint32_t most_turns = 1) {
  LoneRank rank;
  for (std::uint32_t turn = 0; turn < most_turns && rank.expulsion().empty(); ++turn) {
    rank.receive(next(turn));
  }
  EXPECT_FALSE(rank.runtime().agent.ended());
  return rank.expulsion();
}

TEST(Receiver, ExpelsTheSenderOfAMalformedMessage) {
  using enum RecordKind;
  const std::string tagged = packed(std::uint64_t{5}, 0U, 1U);
  for (const auto& [records, reason] : std::initializer_list<std::pair<std::string, const char*>>{
           {message(kRequest, 200, "", ""), "no such handler"},
           {message(kReply, kResultHandler, packed(9), ""), "no call waits for"},
           {message(kRequest, kTaggedHandlers, "", ""), "header"},
           {message(kRequest, kTaggedHandlers, packed(std::uint64_t{5}, 2U, 0U), "12345678"),
            "more words"},
           {message(kRequest, kTaggedHandlers + 1, tagged + packed(std::uint64_t{1}), "12"),
            "past its"},
           {message(kRequest, kTaggedHandlers + 1, tagged + packed(UINT64_MAX), ""), "no memory"},
           {message(kRequest, kTaggedHandlers, tagged,
                    packed(LongTarget{LoneRank::kSegment, 4090, 8}), true),
            "is outside"},
           {record(kCredit, packed(0U, 16U)), "never spent"},
           {barrier_step(detail::kWorldTeam, 1, 1), "does not have"},
           {barrier_step(detail::kWorldTeam, 3), "does not have"},
           {barrier_step(99, 2), "not in"}}) {
    EXPECT_THAT(expulsion_by([&records = records](std::uint32_t) { return records; }),
                HasSubstr(reason));
  }
}

TEST(Receiver, TakesEachBarrierStepOnceAndNotFarAhead) {
  const auto same = [](std::uint32_t) { return barrier_step(detail::kWorldTeam, 1); };
  const auto rising = [](std::uint32_t turn) { return barrier_step(detail::kWorldTeam, turn + 1); };
  EXPECT_EQ(expulsion_by(same, 1), "");
  EXPECT_THAT(expulsion_by(same, 2), HasSubstr("does not have"));
  EXPECT_EQ(expulsion_by(rising, 2), "");
  EXPECT_THAT(expulsion_by(rising, 3), HasSubstr("does not have"));
}

TEST(Receiver, BoundsStepsForTeamsThatDoNotExist) {
  EXPECT_THAT(expulsion_by([](std::uint32_t turn) { return barrier_step(100 + turn, 1); }, 5000),
              HasSubstr("too many barrier steps"));
}

TEST(Receiver, BoundsCollectiveDataThatNoCallNeeds) {
  std::string whole = message(RecordKind::kRequest, kTeamHandlers, packed(std::uint64_t{5}, 0U, 0U),
                              std::string(kMaxMediumBytes, 'x'));
  const auto begun = [](std::uint32_t turn) {
    return message(RecordKind::kRequest, kTeamHandlers + 1,
                   packed(std::uint64_t{5}, 0U, turn, std::uint64_t{1} << 20), "");
  };
  EXPECT_THAT(expulsion_by([&](std::uint32_t) { return whole; }, 1100),
              HasSubstr("any call needs"));
  EXPECT_THAT(expulsion_by(begun, 70), HasSubstr("any call needs"));
}

TEST(Receiver, ChargesNoAwaitedMessageThatComesBehindAnUnfinishedOne) {
  LoneRank rank;
  std::string pieces;
  for (const std::uint32_t opcode : {1, 2}) {
    pieces += message(RecordKind::kRequest, kTaggedHandlers + 1,
                      packed(std::uint64_t{opcode}, 0U, opcode, 2 * LoneRank::kKeptBytes), "x");
  }
  rank.deliver(std::as_bytes(std::span(pieces)));
  EXPECT_FALSE(rank.runtime().matcher.receive({2}, {.deadline_ns = 1}));
  EXPECT_EQ(rank.runtime().engine.handled(Lane::kRequest), 2U);
  EXPECT_FALSE(rank.runtime().agent.ended());
}

TEST(Receiver, AnOperationOutOfBoundsFailsAlone) {
  LoneRank rank;
  rank.receive(record(RecordKind::kPut, packed(SegmentOffset{LoneRank::kSegment, 4095}), "ab") +
               record(RecordKind::kGet, packed(GetRecord{LoneRank::kSegment + 1, 0, 8})) +
               record(RecordKind::kPut, packed(SegmentOffset{LoneRank::kSegment, 0}), "c"));
  EXPECT_EQ(rank.expulsion(), "");
  EXPECT_EQ(rank.sent[static_cast<int>(RecordKind::kRejected)], 1);
  EXPECT_EQ(rank.sent[static_cast<int>(RecordKind::kErrorResponse)], 1);
  EXPECT_EQ(rank.memory()[4095], std::byte{});
  EXPECT_EQ(rank.memory()[0], std::byte{'c'});
}

TEST(Receiver, ReadsNoMoreCollectiveDataThanWasSent) {
  LoneRank rank;
  Runtime& runtime = rank.runtime();
  std::vector<std::byte> data(1000);
  const CallSignature signature{.bytes = data.size(), .root = 1, .call = Collective::kBroadcast};
  rank.receive(
      barrier_step(detail::kWorldTeam, 1, 0, {signature.call, signature.call, signature.id()}) +
      message(RecordKind::kRequest, kTeamHandlers, packed(detail::kWorldTeam, 0U, 0U),
              std::string(2 * data.size(), 'x')));
  // It would end the job a few seconds later.
  runtime.agent.fail_later("the test is over", std::chrono::milliseconds(20));
  runtime.engine.outlive_job();
  EXPECT_THROW(DataCall(runtime.world, runtime.teams.matcher(), signature).broadcast(data, 1),
               Error);
  EXPECT_THAT(rank.expulsion(), HasSubstr("wrong size"));
  EXPECT_EQ(data[0], std::byte{});
}

TEST(Origin, AFailedOperationThrowsItsPeersErrorAndTheJobGoesOn) {
  LoneRank rank;
  RemoteMemory& memory = rank.runtime().memory;
  std::array<std::byte, 8> result{};
  const auto get = [&] { return memory.start_get({LoneRank::kSegment, 0, 1}, result); };
  const auto failing = get();
  const auto succeeding = get();
  rank.receive(record(RecordKind::kErrorResponse, packed(ErrorCode::kDenied), "no\n") +
               record(RecordKind::kResponse, "", "12345678"));
  const core::Status status = core::attempt(
      [&] { static_cast<void>(memory.conclude(failing, core::Completion::kBlocking)); });
  ASSERT_EQ(status.code(), ErrorCode::kDenied);
  const Error error = status.take_error();
  EXPECT_EQ(error.rank(), 1);
  EXPECT_EQ(error.message(), "no\\x0a");
  static_cast<void>(memory.conclude(succeeding, core::Completion::kBlocking));
  EXPECT_EQ(result[7], std::byte{'8'});
}

TEST(Origin, ATestDoesNotWaitForTheJobsEndWhenItsPeerIsLost) {
  LoneRank rank;
  RemoteMemory& memory = rank.runtime().memory;
  std::array<std::byte, 8> result{};
  const Submitted get = memory.start_get({LoneRank::kSegment, 0, 1}, result).operation;
  rank.receive(record(RecordKind::kCount, ""));
  ASSERT_TRUE(get.queue->completed(get.seq));
  EXPECT_FALSE(memory.test(1, get.seq, Request::Kind::kBorrowsToTheEnd, core::Stage::kComplete,
                           core::Polling::kOnce));
}

TEST(Origin, AllocateTakesOneRoundBetweenHosts) {
  LoneRank rank;
  // Its bytes, its address, and the number and the slot that come after the one segment's.
  rank.receive(
      gathering_round(1, Collective::kAllocate, 9,
                      packed(std::uint64_t{64}, std::uint64_t{4096}, std::uint64_t{2}, 1U, 0U)));
  const std::uint64_t key = rank.runtime().allocate(detail::kWorldTeam, 8, {9, ""});
  EXPECT_EQ(rank.runtime().segments.part(key, 1).bytes, 64U);
  EXPECT_EQ(rank.runtime().segments.part(key, 0).bytes, 8U);
  EXPECT_EQ(rank.sent[static_cast<int>(RecordKind::kBarrierStep)], 2)
      << "an entry, and a step's end";
}

}  // namespace
}  // namespace farside::test
