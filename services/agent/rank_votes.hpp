#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "agent/local_ranks.hpp"
#include "farside/v1/membership.pb.h"

namespace farside::services {

/// Between this host's ranks and the agents' log: it combines their votes, and tells them of each
/// change.
class RankVotes {
 public:
  explicit RankVotes(LocalRanks& ranks) : ranks_(ranks) {}

  /// The host's vote, once this is the last of its ranks'.
  std::optional<v1::Vote> add(int rank, const bootstrap::Vote& vote);

  void withdraw(std::uint64_t topic) { open_.erase(topic); }

  /// Tells of the members that have been lost or admitted since the last call. Throws `Error`.
  void tell(const v1::Membership& membership);
  /// Tells of the rest of the change that has made `epoch`.
  void tell(const v1::Change& change, std::uint64_t epoch);

 private:
  struct Open {
    v1::Vote total;
    std::vector<int> voters;
  };
  struct Told {
    std::uint64_t since = 0;
    bool lost = false;
  };

  LocalRanks& ranks_;
  /// By topic.
  std::map<std::uint64_t, Open> open_;
  /// By host.
  std::vector<Told> told_;
  int told_waiting_ = 0;
};

}  // namespace farside::services
