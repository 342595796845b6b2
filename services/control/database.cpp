#include "control/database.hpp"

#include <sqlite3.h>

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

int bind_value(sqlite3_stmt* statement, int place, const Database::Value& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) {
    return sqlite3_bind_int64(statement, place, *whole);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    return sqlite3_bind_double(statement, place, *real);
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    return sqlite3_bind_text64(statement, place, text->data(), text->size(), SQLITE_TRANSIENT,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<Database::Blob>(&value)) {
    return sqlite3_bind_blob64(statement, place, blob->bytes.data(), blob->bytes.size(),
                               SQLITE_TRANSIENT);
  }
  return sqlite3_bind_null(statement, place);
}

}  // namespace

Database::Statement::Statement(const Database& database, const std::string& text)
    : database_(database), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  database.check(sqlite3_prepare_v2(database.handle_.get(), text.c_str(), -1, &prepared, nullptr) ==
                 SQLITE_OK);
  handle_.reset(prepared);
}

Database::Statement& Database::Statement::with(std::initializer_list<Value> values) {
  sqlite3_reset(handle_.get());
  int place = 0;
  for (const Value& value : values) {
    database_.check(bind_value(handle_.get(), ++place, value) == SQLITE_OK);
  }
  return *this;
}

bool Database::Statement::step() {
  const int result = sqlite3_step(handle_.get());
  database_.check(result == SQLITE_ROW || result == SQLITE_DONE);
  return result == SQLITE_ROW;
}

std::int64_t Database::Statement::number(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

std::string Database::Statement::bytes(int column) const {
  const auto* start = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {start, start + sqlite3_column_bytes(handle_.get(), column)};
}

Database::Database(std::filesystem::path file, Use use)
    : file_(std::move(file)), handle_(nullptr, sqlite3_close_v2) {
  sqlite3* handle = nullptr;
  const int result =
      sqlite3_open_v2(absolute(file_).c_str(), &handle, SQLITE_OPEN_READWRITE, nullptr);
  handle_.reset(handle);
  check(result == SQLITE_OK);
  sqlite3_busy_timeout(handle, 200);
  if (use == Use::kRead) sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

void Database::execute(const std::string& statements) const {
  errno = 0;
  check(sqlite3_exec(handle_.get(), statements.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK);
}

void Database::check(bool succeeded) const {
  if (succeeded) return;
  // SQLite's message is "disk I/O error" for these, and it does not keep errno for a commit.
  const int number = errno;
  const int code = sqlite3_errcode(handle_.get());
  const std::string action = concat("use the history ", quote(file_.string()));
  if (code == SQLITE_IOERR && number == EFBIG) fail_errno(action, number);
  const bool no_room = code == SQLITE_IOERR && (number == ENOSPC || number == EDQUOT);
  fail(no_room || code == SQLITE_FULL ? ErrorCode::kExhausted : ErrorCode::kSystem, "cannot ",
       action, ": ",
       no_room ? std::generic_category().message(number) : sqlite3_errmsg(handle_.get()));
}

}  // namespace farside::services
