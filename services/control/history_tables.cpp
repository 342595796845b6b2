#include "control/history_tables.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "base/text.hpp"
#include "common/jobs.hpp"
#include "diagnosis/report.hpp"

namespace farside::services::history_tables {
namespace {

using Value = Database::Value;

constexpr const char* kFirstVersion = R"(
  CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,
    attempt INTEGER NOT NULL, record BLOB NOT NULL, UNIQUE (name, attempt));)";

constexpr const char* kSecondVersion = R"(
  ALTER TABLE jobs ADD state TEXT;
  ALTER TABLE jobs ADD owner TEXT;
  ALTER TABLE jobs ADD user TEXT;
  ALTER TABLE jobs ADD program TEXT;
  ALTER TABLE jobs ADD arguments TEXT;
  ALTER TABLE jobs ADD directory TEXT;
  ALTER TABLE jobs ADD slurm_job TEXT;
  ALTER TABLE jobs ADD kubernetes_pod TEXT;
  ALTER TABLE jobs ADD size INTEGER;
  ALTER TABLE jobs ADD host_count INTEGER;
  ALTER TABLE jobs ADD start_time TEXT;
  ALTER TABLE jobs ADD end_time TEXT;
  ALTER TABLE jobs ADD seconds REAL;
  ALTER TABLE jobs ADD exit_code INTEGER;
  ALTER TABLE jobs ADD cause TEXT;
  ALTER TABLE jobs ADD message TEXT;
  CREATE INDEX jobs_by_end ON jobs (end_time);
  CREATE TABLE hosts (job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    number INTEGER NOT NULL, name TEXT NOT NULL, PRIMARY KEY (job, number)) WITHOUT ROWID;
  CREATE TABLE ranks (job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    rank INTEGER NOT NULL, count INTEGER NOT NULL, host TEXT NOT NULL, seconds REAL NOT NULL,
    wait_seconds REAL NOT NULL, operations INTEGER NOT NULL, bytes INTEGER NOT NULL,
    segment_bytes INTEGER NOT NULL, record BLOB NOT NULL, PRIMARY KEY (job, rank)) WITHOUT ROWID;)";

Value text_or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

Value whole(std::uint64_t number) { return static_cast<std::int64_t>(number); }

double in_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

Value date_of(const google::protobuf::Timestamp& time) {
  return format_date(from_timestamp(time), TimeZone::kUtc);
}

class Columns {
 public:
  explicit Columns(const Database& database)
      : update_(database.prepare(
            "UPDATE jobs SET state = ?, owner = ?, user = ?, program = ?, arguments = ?,"
            " directory = ?, slurm_job = ?, kubernetes_pod = ?, size = ?, host_count = ?,"
            " start_time = ?, end_time = ?, seconds = ?, exit_code = ?, cause = ?, message = ?"
            " WHERE id = ?")) {}

  void fill(std::int64_t id, const Record& record) {
    const v1::Job& job = record.job();
    const v1::Origin& origin = job.origin();
    const bool ended = job.has_end_time();
    const std::optional<int> code = exit_code_of(job);
    update_
        .with({state_name(job.state()), text_or_null(job.owner()), text_or_null(origin.user()),
               text_or_null(origin.program()), text_or_null(shell_words(record.arguments())),
               text_or_null(origin.directory()), text_or_null(origin.slurm_job()),
               text_or_null(origin.kubernetes_pod()), whole(job.size()), whole(job.hosts()),
               date_of(job.start_time()), ended ? date_of(job.end_time()) : Value(),
               ended ? in_seconds(from_timestamp(job.end_time()) - from_timestamp(job.start_time()))
                     : Value(),
               code ? whole(*code) : Value(),
               job.has_outcome() ? cause_name(job.outcome().cause()) : Value(),
               text_or_null(job.outcome().message()), id})
        .step();
  }

 private:
  Database::Statement update_;
};

void write_details(const Database& database, std::int64_t id, const Record& record) {
  database.prepare("DELETE FROM hosts WHERE job = ?").with({id}).step();
  database.prepare("DELETE FROM ranks WHERE job = ?").with({id}).step();
  Database::Statement host = database.prepare("INSERT INTO hosts VALUES (?, ?, ?)");
  for (int number = 0; number < record.hosts_size(); ++number) {
    host.with({id, whole(number), record.hosts(number)}).step();
  }
  Database::Statement rank =
      database.prepare("INSERT OR REPLACE INTO ranks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const v1::RankState& state : record.ranks()) {
    const v1::Traffic traffic = all_traffic_of(state);
    rank.with({id, whole(state.rank()), whole(count_ranks_in(state)), state.host(),
               in_seconds(from_proto(state.elapsed())), in_seconds(all_waits_of(state)),
               whole(traffic.operations()), whole(traffic.bytes()), whole(state.segment_bytes()),
               Database::Blob{state.SerializeAsString()}})
        .step();
  }
}

}  // namespace

int version_of(const Database& database) {
  Database::Statement query = database.prepare("PRAGMA user_version");
  query.step();
  return static_cast<int>(query.number(0));
}

void migrate(const Database& database) {
  const int version = version_of(database);
  if (version < 1) database.execute(kFirstVersion);
  if (version < 2) {
    database.execute(kSecondVersion);
    Columns columns(database);
    for (auto query = database.prepare("SELECT id, record FROM jobs ORDER BY id"); query.step();) {
      if (Record record; record.ParseFromString(query.bytes(1))) {
        columns.fill(query.number(0), record);
      }
    }
  }
  database.execute(concat("PRAGMA user_version = ", kVersion));
}

void write(const Database& database, std::span<const Record> records) {
  Columns columns(database);
  Database::Statement insert = database.prepare(
      "INSERT INTO jobs (name, attempt, record) VALUES (?, ?, ?)"
      " ON CONFLICT (name, attempt) DO UPDATE SET record = excluded.record RETURNING id");
  for (const Record& record : records) {
    Record brief = record;
    brief.clear_hosts();
    brief.clear_ranks();
    insert
        .with({record.job().name(), whole(record.job().attempt()),
               Database::Blob{brief.SerializeAsString()}})
        .step();
    const std::int64_t id = insert.number(0);
    insert.step();
    columns.fill(id, record);
    if (!record.hosts().empty()) write_details(database, id, record);
  }
}

void erase(const Database& database, std::span<const AttemptId> attempts) {
  Database::Statement remove = database.prepare("DELETE FROM jobs WHERE name = ? AND attempt = ?");
  for (const auto& [name, attempt] : attempts) remove.with({name, whole(attempt)}).step();
}

std::vector<Record> read_all(const Database& database) {
  std::vector<Record> records;
  if (version_of(database) == 0) return records;
  for (auto query = database.prepare("SELECT record FROM jobs ORDER BY id"); query.step();) {
    if (!records.emplace_back().ParseFromString(query.bytes(0))) records.pop_back();
  }
  return records;
}

void read_details(const Database& database, Record& record) {
  if (version_of(database) < 2) return;
  const auto select = [&](const char* what, const char* order) {
    Database::Statement query = database.prepare(
        concat("SELECT ", what, " WHERE job = (SELECT id FROM jobs WHERE name = ? AND attempt = ?)",
               " ORDER BY ", order));
    query.with({record.job().name(), whole(record.job().attempt())});
    return query;
  };
  for (auto query = select("name FROM hosts", "number"); query.step();) {
    record.add_hosts(query.bytes(0));
  }
  for (auto query = select("record FROM ranks", "rank"); query.step();) {
    if (!record.add_ranks()->ParseFromString(query.bytes(0))) record.mutable_ranks()->RemoveLast();
  }
}

}  // namespace farside::services::history_tables
