#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "farside/v1/admin.pb.h"

namespace farside::services {

/// An ended job and its diagnosis.
using Record = v1::DiagnoseJobResponse;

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
  [[nodiscard]] const Records& records() const { return records_; }

 private:
  std::size_t capacity_;
  std::uint64_t added_ = 0;
  Records records_;
  std::map<std::pair<std::string, std::uint64_t>, std::uint64_t> numbers_;
};

}  // namespace farside::services
