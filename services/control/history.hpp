#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "base/fd.hpp"
#include "control/archive.hpp"
#include "control/database.hpp"

namespace farside::services {

/// The records of jobs, in SQLite. Those that `write` has taken survive a power cut.
/// Every call throws `Error` on failure. Only the const ones are thread-safe.
class History {
 public:
  /// Creates the folder and the database if need be, and keeps other services out of them.
  /// Neither this nor `load` writes to the database, so both work on a full disk.
  explicit History(const std::filesystem::path& folder);

  /// Without their hosts and ranks. A database of a newer schema is refused. Call it before
  /// `write`.
  [[nodiscard]] std::vector<Record> load() const;

  /// All or nothing. Each record replaces one of the same attempt. The first call migrates.
  void write(std::span<const Record> records, std::span<const AttemptId> dropped = {});

  /// Adds its hosts and ranks.
  void read_details(Record& record) const;

  /// A consistent copy, in a file of the state folder's that has no name.
  [[nodiscard]] Fd copy() const;

 private:
  [[nodiscard]] std::vector<Record> read_records(const char* locking_mode) const;
  void write_once(std::span<const Record> records, std::span<const AttemptId> dropped);

  std::filesystem::path file_;
  Fd lock_;
  std::optional<Database> database_;
};

}  // namespace farside::services
