#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/rank_port.hpp"
#include "common/outcome.hpp"

namespace farside::services {

struct LocalRank {
  /// Null before it joins and after it has gone.
  RankConnection* connection = nullptr;
  pid_t pid = 0;
  bool joined = false;
  TimePoint joined_at;
  bool finished = false;
  /// Whether the launcher has seen the process that it started exit.
  bool exited = false;
};

/// The ranks of this host, and the checks that a process must pass to be one.
class LocalRanks {
 public:
  /// A launcher knows its ranks and the job's size. A spawned agent learns them from the ranks.
  LocalRanks(const std::vector<int>& planned, int size);

  /// Takes `connection` as the rank that it claims to be. Throws `Error` with the reason not to.
  void admit(RankConnection& connection, const bootstrap::Hello& hello);

  LocalRank& operator[](int rank) { return ranks_.at(rank); }
  [[nodiscard]] std::vector<int> numbers() const;
  [[nodiscard]] std::size_t count() const { return ranks_.size(); }

  /// What the first rank brought.
  [[nodiscard]] const Terms& terms() const { return terms_.value(); }

  /// Whether it is known that no other rank will join on this host.
  [[nodiscard]] bool all_joined() const;
  [[nodiscard]] bool any_joined() const { return joined_ != 0; }
  [[nodiscard]] bool are_whole_job() const { return std::ssize(ranks_) == size_; }

  /// Such as `rank 2 (node7, pid 4411)`.
  [[nodiscard]] std::string describe(int rank) const;

  /// To every rank that is connected.
  void send(const bootstrap::Message& message, std::initializer_list<int> descriptors = {}) const;
  void kill() const;

 private:
  std::map<int, LocalRank> ranks_;
  bool planned_;
  int size_;
  std::size_t joined_ = 0;
  std::optional<Terms> terms_;
};

}  // namespace farside::services
