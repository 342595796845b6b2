// Sessions: only the job's ranks get in, nothing shows on the wire, and whatever happens to a link,
// each operation is applied once and in order.

#include "random_operations.hpp"
#include "transport/tcp/link.hpp"

namespace farside::test {
namespace {

using Wire = Fabric::Wire;
constexpr std::uint64_t kSecondNs = 1'000'000'000;

FARSIDE_ON_EACH_FABRIC(Sessions);

SeqNo add_one(SimulatedRank& origin, int target, std::uint64_t& earlier) {
  return origin.submit(
      target, atomic_operation({kSegment, 0}, {1, 0, detail::AtomicOp::kAdd, 8}, &earlier));
}

/// What someone on the path can do to the links from one rank to another.
void attack(Fabric& fabric, int from, int to) {
  const std::uint64_t kind = fabric.below(8);
  if (kind == 0) return fabric.reset(from, to);
  const std::vector<Wire*> reverse = fabric.wires(to, from);
  for (Wire* wire : fabric.wires(from, to)) {
    const auto one_of = [&](auto& packets) -> auto& {
      return packets[fabric.below(packets.size())];
    };
    if (kind == 1) wire->reset = true;
    if (kind == 2) wire->blackholed = true;
    if (kind == 3 && !wire->history.empty()) wire->inject(one_of(wire->history));
    if (kind == 4 && !reverse[0]->history.empty()) wire->inject(one_of(reverse[0]->history));
    if (kind < 5 || wire->packets.empty()) continue;
    std::vector<std::byte>& bytes = one_of(wire->packets).bytes;
    if (kind == 5 || kind == 6) one_of(bytes) ^= std::byte{1} << fabric.below(8);
    if (kind == 7 && bytes.size() > 1) {
      bytes.pop_back();
      --wire->bytes;
    }
  }
}

void expect_right_memory(SimulatedJob& job, const std::array<RandomOperations, 2>& sides) {
  for (const int origin : {0, 1}) {
    EXPECT_EQ(sides[origin].lost, 0);
    EXPECT_TRUE(sides[origin].model == job.ranks[1 - origin].memory.bytes);
    EXPECT_TRUE(job.ranks[origin].failed_peers.empty());
  }
}

TEST_P(Sessions, EachOperationIsAppliedOnceWhateverIsDoneToTheLinks) {
  std::uint64_t reconnections = 0;
  // Keys change every few packets, so frames are sent again from under several.
  for_seeds(30, 2,
            [&](SimulatedJob& job) {
              job.fabric.records = true;
              expect_right_memory(job, run_both_ways(job, [&](int) {
                                    const int from = static_cast<int>(job.fabric.below(2));
                                    if (job.fabric.below(8) == 0)
                                      attack(job.fabric, from, 1 - from);
                                    if (job.fabric.below(10) == 0) job.run_for(300, 5'000'000);
                                  }));
              reconnections += job.ranks[0].status.reconnections.get();
            },
            {.connected = false, .protection = {.bytes_for_a_key = 1000}});
  EXPECT_GT(reconnections, 100U);
}

TEST(ConnectionLimits, AreKeptWhileEachOperationIsAppliedOnce) {
  constexpr int kRanks = 9;
  constexpr std::uint64_t kOperations = 1500;
  for (int seed = 1; seed <= 6; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    SimulatedJob job(Fabric::Kind::kStream, seed, kRanks,
                     {.connected = false, .max_connections = 4});
    std::vector<std::uint64_t> earlier(kOperations);
    std::map<std::pair<int, int>, SeqNo> last;
    for (std::uint64_t& result : earlier) {
      const int from = static_cast<int>(job.fabric.below(kRanks));
      const int to = static_cast<int>(from + 1 + job.fabric.below(kRanks - 1)) % kRanks;
      last[{from, to}] = add_one(job.ranks[from], to, result);
      if (job.fabric.below(50) == 0) job.fabric.reset(from, to);
      job.run_for(10, 1'000'000);
      ASSERT_LE(std::ranges::count(job.ranks[from].connections,
                                   static_cast<std::size_t>(Connection::State::kUp),
                                   &telemetry::PeerConnection::state),
                4);
    }
    for (const auto& [pair, seq] : last)
      ASSERT_EQ(job.await(pair.first, pair.second, seq), kSuccess);
    std::uint64_t applied = 0;
    for (const SimulatedRank& rank : job.ranks) {
      applied += load<std::uint64_t>(rank.memory.bytes.data());
      EXPECT_GT(rank.status.closed_for_room.get(), 0U);
    }
    EXPECT_EQ(applied, kOperations);
  }
}

TEST(ConnectionLimits, PeersThatAreStoppedKeepNobodyFromTheOthers) {
  constexpr int kRanks = 140;
  SimulatedJob job(Fabric::Kind::kStream, 1, kRanks, {.connected = false, .max_connections = 64});
  // Only ranks 0 and 1 ever poll.
  const auto run_until = [&](const auto& done) {
    for (int steps = 0; steps < 20'000 && !done(); ++steps) {
      Fabric::pass(1'000'000);
      job.ranks[steps % 2].network.poll(true);
    }
    return done();
  };
  std::vector<std::uint64_t> earlier(kRanks);
  for (int to = 2; to < kRanks; ++to) add_one(job.ranks[0], to, earlier[to]);
  const SessionTable& sessions = job.ranks[0].network.sessions();
  EXPECT_TRUE(sessions.is_congested());
  EXPECT_TRUE(run_until([&] { return !sessions.is_congested(); }));
  const SeqNo seq = add_one(job.ranks[0], 1, earlier[1]);
  EXPECT_TRUE(run_until([&] { return job.ranks[0].queue(1).completed(seq); }));
  EXPECT_THAT(job.ranks[0].failed_peers, testing::IsEmpty());
}

TEST(ConnectionLimits, ASessionGivesUpOnAnAddressThatNeverComes) {
  SimulatedJob job(Fabric::Kind::kStream, 1, 2, {.connected = false});
  job.ranks[0].has_addresses = false;
  std::uint64_t earlier = 0;
  EXPECT_EQ(job.await(0, 1, add_one(job.ranks[0], 1, earlier)), ErrorCode::kUnreachable);
  EXPECT_THAT(job.ranks[0].network.peer(1).failure().what(),
              testing::HasSubstr("its address has yet to come"));
}

TEST(ConnectionLimits, MayCloseTheLinkWhoseFrameIsBeingServed) {
  constexpr int kRanks = 9;
  for (int seed = 1; seed <= 3; ++seed) {
    SimulatedJob job(Fabric::Kind::kStream, seed, kRanks,
                     {.connected = false, .max_connections = 4});
    int hops = 0;
    const auto pass_on = [&](int from) {
      Network& network = job.ranks[from].network;
      Peer& next = network.peer(static_cast<int>(from + 1 + job.fabric.below(kRanks - 1)) % kRanks);
      next.writer.add(RecordKind::kBarrierStep, {});
      network.send_now(next);
    };
    for (int rank = 0; rank < kRanks; ++rank) {
      job.ranks[rank].network.router().route(RecordKind::kBarrierStep,
                                             [&, rank](Peer& /*source*/, const Record& /*record*/) {
                                               if (++hops <= 1000) pass_on(rank);
                                             });
      for (int count = 0; count < 5; ++count) pass_on(rank);
    }
    EXPECT_TRUE(job.run_until([&] { return hops == 1000 + 5 * kRanks; })) << seed << ' ' << hops;
    for (const SimulatedRank& rank : job.ranks) EXPECT_EQ(rank.status.reconnections.get(), 0U);
  }
}

TEST_P(Sessions, WithoutEncryptionResetsAreSurvivedToo) {
  for_seeds(10, 2,
            [](SimulatedJob& job) {
              expect_right_memory(job, run_both_ways(job, [&](int) {
                                    if (job.fabric.below(10) == 0) job.fabric.reset(0, 1);
                                    job.run_for(20);
                                  }));
            },
            {.protection = {.encrypts = false}});
}

TEST_P(Sessions, TwoRanksThatDialAtOnceEndUpWithOneLink) {
  for_seeds(40, 2,
            [](SimulatedJob& job) {
              std::array<std::uint64_t, 2> earlier{};
              const int first = static_cast<int>(job.fabric.below(2));
              const SeqNo one = add_one(job.ranks[first], 1 - first, earlier[0]);
              job.run_for(static_cast<int>(job.fabric.below(40)));
              const SeqNo other = add_one(job.ranks[1 - first], first, earlier[1]);
              EXPECT_EQ(job.await(first, 1 - first, one), kSuccess);
              EXPECT_EQ(job.await(1 - first, first, other), kSuccess);
              job.run_for(200);
              EXPECT_EQ(job.fabric.wires(0, 1).size(), 1U);
              EXPECT_LT(Fabric::now(), Session::kTickNs) << "no timeout was needed";
              EXPECT_EQ(job.ranks[0].status.reconnections.get(), 0U);
            },
            {.connected = false});
}

TEST_P(Sessions, AResetOrABlackholeIsMendedWithinASecondFromEitherEnd) {
  for (const int barred : {0, 1}) {
    for_seeds(12, 2, [&](SimulatedJob& job) {
      job.fabric.refused = {{barred, 1 - barred}};
      const std::uint64_t start = Fabric::now();
      if (job.fabric.below(2) == 0) job.fabric.reset(0, 1);
      job.fabric.wires(1 - barred, barred).at(0)->blackholed = true;
      std::uint64_t earlier = 9;
      EXPECT_EQ(job.await(1 - barred, barred, add_one(job.ranks[1 - barred], barred, earlier)),
                kSuccess);
      EXPECT_EQ(earlier, 0U);
      EXPECT_LT(Fabric::now() - start, kSecondNs);
      EXPECT_EQ(job.ranks[barred].status.reconnections.get(), 1U);
    });
  }
}

TEST_P(Sessions, ALostAcceptDoesNotLeaveTheLeaderOnALinkOfItsOwn) {
  SimulatedJob job(GetParam(), 1, 2, {.connected = false});
  job.fabric.refused = {{0, 1}};
  std::uint64_t earlier = 0;
  const SeqNo seq = add_one(job.ranks[1], 0, earlier);
  ASSERT_TRUE(job.run_until([&] { return job.ranks[0].network.connected_peer(1) != nullptr; }));
  Fabric::Cable& cable = job.fabric.cables.front();
  cable.back.blackholed = cable.forth.blackholed = true;
  cable.back.packets.clear();
  EXPECT_EQ(job.await(1, 0, seq), kSuccess);
}

TEST_P(Sessions, AStoppedRankIsWaitedForAndKeepsItsLink) {
  SimulatedJob job(GetParam(), 1);
  std::uint64_t earlier = 0;
  const SeqNo seq = add_one(job.ranks[0], 1, earlier);
  for (int turn = 0; turn < 1000; ++turn) {
    Fabric::pass(SimulatedRank::kGiveUpNs / 20);
    job.ranks[0].network.poll(true);
  }
  EXPECT_LT(job.fabric.cables.size(), 12U);
  EXPECT_EQ(job.await(0, 1, seq), kSuccess);
  job.run_for(500, 5'000'000);
  EXPECT_EQ(job.ranks[0].status.reconnections.get(), 0U);
}

TEST_P(Sessions, ARankThatCannotConnectSaysToWhomAndWhy) {
  SimulatedJob job(GetParam(), 1, 3);
  job.cut(0, 2);
  const telemetry::NetworkStatus& status = job.ranks[0].status;
  ASSERT_TRUE(job.run_until([&] { return status.stalled_since_ns.get() != 0; }));
  EXPECT_EQ(status.stalled_peer.get(), 2U);
  EXPECT_STREQ(status.stall_problem.data(), "port 2: reset");
  job.fabric.refused.clear();
  EXPECT_TRUE(job.run_until([&] { return status.stalled_since_ns.get() == 0; }));
}

TEST_P(Sessions, TheWireShowsDataOnlyWithoutEncryption) {
  const std::string text = "a text that is long enough not to occur by chance";
  for (const bool encrypts : {true, false}) {
    SimulatedJob job(GetParam(), 1, 2, {.protection = {.encrypts = encrypts}});
    job.fabric.records = true;
    job.await(
        0, 1,
        job.ranks[0].submit(1, PutOperation{{kSegment, 0}, std::as_bytes(std::span(text)), true}));
    std::string seen;
    for (const Wire::Packet& packet : job.fabric.wires(0, 1).at(0)->history) {
      seen.append(reinterpret_cast<const char*>(packet.bytes.data()), packet.bytes.size());
    }
    EXPECT_EQ(seen.find(text) == std::string::npos, encrypts);
  }
}

TEST_P(Sessions, ARankWithAnotherSecretOrProtectionIsRefused) {
  for (const bool other_secret : {true, false}) {
    SimulatedJob job(GetParam(), 1, 2, {.connected = false});
    job.ranks.pop_back();
    SimulatedRank& impostor = job.ranks.emplace_back(
        job.fabric, 1, 2, Protection{.encrypts = other_secret}, Secret{std::byte{other_secret}});
    std::array<std::uint64_t, 2> earlier{};
    add_one(job.ranks[0], 1, earlier[0]);
    EXPECT_EQ(job.await(1, 0, add_one(impostor, 0, earlier[1])), ErrorCode::kUnreachable);
    for (const SimulatedRank& rank : job.ranks) {
      EXPECT_EQ(rank.memory.bytes[0], std::byte{});
      EXPECT_GT(rank.status.refused_handshakes.get(), 0U);
    }
  }
}

TEST_P(Sessions, AWholeLinkThatIsReplayedToAnyRankChangesNothing) {
  SimulatedJob job(GetParam(), 1, 3, {.connected = false});
  job.fabric.records = true;
  std::uint64_t earlier = 0;
  ASSERT_EQ(job.await(0, 1, add_one(job.ranks[0], 1, earlier)), kSuccess);
  const std::vector<Wire::Packet> captured = job.fabric.cables.front().forth.history;
  for (const int target : {0, 1, 2}) {
    Fabric::Cable& cable = job.fabric.dial(7, target);
    for (const Wire::Packet& packet : captured) cable.forth.inject(packet);
    ASSERT_TRUE(job.run_until([&] { return cable.back.closed; }));
    EXPECT_EQ(job.ranks[target].status.refused_handshakes.get(), 1U);
    EXPECT_EQ(job.ranks[target].memory.bytes[0], std::byte{target == 1});
  }
  EXPECT_EQ(job.await(0, 1, add_one(job.ranks[0], 1, earlier)), kSuccess);
  EXPECT_EQ(job.ranks[1].status.reconnections.get(), 0U);
}

TEST(Strangers, HoldFewPlacesAndKeepNoRankOut) {
  SimulatedJob job(Fabric::Kind::kStream, 1, 2, {.connected = false});
  std::uint64_t earlier = 0;
  const SeqNo seq = add_one(job.ranks[0], 1, earlier);
  const auto call = [&](const tcp::LengthPrefix& prefix) {
    job.fabric.dial(7, 1).forth.inject(
        {.bytes = {bytes_of(prefix).begin(), bytes_of(prefix).end()}});
  };
  for (int turn = 0; turn < 100; ++turn) {
    call(tcp::LengthPrefix::of(100));
    call(tcp::LengthPrefix::of(Link::kMaxUntrustedBytes + 1));
    call({100, 100});
    job.run_for(10);
  }
  EXPECT_EQ(job.await(0, 1, seq), kSuccess);
  job.run_for(500);
  // The last caller, which was refused, has pushed one out.
  EXPECT_EQ(job.fabric.wires(7, 1).size(), Acceptor::kMaxUnanswered - 1);
  EXPECT_TRUE(job.run_until([&] { return job.fabric.wires(7, 1).empty(); }));
  EXPECT_EQ(job.ranks[1].status.refused_handshakes.get(), 300U);
}

TEST_P(Sessions, WhatIsKeptForResendingIsBoundedAndGoesWhenTrafficEnds) {
  SimulatedJob job(GetParam(), 1);
  const std::size_t& retained = job.ranks[0].network.sessions().retained().bytes;
  job.fabric.wires(1, 0).at(0)->stalled = true;
  const std::vector<std::byte> source(TestMemory::kBytes);
  SeqNo last = 0;
  for (int turn = 0; turn < 7; ++turn) {
    last = job.ranks[0].submit(1, PutOperation{{kSegment, 0}, source, true});
  }
  job.run_for(5000);
  EXPECT_THAT(retained, testing::AllOf(testing::Ge(ReplayBuffer::kWindow),
                                       testing::Lt(ReplayBuffer::kWindow + 2 * kMaxFrameBytes)));
  job.fabric.wires(1, 0).at(0)->stalled = false;
  EXPECT_EQ(job.await(0, 1, last), kSuccess);
  EXPECT_LT(Fabric::now(), Session::kTickNs) << "no timeout was needed";
  EXPECT_TRUE(job.run_until([&] {
    return job.ranks[0].network.sessions().next_tick_ns() == 0 &&
           job.ranks[1].network.sessions().next_tick_ns() == 0;
  }));
  EXPECT_EQ(retained, 0U);
}

}  // namespace
}  // namespace farside::test
