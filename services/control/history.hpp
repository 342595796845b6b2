#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "base/fd.hpp"
#include "control/archive.hpp"

struct sqlite3;

namespace farside::services {

/// The records of ended jobs, in SQLite. One that `add` has taken survives the process's death.
/// Every call throws `Error` on failure. Not thread-safe.
class History {
 public:
  static constexpr int kSchemaVersion = 1;

  /// Creates the folder and the database if need be, and keeps other services out of them. A
  /// database of a newer schema is refused, and not written to.
  History(const std::filesystem::path& folder, std::size_t capacity);

  /// Oldest first.
  [[nodiscard]] std::vector<Record> load() const;

  /// Replaces a record of the same attempt, and drops the oldest if there is no room.
  void add(const Record& record) const;

 private:
  class Statement;

  void connect(int flags);
  void trim() const;
  [[noreturn]] void fail_in_sqlite() const;

  std::filesystem::path file_;
  std::size_t capacity_;
  Fd lock_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
};

}  // namespace farside::services
