#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "base/fd.hpp"
#include "control/archive.hpp"

struct sqlite3;

namespace farside::services {

/// The records of ended jobs, in SQLite. Those that `add` has taken survive a power cut.
/// Every call throws `Error` on failure. Not thread-safe.
class History {
 public:
  static constexpr int kSchemaVersion = 1;

  /// Creates the folder and the database if need be, and keeps other services out of them.
  /// Neither this nor `load` writes to the database, so both work on a full disk.
  History(const std::filesystem::path& folder, std::size_t capacity);

  /// Oldest first. A database of a newer schema is refused. Call it before `add`.
  [[nodiscard]] std::vector<Record> load();

  /// Writes all or none. Each replaces a record of the same attempt, and the oldest are dropped if
  /// there is no room.
  void add(std::span<const Record> records);

  [[nodiscard]] std::size_t capacity() const { return capacity_; }

 private:
  class Statement;

  void connect();
  void execute(const std::string& statements) const;
  std::vector<Record> read_records(const char* locking_mode);
  void write_records(std::span<const Record> records);
  [[noreturn]] void fail_in_sqlite() const;

  std::filesystem::path file_;
  std::size_t capacity_;
  Fd lock_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
};

}  // namespace farside::services
