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

std::string listing(const History& history) {
  std::string text;
  for (const Record& record : history.load())
    text += concat(record.job().name(), record.job().attempt(), ' ');
  return text;
}

/// Each row's first column.
std::string select(const std::string& file, const std::string& query) {
  std::string text;
  const Database database(file, Database::Use::kRead);
  for (auto rows = database.prepare(query); rows.step();) text += rows.bytes(0) + '\n';
  return text;
}

TEST(StoredHistory, HasColumnsAndKeepsDetailsUntilItsAttemptIsDropped) {
  const test::TempFolder folder;
  const std::string file = folder.file("history.db");
  const auto full = from_text<Record>(R"(
      job { name: "x'; DROP TABLE jobs; --" attempt: 1 state: JOB_STATE_FINISHED owner: 'chem'
            start_time { seconds: 1790000000 } end_time { seconds: 1790000060 }
            origin { user: 'u' program: './app' slurm_job: '7.0' } }
      arguments: ['-x', "it's"] hosts: ['n0', 'n1']
      ranks { rank: 0 host: 'n0' elapsed { seconds: 60 } traffic { operations: 2 bytes: 16 }
              waits { duration { seconds: 5 } } waits { duration { seconds: 1 } } })");
  History history(folder.path());
  history.write(std::array{full});
  Record brief = history.load().at(0);
  EXPECT_EQ(brief.hosts_size() + brief.ranks_size(), 0);
  history.write(std::array{brief});
  history.read_details(brief);
  EXPECT_EQ(brief.ShortDebugString(), full.ShortDebugString());
  EXPECT_EQ(select(file,
                   "SELECT format('%s %s %s %s %s %s %g %d, %s %g %d', state, owner, user, program,"
                   " arguments, slurm_job, jobs.seconds, exit_code, host, wait_seconds, bytes)"
                   " FROM jobs JOIN ranks ON job = id WHERE end_time < '2026-09-22'"),
            "finished chem u ./app -x 'it'\\''s' 7.0 60 0, n0 6 16\n");

  // With no log beside it.
  std::filesystem::copy_file(file, folder.file("plain.db"));
  EXPECT_EQ(select(folder.file("plain.db"), "SELECT name FROM hosts"), "n0\nn1\n");

  history.write({}, std::array{AttemptId{full.job().name(), 1}});
  EXPECT_EQ(select(file, "SELECT job FROM ranks UNION SELECT job FROM hosts"), "");
}

TEST(StoredHistory, ReplacesAnAttemptAndDropsOne) {
  const test::TempFolder folder;
  {
    History history(folder.path());
    for (const auto& [name, attempt] :
         {std::pair("a", 1), {"b", 1}, {"a", 2}, {"b", 1}, {"c", 1}}) {
      history.write(std::array{record_of(name, attempt)});
    }
    history.write({}, std::array{AttemptId{"a", 1}});
  }
  EXPECT_EQ(listing(History(folder.path())), "b1 a2 c1 ");
}

// The table and the record are as release 979b569 writes them, and never change.
TEST(StoredHistory, OfVersionOneOpensWhole) {
  const test::TempFolder folder;
  sqlite3* database = nullptr;
  sqlite3_open(folder.file("history.db").c_str(), &database);
  ASSERT_EQ(
      sqlite3_exec(
          database,
          "PRAGMA journal_mode = WAL; PRAGMA user_version = 1;"
          "CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,"
          "  attempt INTEGER NOT NULL, record BLOB NOT NULL, UNIQUE (name, attempt));"
          "INSERT INTO jobs VALUES (1, 'heat', 2, x'"
          "0a660a0468656174100218052008280830023a060880f7c4d506420608bcf7c4d5064a1e080310011804"
          "22166c6f73742072616e6b7320342d3720286e6f64653129522408101080201a0e0a0375637812037075"
          "7418032018220d0a076261727269657212020805123661742074686174206d6f6d656e743a2072616e6b"
          "7320302d332068617665207761697465642035207320696e20626172726965722037')",
          nullptr, nullptr, nullptr),
      SQLITE_OK);
  sqlite3_close(database);
  const std::vector<Record> records = History(folder.path()).load();
  ASSERT_EQ(records.size(), 1U);
  History(folder.path()).write({});
  EXPECT_EQ(History(folder.path()).load().at(0).DebugString(), records[0].DebugString());
  EXPECT_EQ(
      select(folder.file("history.db"),
             "SELECT format('%s %s %d %d %s %d %s %s', name, state, size, host_count, end_time,"
             " exit_code, cause, message) FROM jobs WHERE owner IS NULL"),
      "heat failed 8 2 2026-09-21T14:14:20Z 1 host_lost lost ranks 4-7 (node1)\n");
  EXPECT_EQ(records[0].ShortDebugString(),
            R"(job { name: "heat" attempt: 2 state: JOB_STATE_FAILED size: 8 joined: 8 hosts: 2 )"
            R"(start_time { seconds: 1790000000 } end_time { seconds: 1790000060 } )"
            R"(outcome { cause: CAUSE_HOST_LOST exit_code: 1 rank: 4 )"
            R"*(message: "lost ranks 4-7 (node1)" } usage { segments: 16 segment_bytes: 4096 )*"
            R"(operations { transport: "ucx" kind: "put" count: 3 bytes: 24 } )"
            R"(waits { cause: "barrier" duration { seconds: 5 } } } } )"
            R"(findings: "at that moment: ranks 0-3 have waited 5 s in barrier 7")");
}

TEST(StoredHistory, OfANewerSchemaIsRefusedUntouched) {
  const test::TempFolder folder;
  const std::string file = folder.file("history.db");
  History(folder.path()).write(std::array{record_of("a", 1)});
  sqlite3* database = nullptr;
  sqlite3_open(file.c_str(), &database);
  ASSERT_EQ(sqlite3_exec(database, "PRAGMA user_version = 3", nullptr, nullptr, nullptr),
            SQLITE_OK);
  sqlite3_close(database);
  const std::string before = read_small_file(file, file);
  EXPECT_THAT([&] { return History(folder.path()).load(); },
              refuses(ErrorCode::kMismatch, "has schema 3"));
  EXPECT_EQ(read_small_file(file, file), before);
}

TEST(StoredHistory, ThatIsNoDatabaseIsRefusedUntouched) {
  const test::TempFolder folder;
  const std::string text(2000, 'x');
  const std::string file = folder.write("history.db", text);
  EXPECT_THAT([&] { return History(folder.path()).load(); },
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
      History history(folder.path());
      do {
        history.write(std::array{record_of("a", ++taken)});
      } while (write(writer.get(), &taken, sizeof taken) > 0);
      _exit(1);
    }
    writer = Fd();
    for (int count = 1; read(reader.get(), &taken, sizeof taken) > 0; ++count) {
      if (count == 7 * round) kill(child, SIGKILL);
    }
    waitpid(child, nullptr, 0);
    EXPECT_THAT(listing(History(folder.path())),
                HasSubstr(concat('a', taken - 1, " a", taken, ' ')));
  }
}

}  // namespace
}  // namespace farside::services
