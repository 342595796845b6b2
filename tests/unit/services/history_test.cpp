#include "control/history.hpp"

#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/files.hpp"
#include "fake_agents.hpp"
#include "support/temp_folder.hpp"

namespace farside::services {
namespace {

Record record_of(const std::string& name, std::uint64_t attempt) {
  Record record;
  record.mutable_job()->set_name(name);
  record.mutable_job()->set_attempt(attempt);
  return record;
}

std::string listing(History history) {
  std::string text;
  for (const Record& record : history.load())
    text += concat(record.job().name(), record.job().attempt(), ' ');
  return text;
}

TEST(StoredHistory, ReplacesAnAttemptAndDropsTheOldest) {
  const test::TempFolder folder;
  {
    History history(folder.path(), 3);
    for (const auto& [name, attempt] :
         {std::pair("a", 1), {"b", 1}, {"a", 2}, {"b", 1}, {"c", 1}}) {
      history.add(std::array{record_of(name, attempt)});
    }
  }
  EXPECT_EQ(listing(History(folder.path(), 9)), "a2 b1 c1 ");
  EXPECT_EQ(listing(History(folder.path(), 1)), "c1 ");
}

TEST(StoredHistory, OfANewerSchemaIsRefusedUntouched) {
  const test::TempFolder folder;
  const std::string file = folder.file("history.db");
  History(folder.path(), 2).add(std::array{record_of("a", 1)});
  sqlite3* database = nullptr;
  sqlite3_open(file.c_str(), &database);
  ASSERT_EQ(sqlite3_exec(database, "PRAGMA user_version = 2", nullptr, nullptr, nullptr),
            SQLITE_OK);
  sqlite3_close(database);
  const std::string before = read_small_file(file, file);
  EXPECT_THAT([&] { return History(folder.path(), 1).load(); },
              refuses(ErrorCode::kMismatch, "has schema 2"));
  EXPECT_EQ(read_small_file(file, file), before);
}

TEST(StoredHistory, ThatIsNoDatabaseIsRefusedUntouched) {
  const test::TempFolder folder;
  const std::string text(2000, 'x');
  const std::string file = folder.write("history.db", text);
  EXPECT_THAT([&] { return History(folder.path(), 1).load(); },
              refuses(ErrorCode::kSystem, "not a database"));
  EXPECT_EQ(read_small_file(file, file), text);
}

TEST(StoredHistory, KeepsWhatItHasTakenWhenKilledInMidWrite) {
  const test::TempFolder folder;
  std::uint64_t taken = 0;
  for (int round = 1; round <= 8; ++round) {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const Fd reader(ends[0]);
    Fd writer(ends[1]);
    const pid_t child = fork();
    if (child == 0) {
      History history(folder.path(), 5);
      do {
        history.add(std::array{record_of("a", ++taken)});
      } while (write(writer.get(), &taken, sizeof taken) > 0);
      _exit(1);
    }
    writer = Fd();
    for (int count = 1; read(reader.get(), &taken, sizeof taken) > 0; ++count) {
      if (count == 7 * round) kill(child, SIGKILL);
    }
    waitpid(child, nullptr, 0);
    EXPECT_THAT(listing(History(folder.path(), 5)),
                HasSubstr(concat('a', taken - 1, " a", taken, ' ')));
  }
}

}  // namespace
}  // namespace farside::services
