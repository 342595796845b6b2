#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "messaging/network.hpp"

namespace farside {

class Rounds;

/// Describes a `kRound` record, whose data is some ranks' entries.
struct StepHeader {
  std::uint64_t team;
  std::uint64_t round;
  std::uint64_t note;
  std::uint32_t first_position;
  std::uint16_t step;
  std::uint16_t is_last;
};

/// Hands the steps that other nodes send to the rounds of their team. A step for a team that this
/// rank has yet to create is held until it has; a node sends those of the first round at most.
class RoundRouter {
 public:
  /// `network` is null where all ranks share memory.
  explicit RoundRouter(Network* network);

  void add(std::uint64_t team, Rounds& rounds);
  void remove(std::uint64_t team);

 private:
  struct Early {
    StepHeader header;
    std::vector<std::byte> entries;
  };

  Network* network_;
  /// These need the network's lock.
  std::map<std::uint64_t, Rounds*> teams_;
  std::map<std::uint64_t, std::vector<Early>> early_;
};

}  // namespace farside
