#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace farside::services {

/// A connection to the history's SQLite file, which must exist. Its calls throw `Error`, with
/// `kExhausted` for a full disk.
class Database {
 public:
  struct Blob {
    std::string bytes;
  };
  /// The first is NULL.
  using Value = std::variant<std::monostate, std::int64_t, double, std::string, Blob>;

  class Statement {
   public:
    Statement(const Database& database, const std::string& text);

    /// Begins it anew, with these for its parameters.
    Statement& with(std::initializer_list<Value> values);
    /// Whether there is a row.
    bool step();
    [[nodiscard]] std::int64_t number(int column) const;
    [[nodiscard]] std::string bytes(int column) const;

   private:
    const Database& database_;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
  };

  /// A reader leaves the file as it is. Closing any other connection folds the log into it.
  enum class Use { kRead, kWrite };
  Database(std::filesystem::path file, Use use);

  void execute(const std::string& statements) const;
  [[nodiscard]] Statement prepare(const std::string& text) const { return {*this, text}; }

 private:
  void check(bool succeeded) const;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace farside::services
