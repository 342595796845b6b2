#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/outcome.hpp"
#include "common/ranks.hpp"
#include "control/rank_set.hpp"
#include "control/stream.hpp"
#include "metrics/totals.hpp"

namespace farside::services {

/// One agent of a job.
struct Host {
  std::string agent_id;
  std::string name;
  /// Its `--host-index`, if it has a slot.
  std::optional<int> index;
  /// Null while the agent is away, and once it has been dismissed.
  Stream* stream = nullptr;
  /// The ranks that it has claimed, in no order.
  std::vector<int> ranks;
  /// Whether it has the layout, and how many exchanges' results.
  bool started = false;
  std::uint64_t exchanges = 0;
  bool finished = false;
  /// Whether it has finished, and some of its ranks have yet to exit.
  bool exiting = false;
  Totals totals;
  /// The part of them from before it resumed here. Empty until its first report.
  std::optional<Totals> earlier_totals;
  /// Once the job has ended.
  google::protobuf::RepeatedPtrField<v1::RankState> rank_totals;
  std::string metrics_address;
  std::optional<v1::Endpoint> endpoint;
  /// Why the other hosts have given it up, or it has left them.
  std::optional<v1::Outcome> loss;
  bool departed = false;

  [[nodiscard]] std::vector<int> sorted_ranks() const;
};

/// Which host has which rank, and who has joined. Throws `Error` where ranks conflict.
class Roster {
 public:
  /// `resumed` is for a job that has started before this service knew it.
  Roster(int size, std::string first_host, bool resumed);

  /// Checks that `host` agrees on the size, and gives it `ranks`: all of them or none.
  void claim(Host& host, int size, std::span<const int> ranks);
  void join(Host& host, const v1::Join& join);

  /// Throws unless `join` has the terms of those that have joined. `holder` is for the message.
  void check_terms(const std::string& holder, const v1::Join& join) const;
  /// Counts the ranks of a lost host as joined.
  void excuse(const Host& host);
  /// Whether those that have joined want to survive the loss of hosts.
  [[nodiscard]] bool survives() const { return terms_ && terms_->survives; }

  /// Frees the host's ranks for another.
  void release(Host& host);

  [[nodiscard]] bool owns(const Host& host, int rank) const;
  [[nodiscard]] int size() const { return joined_.size(); }
  [[nodiscard]] bool all_claimed() const { return claimed_ == size(); }
  [[nodiscard]] const RankSet& joined() const { return joined_; }
  [[nodiscard]] const Host* owner(int rank) const { return owner_[rank]; }
  [[nodiscard]] bool resumed() const { return resumed_; }

  /// In the order of their lowest ranks. All ranks must have been claimed.
  [[nodiscard]] std::vector<const Host*> hosts() const;

 private:
  std::string first_host_;
  bool resumed_;
  std::vector<const Host*> owner_;
  int claimed_ = 0;
  RankSet joined_;
  std::optional<Terms> terms_;
};

}  // namespace farside::services
