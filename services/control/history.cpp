#include "control/history.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/stat.h>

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

  if (std::filesystem::exists(file_, problem)) {
    // Closing a writable connection would fold the log into the file.
    connect(SQLITE_OPEN_READONLY);
    Statement query(*this, "PRAGMA user_version");
    query.step();
    if (const int version = sqlite3_column_int(query.row(), 0); version > kSchemaVersion) {
      fail(ErrorCode::kMismatch, "the history ", quote(file_.string()), " has schema ", version,
           ", and this release knows only up to ", kSchemaVersion,
           "; use a newer release or another --state-dir");
    }
  }
  // It tells what only the scope `read` may learn. SQLite gives its side files the same mode.
  if (mknod(file_.c_str(), S_IFREG | 0600, 0) != 0 && errno != EEXIST) fail_errno(action);
  connect(SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  // A commit then waits for no disk, and only a power cut can lose the last ones.
  const std::string schema = concat(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN;"
      "CREATE TABLE IF NOT EXISTS jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,"
      "  attempt INTEGER NOT NULL, record BLOB NOT NULL, UNIQUE (name, attempt));"
      "PRAGMA user_version = ",
      kSchemaVersion, "; COMMIT");
  if (sqlite3_exec(database_.get(), schema.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    fail_in_sqlite();
  }
  trim();
}

void History::connect(int flags) {
  database_.reset();
  sqlite3* handle = nullptr;
  const int result = sqlite3_open_v2(absolute(file_).c_str(), &handle, flags, nullptr);
  database_.reset(handle);
  if (result != SQLITE_OK) fail_in_sqlite();
  sqlite3_busy_timeout(handle, 200);
}

std::vector<Record> History::load() const {
  std::vector<Record> records;
  Statement query(*this, "SELECT record FROM jobs ORDER BY id");
  while (query.step()) {
    const void* bytes = sqlite3_column_blob(query.row(), 0);
    if (!records.emplace_back().ParseFromArray(bytes, sqlite3_column_bytes(query.row(), 0))) {
      records.pop_back();
    }
  }
  return records;
}

void History::add(const Record& record) const {
  Statement(*this, "INSERT OR REPLACE INTO jobs (name, attempt, record) VALUES (?, ?, ?)")
      .text(record.job().name())
      .number(record.job().attempt())
      .blob(record.SerializeAsString())
      .step();
  trim();
}

void History::trim() const {
  Statement(*this,
            "DELETE FROM jobs WHERE id <= (SELECT id FROM jobs ORDER BY id DESC LIMIT 1 OFFSET ?)")
      .number(capacity_)
      .step();
}

void History::fail_in_sqlite() const {
  fail(ErrorCode::kSystem, "cannot use the history ", quote(file_.string()), ": ",
       sqlite3_errmsg(database_.get()));
}

}  // namespace farside::services
