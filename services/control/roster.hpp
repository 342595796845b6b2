#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/outcome.hpp"
#include "common/time.hpp"
#include "control/rank_set.hpp"
#include "control/stream.hpp"

namespace farside::services {

/// One agent of a job.
struct Host {
  std::string agent_id;
  std::string name;
  /// Null while the agent is away, and once it has been dismissed.
  Stream* stream = nullptr;
  /// The ranks that it has claimed, in no order.
  std::vector<int> ranks;
  /// Whether it has the layout, and how many exchanges' results.
  bool started = false;
  std::uint64_t exchanges = 0;
  bool finished = false;
  /// When it counts as lost, unless it comes back.
  TimePoint lost_at = kNever;
  v1::Usage usage;

  /// Such as `ranks 4-7 (node2)`.
  [[nodiscard]] std::string describe() const;
};

/// Which host has which rank, and who has joined. Throws `Error` where ranks conflict.
class Roster {
 public:
  Roster(int size, std::string first_host);

  /// Checks that `host` agrees on the size, and gives it `ranks`: all of them or none.
  void claim(Host& host, int size, std::span<const int> ranks);
  void join(Host& host, const v1::Join& join);

  /// Frees the host's ranks for another.
  void release(Host& host);

  [[nodiscard]] bool owns(const Host& host, int rank) const;
  [[nodiscard]] int size() const { return joined_.size(); }
  [[nodiscard]] bool all_claimed() const { return claimed_ == size(); }
  [[nodiscard]] const RankSet& joined() const { return joined_; }

  /// The `Started` messages. All ranks must have joined.
  [[nodiscard]] std::vector<Response> layout(std::uint64_t attempt) const;

 private:
  std::string first_host_;
  std::vector<const Host*> owner_;
  int claimed_ = 0;
  RankSet joined_;
  std::optional<Terms> terms_;
};

}  // namespace farside::services
