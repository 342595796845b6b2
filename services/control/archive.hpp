#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/time.hpp"
#include "farside/v1/admin.pb.h"
#include "farside/v1/bootstrap.pb.h"

namespace farside::services {

using Record = v1::JobRecord;
/// A job's name, and the attempt's number.
using AttemptId = std::pair<std::string, std::uint64_t>;

/// Whether an agent that has heard of its job's start belongs to this attempt. The number does not
/// say so, since a service that restarts empty counts from 1 again.
bool belongs_to(const v1::Registration& agent, std::uint64_t number,
                const google::protobuf::Timestamp& start_time);

bool matches(const v1::JobFilter& filter, const v1::Job& job);

/// The attempts that have ended.
class Archive {
 public:
  /// A record's end, and a number that grows with each record.
  using Place = std::pair<WallTime, std::uint64_t>;

  /// The records of one owner that one `prune` has dropped for one reason.
  struct Pruned {
    std::string owner;
    bool for_age = false;
    std::vector<AttemptId> attempts;
    WallTime last_end;

    [[nodiscard]] std::string describe() const;
  };

  /// Only the newest records keep their hosts and their ranks' totals: this much, as they are sent.
  static constexpr std::size_t kMaxDetailBytes = 16 << 20;

  Archive(std::size_t capacity, std::optional<Duration> longest)
      : capacity_(capacity), longest_(longest) {}

  /// Replaces a record of the same attempt.
  void add(Record record);
  void erase(const std::string& name, std::uint64_t attempt);

  /// Drops those that are too old. While there are too many, it then drops the oldest of the owner
  /// who has the most.
  std::vector<Pruned> prune(WallTime now);
  [[nodiscard]] std::optional<WallTime> next_expiry() const;

  /// The latest attempt if `attempt` is 0. Null if there is none.
  [[nodiscard]] const Record* find(const std::string& name, std::uint64_t attempt = 0) const;
  /// The attempt that `agent` belongs to, or null.
  [[nodiscard]] const Record* find(const v1::Registration& agent) const;

  /// Calls `see` with at least those that `filter` matches, the newest first and from `start` on,
  /// until it returns false.
  void visit(const v1::JobFilter& filter, std::optional<Place> start,
             const std::function<bool(Place, const Record&)>& see) const;

 private:
  using Index = std::set<Place>;
  using Indexes = std::map<std::string, Index>;

  /// Each index that `job` is in, with its key there.
  std::vector<std::pair<Indexes*, std::string>> indexes_of(const v1::Job& job);
  /// The smallest that has all that `filter` matches.
  [[nodiscard]] const Index& index_for(const v1::JobFilter& filter) const;

  std::size_t capacity_;
  std::optional<Duration> longest_;
  std::uint64_t added_ = 0;
  std::map<Place, Record> records_;
  std::map<AttemptId, Place> places_;
  Index all_;
  Indexes by_owner_;
  Indexes by_user_;
  Indexes by_state_;
  /// The bytes of each record that has details, and of all.
  std::map<Place, std::size_t> detailed_;
  std::size_t detail_bytes_ = 0;
};

}  // namespace farside::services
