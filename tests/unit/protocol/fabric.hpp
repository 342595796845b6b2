#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "transport/transport.hpp"

namespace farside::test {

/// A network for tests on one thread, with a clock of its own. All that it does follows from its
/// seed: it delays what is sent, takes only part of it, and reorders or resets where it may.
class Fabric {
 public:
  enum class Kind {
    /// Bytes in order, under the real `tcp::StreamConnection`.
    kStream,
    /// Whole frames in any order, under the real `ucx::Sequencer`. It reads a borrowed frame late.
    kDatagram,
  };
  /// What each send adds to the clock.
  static constexpr std::uint64_t kSendNs = 2'000;
  static constexpr std::uint64_t kMaxDelayNs = 30'000;

  /// One direction between two ranks.
  struct Wire {
    struct Packet {
      std::uint64_t due_ns;
      std::uint32_t sequence;
      std::size_t head_bytes;
      std::vector<std::byte> bytes;
    };
    static constexpr std::size_t kCapacity = 256 * 1024;

    std::deque<Packet> packets;
    std::size_t bytes = 0;
    /// It takes nothing, as when the receiver does not read.
    bool stalled = false;
    /// The sender has closed it. What is under way still arrives.
    bool closed = false;
    /// Both ends get an error, and what is under way is lost.
    bool reset = false;

    [[nodiscard]] std::size_t room() const {
      return stalled || bytes >= kCapacity ? 0 : kCapacity - bytes;
    }
    [[nodiscard]] bool readable() const;
  };

  Fabric(Kind kind, std::uint64_t seed);

  std::unique_ptr<Transport> open(int rank, int job_size);

  /// The clock of the one fabric that exists.
  static std::uint64_t now() noexcept { return now_ns; }
  static void pass(std::uint64_t ns) noexcept { now_ns += ns; }

  Wire& wire(int from, int to) { return wires_[{from, to}]; }
  void reset(int one, int other) { wire(one, other).reset = wire(other, one).reset = true; }

  [[nodiscard]] Kind kind() const { return kind_; }
  /// From 0 to `bound` - 1.
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  std::vector<std::byte> random_bytes(std::size_t count);
  /// How many frames have been delivered out of order, and how many writes were taken in part.
  int reordered = 0;
  int partial_writes = 0;

 private:
  static inline std::uint64_t now_ns = 0;

  Kind kind_;
  std::mt19937_64 random_;
  std::map<std::pair<int, int>, Wire> wires_;
};

}  // namespace farside::test
