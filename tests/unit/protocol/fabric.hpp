#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <random>
#include <set>
#include <vector>

#include "transport/transport.hpp"

namespace farside::test {

/// A network for tests on one thread, with a clock of its own. All that it does follows from its
/// seed: it delays what is sent, takes only part of it, and reorders it where it may.
class Fabric {
 public:
  enum class Kind {
    /// Bytes in order, under the real `tcp::StreamLink`.
    kStream,
    /// Whole packets in any order, under the real `ucx::Sequencer`. It reads a packet late.
    kDatagram,
  };
  /// What each send adds to the clock.
  static constexpr std::uint64_t kSendNs = 2'000;
  static constexpr std::uint64_t kMaxDelayNs = 30'000;

  /// One direction of one link.
  struct Wire {
    struct Packet {
      std::uint64_t due_ns;
      std::uint32_t sequence;
      std::vector<std::byte> bytes;
    };
    static constexpr std::size_t kCapacity = 256 * 1024;

    std::deque<Packet> packets;
    std::size_t bytes = 0;
    /// It takes nothing, as when the receiver does not read.
    bool stalled = false;
    /// It takes everything and delivers nothing, not even its closing.
    bool blackholed = false;
    /// The sender has closed it. What is under way still arrives.
    bool closed = false;
    /// The receiver gets an error, and what is under way is lost.
    bool reset = false;
    /// All that it has taken, while `Fabric::records` is set.
    std::vector<Packet> history;

    [[nodiscard]] std::size_t room() const {
      return blackholed || reset             ? kCapacity
             : stalled || bytes >= kCapacity ? 0
                                             : kCapacity - bytes;
    }
    [[nodiscard]] bool readable() const;
    [[nodiscard]] bool ended() const { return reset || (closed && packets.empty() && !blackholed); }
    void inject(Packet packet);
  };

  /// Both directions of one link.
  struct Cable {
    int dialler;
    int target;
    Wire forth;
    Wire back;
    bool accepted = false;

    Wire& from(int rank) { return rank == dialler ? forth : back; }
  };

  Fabric(Kind kind, std::uint64_t seed);

  std::unique_ptr<Transport> open(int rank);

  /// The clock of the one fabric that exists.
  static std::uint64_t now() noexcept { return now_ns; }
  static void pass(std::uint64_t ns) noexcept { now_ns += ns; }

  /// A new link, which the target has yet to accept.
  Cable& dial(int from, int to);
  /// The wires from one rank to another whose links neither end has closed.
  std::vector<Wire*> wires(int from, int to);
  void reset(int one, int other);

  [[nodiscard]] Kind kind() const { return kind_; }
  /// From 0 to `bound` - 1.
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  std::vector<std::byte> random_bytes(std::size_t count);

  std::deque<Cable> cables;
  /// New links from the first rank to the second are reset at once.
  std::set<std::pair<int, int>> refused;
  bool records = false;
  /// How many packets have been delivered out of order, and how many writes were taken in part.
  int reordered = 0;
  int partial_writes = 0;

 private:
  static inline std::uint64_t now_ns = 0;

  Kind kind_;
  std::mt19937_64 random_;
};

}  // namespace farside::test
