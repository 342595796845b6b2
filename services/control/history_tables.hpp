#pragma once

#include <span>
#include <vector>

#include "control/archive.hpp"
#include "control/database.hpp"

// The history's schema, which docs/operating.md describes. A row's `record` has it as a protobuf
// message, and is what the service reads. The other columns are for SQL.
namespace farside::services::history_tables {

inline constexpr int kVersion = 2;

/// 0 for a new file.
int version_of(const Database& database);

/// Inside a transaction: brings any earlier version up to `kVersion`.
void migrate(const Database& database);

/// Replaces those of the same attempts. A record with no hosts leaves its hosts and ranks alone.
void write(const Database& database, std::span<const Record> records);
void erase(const Database& database, std::span<const AttemptId> attempts);

/// Of any version, and without their hosts and ranks.
std::vector<Record> read_all(const Database& database);
void read_details(const Database& database, Record& record);

}  // namespace farside::services::history_tables
