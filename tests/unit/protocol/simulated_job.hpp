#pragma once

#include <gmock/gmock.h>

#include <deque>

#include "fabric.hpp"
#include "memory/stripes.hpp"
#include "progress/remote_inbox.hpp"
#include "rma/operations.hpp"
#include "rma/target.hpp"

namespace farside::test {

/// Memory that records can be applied to.
struct TestMemory {
  static constexpr std::size_t kBytes = 1 << 20;

  std::vector<std::byte> bytes = std::vector<std::byte>(kBytes);
  alignas(kCacheLine) std::array<std::byte, stripe_table_bytes(kBytes)> stripes{};
  detail::Window window{bytes.data(), kBytes, nullptr,
                        reinterpret_cast<std::atomic<detail::AtomicRange>*>(stripes.data())};
};

/// A rank's `Network` on a `Fabric`, with one segment and an inbox for requests. It has no agent,
/// and so no policy that ends a job.
struct SimulatedRank final : Grants {
  static constexpr std::uint64_t kSegment = 1;

  static constexpr std::uint64_t kGiveUpNs = 5'000'000'000;

  static std::vector<std::unique_ptr<Transport>> only(std::unique_ptr<Transport> transport) {
    std::vector<std::unique_ptr<Transport>> all;
    all.push_back(std::move(transport));
    return all;
  }

  SimulatedRank(Fabric& fabric, int rank, int job_size, const Protection& protection,
                const Secret& secret = {}, std::size_t max_connections = 1000)
      : connections(job_size),
        network({{.rank = rank,
                  .transports = only(fabric.open(rank)),
                  .secret = secret,
                  .protection = protection,
                  .has_address = [this](int /*rank*/) { return has_addresses; },
                  .max_connections = max_connections,
                  .give_up_ns = kGiveUpNs,
                  .status = &status,
                  .peers = connections,
                  .clock = Fabric::now},
                 doorbell,
                 [this](const Peer& peer) { failed_peers.push_back(peer.rank); }}) {
    serve_memory(network.router(), *this, Copying::kFastest);
    RemoteInbox::accept_credits(network);
  }

  const detail::Window& resolve(Peer& /*source*/, std::uint64_t segment,
                                const Access& /*access*/) override {
    if (segment != kSegment) fail(ErrorCode::kStaleHandle, "no such segment");
    return memory.window;
  }

  template <class Operation>
  SeqNo submit(int target, Operation operation) {
    Peer& peer = network.peer(target);
    const SeqNo seq = peer.queue.submit(operation);
    network.send_soon(peer);
    return seq;
  }
  SeqNo flush(int target) {
    const SeqNo seq = queue(target).flush();
    network.send_now(network.peer(target));
    return seq;
  }
  OpQueue& queue(int target) { return network.peer(target).queue; }

  bool has_addresses = true;
  Doorbell doorbell;
  TestMemory memory;
  std::vector<int> failed_peers;
  telemetry::NetworkStatus status{};
  std::vector<telemetry::PeerConnection> connections;
  Network network;
  RemoteInbox requests{network, Lane::kRequest};
};

struct JobSetup {
  /// Whether all pairs have a link before the test begins.
  bool connected = true;
  Protection protection;
  std::size_t max_connections = 1000;
};

struct SimulatedJob {
  SimulatedJob(Fabric::Kind kind, std::uint64_t seed, int size = 2, const JobSetup& setup = {})
      : fabric(kind, seed) {
    for (int rank = 0; rank < size; ++rank)
      ranks.emplace_back(fabric, rank, size, setup.protection, Secret{}, setup.max_connections);
    for (int rank = 0; rank < size && setup.connected; ++rank) {
      for (int lower = 0; lower < rank; ++lower) {
        ranks[lower].queue(rank).note_write(0);
        await(lower, rank, ranks[lower].flush(rank));
      }
    }
  }

  /// Lets up to `most_ns` pass, and one rank poll. True if that did anything.
  bool step(std::uint64_t most_ns) {
    Fabric::pass(fabric.below(most_ns));
    return ranks[fabric.below(ranks.size())].network.poll(fabric.below(2) == 0);
  }
  void run_for(int steps, std::uint64_t most_ns = 5'000) {
    while (steps-- > 0) step(most_ns);
  }
  /// False if `done()` does not come true. Time runs faster while nothing happens.
  template <class Done>
  [[nodiscard]] bool run_until(const Done& done) {
    for (int steps = 0, idle = 0; steps < 200'000 && !done(); ++steps) {
      idle = step(idle < 500 ? 5'000 : 10'000'000) ? 0 : idle + 1;
    }
    return done();
  }

  /// Resets the links between two ranks, and all that they dial.
  void cut(int one, int other) {
    fabric.refused.insert({{one, other}, {other, one}});
    fabric.reset(one, other);
  }
  /// The status of an operation that `origin` has submitted, once it is complete: 0 for success.
  ErrorCode await(int origin, int target, SeqNo seq, bool is_flush = false) {
    OpQueue& queue = ranks[origin].queue(target);
    EXPECT_TRUE(run_until([&] { return queue.completed(seq); }));
    const auto error = is_flush ? queue.failures().take_up_to(seq) : queue.failures().take(seq);
    return error ? error->code() : ErrorCode{};
  }

  Fabric fabric;
  std::deque<SimulatedRank> ranks;
};

inline constexpr ErrorCode kSuccess{};

/// For tests that run on each kind of fabric.
class OnFabric : public testing::TestWithParam<Fabric::Kind> {
 protected:
  /// Calls `check(job)` with a new job for each seed.
  template <class Check>
  void for_seeds(int count, int ranks, const Check& check, const JobSetup& setup = {}) {
    for (int seed = 1; seed <= count && !HasFailure(); ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      SimulatedJob job(GetParam(), seed, ranks, setup);
      check(job);
    }
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): `Suite` is a type.
#define FARSIDE_ON_EACH_FABRIC(Suite)                                           \
  class Suite : public OnFabric {};                                             \
  INSTANTIATE_TEST_SUITE_P(                                                     \
      , Suite, testing::Values(Fabric::Kind::kStream, Fabric::Kind::kDatagram), \
      [](const auto& test) { return test.index == 0 ? "Stream" : "Datagram"; })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace farside::test
