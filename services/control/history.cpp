#include "control/history.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "control/history_tables.hpp"

namespace farside::services {

History::History(const std::filesystem::path& folder) : file_(folder / "history.db") {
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

std::vector<Record> History::load() const {
  try {
    return read_records("NORMAL");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kExhausted) throw;
    // Even a reader makes the log's index, a file of 32 KiB, unless it shuts all others out.
    return read_records("EXCLUSIVE");
  }
}

std::vector<Record> History::read_records(const char* locking_mode) const {
  const Database database(file_, Database::Use::kRead);
  database.execute(concat("PRAGMA locking_mode = ", locking_mode));
  if (const int version = history_tables::version_of(database);
      version > history_tables::kVersion) {
    fail(ErrorCode::kMismatch, "the history ", quote(file_.string()), " has schema ", version,
         ", and this release knows only up to ", history_tables::kVersion,
         "; use a newer release or another --state-dir");
  }
  return history_tables::read_all(database);
}

void History::write(std::span<const Record> records, std::span<const AttemptId> dropped) {
  // Closing the connection rolls back, and removes the log. That may make room for a second try.
  for (int tries_left = database_ ? 1 : 0;; --tries_left) {
    try {
      return write_once(records, dropped);
    } catch (const Error&) {
      database_.reset();
      if (tries_left == 0) throw;
    }
  }
}

void History::write_once(std::span<const Record> records, std::span<const AttemptId> dropped) {
  if (database_) {
    database_->execute("BEGIN IMMEDIATE");
  } else {
    // With FULL a commit syncs the log. The checkpoint after it keeps the file whole without the
    // log, for those who copy it.
    database_.emplace(file_, Database::Use::kWrite)
        .execute(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 1;"
            "PRAGMA foreign_keys = ON; BEGIN IMMEDIATE");
    history_tables::migrate(*database_);
  }
  history_tables::write(*database_, records);
  history_tables::erase(*database_, dropped);
  database_->execute("COMMIT");
}

void History::read_details(Record& record) const {
  history_tables::read_details(Database(file_, Database::Use::kRead), record);
}

Fd History::copy() const {
  // It has one name, so that a service that is killed meanwhile leaves only one file behind.
  static std::mutex copying;
  const std::lock_guard lock(copying);
  const std::string draft = absolute(file_).string() + ".copy";
  unlink(draft.c_str());
  Fd file(open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) fail_errno(concat("create ", quote(draft)));
  try {
    Database(file_, Database::Use::kRead).prepare("VACUUM INTO ?").with({draft}).step();
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
  unlink(draft.c_str());
  return file;
}

}  // namespace farside::services
