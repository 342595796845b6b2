#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "farside/v1/admin.pb.h"
#include "farside/v1/bootstrap.pb.h"

namespace farside::services {

/// An ended job and its diagnosis.
using Record = v1::DiagnoseJobResponse;

/// Whether an agent that has heard of its job's start belongs to this attempt. The number does not
/// say so, since a service that restarts empty counts from 1 again.
bool belongs_to(const v1::Registration& agent, std::uint64_t number,
                const google::protobuf::Timestamp& start_time);

/// The latest attempts that have ended.
class Archive {
 public:
  /// By a number that grows with each record, newest first.
  using Records = std::map<std::uint64_t, Record, std::greater<>>;

  explicit Archive(std::size_t capacity) : capacity_(capacity) {}

  /// Replaces a record of the same attempt, and drops the oldest if there is no room.
  void add(Record record);
  void erase(const std::string& name, std::uint64_t attempt);

  /// The latest attempt if `attempt` is 0. Null if there is none.
  [[nodiscard]] const Record* find(const std::string& name, std::uint64_t attempt = 0) const;
  /// The attempt that `agent` belongs to, or null.
  [[nodiscard]] const Record* find(const v1::Registration& agent) const;
  [[nodiscard]] const Records& records() const { return records_; }

 private:
  std::size_t capacity_;
  std::uint64_t added_ = 0;
  Records records_;
  std::map<std::pair<std::string, std::uint64_t>, std::uint64_t> numbers_;
};

}  // namespace farside::services
