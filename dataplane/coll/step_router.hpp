#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "progress/network.hpp"

namespace farside {

class DisseminationBarrier;

/// Describes a `kBarrierStep` record, whose data is some ranks' entries or, in a step's last
/// record, the sender's totals.
struct StepHeader {
  std::uint64_t team;
  std::uint64_t round;
  std::uint64_t value;
  std::uint32_t first_position;
  std::uint16_t step;
  std::uint16_t is_last;
};

/// Hands the steps that other nodes send to the barrier of their team. A step for a team that this
/// rank has yet to create is held until it has; a node sends those of the first round at most.
class StepRouter {
 public:
  /// `network` is null where all ranks share memory.
  explicit StepRouter(Network* network);

  void add(std::uint64_t team, DisseminationBarrier& barrier);
  /// With `abandoned`, its steps may still come, and are dropped.
  void remove(std::uint64_t team, bool abandoned);

 private:
  struct Early {
    int source;
    StepHeader header;
    std::vector<std::byte> data;

    [[nodiscard]] std::size_t cost() const { return data.size() + 256; }
  };

  void on_step(Peer& source, const Record& record);

  Network* network_;
  /// These need the network's lock. An abandoned team's barrier is null.
  std::map<std::uint64_t, DisseminationBarrier*> teams_;
  std::map<std::uint64_t, std::vector<Early>> early_;
  /// By source.
  std::map<int, std::size_t> early_bytes_;
};

}  // namespace farside
