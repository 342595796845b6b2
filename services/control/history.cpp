#include "control/history.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {

class History::Statement {
 public:
  Statement(const History& history, const std::string& text) : history_(history) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(history.database_.get(), text.c_str(), -1, &prepared, nullptr));
    handle_.reset(prepared);
  }

  Statement& number(std::uint64_t value) {
    return check(sqlite3_bind_int64(handle_.get(), ++bound_, static_cast<sqlite3_int64>(value)));
  }
  Statement& text(const std::string& value) {
    return check(sqlite3_bind_text64(handle_.get(), ++bound_, value.data(), value.size(),
                                     SQLITE_TRANSIENT, SQLITE_UTF8));
  }
  Statement& blob(const std::string& value) {
    return check(
        sqlite3_bind_blob64(handle_.get(), ++bound_, value.data(), value.size(), SQLITE_TRANSIENT));
  }

  /// Whether there is a row.
  bool step() {
    const int result = sqlite3_step(handle_.get());
    if (result != SQLITE_ROW && result != SQLITE_DONE) history_.fail_in_sqlite();
    return result == SQLITE_ROW;
  }

  [[nodiscard]] sqlite3_stmt* row() const { return handle_.get(); }

 private:
  Statement& check(int result) {
    if (result != SQLITE_OK) history_.fail_in_sqlite();
    return *this;
  }

  const History& history_;
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> handle_{nullptr, sqlite3_finalize};
  int bound_ = 0;
};

History::History(const std::filesystem::path& folder, std::size_t capacity)
    : file_(folder / "history.db"), capacity_(capacity), database_(nullptr, sqlite3_close_v2) {
  const std::string action = concat("use the state folder ", quote(folder.string()));
  std::error_code problem;
  std::filesystem::create_directories(folder, problem);
  if (problem) fail_errno(action, problem.value());
  lock_ = Fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock_) fail_errno(action);
  // Some network file systems cannot lock a folder. SQLite's own locks keep the file whole there.
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail(ErrorCode::kAlreadyExists, "cannot ", action, ": another control service has it");
  }

  // It tells what only the scope `read` may learn. SQLite gives its side files the same mode.
  if (mknod(file_.c_str(), S_IFREG | 0600, 0) != 0 && errno != EEXIST) fail_errno(action);
  // A new name lasts only once the folder that holds it is synced.
  for (auto each = canonical(folder, problem); !each.empty(); each = each.parent_path()) {
    const Fd holder(open(each.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (holder) fsync(holder.get());
    if (!each.has_relative_path()) break;
  }
}

void History::connect() {
  database_.reset();
  sqlite3* handle = nullptr;
  const int result =
      sqlite3_open_v2(absolute(file_).c_str(), &handle, SQLITE_OPEN_READWRITE, nullptr);
  database_.reset(handle);
  if (result != SQLITE_OK) fail_in_sqlite();
  sqlite3_busy_timeout(handle, 200);
}

void History::execute(const std::string& statements) const {
  errno = 0;
  if (sqlite3_exec(database_.get(), statements.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    fail_in_sqlite();
  }
}

std::vector<Record> History::load() {
  std::vector<Record> records;
  try {
    records = read_records("NORMAL");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kExhausted) throw;
    // Even a reader makes the log's index, a file of 32 KiB, unless it shuts all others out.
    records = read_records("EXCLUSIVE");
  }
  database_.reset();
  return records;
}

std::vector<Record> History::read_records(const char* locking_mode) {
  connect();
  // Closing the connection would otherwise fold the log into the file.
  sqlite3_db_config(database_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  execute(concat("PRAGMA locking_mode = ", locking_mode));
  Statement schema(*this, "PRAGMA user_version");
  schema.step();
  const int version = sqlite3_column_int(schema.row(), 0);
  if (version > kSchemaVersion) {
    fail(ErrorCode::kMismatch, "the history ", quote(file_.string()), " has schema ", version,
         ", and this release knows only up to ", kSchemaVersion,
         "; use a newer release or another --state-dir");
  }
  std::vector<Record> records;
  if (version == 0) return records;
  Statement query(*this,
                  "SELECT record FROM (SELECT * FROM jobs ORDER BY id DESC LIMIT ?) ORDER BY id");
  query.number(capacity_);
  while (query.step()) {
    const void* bytes = sqlite3_column_blob(query.row(), 0);
    if (!records.emplace_back().ParseFromArray(bytes, sqlite3_column_bytes(query.row(), 0))) {
      records.pop_back();
    }
  }
  return records;
}

void History::add(std::span<const Record> records) {
  // Closing the connection rolls back, and folds the log into the file. The log is most often the
  // larger, so that may make room for a second try.
  for (int tries_left = database_ ? 1 : 0;; --tries_left) {
    try {
      return write_records(records);
    } catch (const Error&) {
      database_.reset();
      if (tries_left == 0) throw;
    }
  }
}

void History::write_records(std::span<const Record> records) {
  if (database_) {
    execute("BEGIN IMMEDIATE");
  } else {
    connect();
    // With FULL a commit syncs the log.
    execute(concat(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN IMMEDIATE;"
        "CREATE TABLE IF NOT EXISTS jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,"
        "  attempt INTEGER NOT NULL, record BLOB NOT NULL, UNIQUE (name, attempt));"
        "PRAGMA user_version = ",
        kSchemaVersion));
  }
  for (const Record& record : records) {
    Statement(*this, "INSERT OR REPLACE INTO jobs (name, attempt, record) VALUES (?, ?, ?)")
        .text(record.job().name())
        .number(record.job().attempt())
        .blob(record.SerializeAsString())
        .step();
  }
  Statement(*this,
            "DELETE FROM jobs WHERE id <= (SELECT id FROM jobs ORDER BY id DESC LIMIT 1 OFFSET ?)")
      .number(capacity_)
      .step();
  execute("COMMIT");
}

void History::fail_in_sqlite() const {
  // SQLite's message is "disk I/O error" for these, and it does not keep errno for a commit.
  const int number = errno;
  const int code = sqlite3_errcode(database_.get());
  const std::string action = concat("use the history ", quote(file_.string()));
  if (code == SQLITE_IOERR && number == EFBIG) fail_errno(action, number);
  const bool no_room = code == SQLITE_IOERR && (number == ENOSPC || number == EDQUOT);
  fail(no_room || code == SQLITE_FULL ? ErrorCode::kExhausted : ErrorCode::kSystem, "cannot ",
       action, ": ",
       no_room ? std::generic_category().message(number) : sqlite3_errmsg(database_.get()));
}

}  // namespace farside::services
