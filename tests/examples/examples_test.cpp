// Runs the example programs, and the demo, as a user would.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "support/jobs.hpp"
#include "support/temp_folder.hpp"

namespace farside::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Command example(const std::string& name, const Command& arguments = {}) {
  return Command{BUILD_FOLDER "/examples/" + name} + arguments;
}

TEST(Hello, RunsAlone) {
  const Result result = run(example("hello"));
  EXPECT_EQ(result.code, 0) << result;
  EXPECT_EQ(result.out, "rank 0 of 1: 200\n");
}

TEST(Hello, RunsOnFourRanks) {
  const Result result = run_job(4, example("hello"));
  EXPECT_EQ(result.code, 0) << result;
  EXPECT_THAT(sorted_lines(result.out), ElementsAre("rank 0 of 4: 206", "rank 1 of 4: 200",
                                                    "rank 2 of 4: 202", "rank 3 of 4: 204"));
}

TEST(Guide, ItsSamplesDoWhatItSays) {
  for (const int ranks : {1, 3}) {
    const Result result = run_job(ranks, {BUILD_FOLDER "/tests/bin/guide"});
    EXPECT_EQ(result.code, 0) << result;
    EXPECT_THAT(result.out, testing::ContainsRegex("passed [1-9][0-9]+ checks"));
  }
}

class WordCount : public testing::Test {
 protected:
  /// What `wordcount --all` prints for a file that holds `text`.
  std::string counts(const std::string& text, int ranks = 4) {
    const Result result =
        run_job(ranks, example("wordcount", {"--all", folder.write("some text", text)}));
    EXPECT_EQ(result.code, 0) << result;
    return result.out;
  }

  TempFolder folder;
};

TEST_F(WordCount, PrintsTheTenCommonestWordsAndTheRate) {
  const Result result =
      run_job(4, example("wordcount", {folder.write("text", "z a b c d e f g h i j k z k z")}));
  EXPECT_EQ(result.code, 0) << result;
  EXPECT_THAT(result.out, testing::StartsWith("      3 z\n      2 k\n      1 a\n"));
  EXPECT_EQ(occurrences(result.out, "\n"), 10U);
  EXPECT_THAT(result.err,
              testing::ContainsRegex("15 words, 12 different, on 4 ranks: [0-9.]+ million words"));
}

TEST_F(WordCount, CountsAWordOnceWhereverTheFileIsCut) {
  for (int ranks = 1; ranks <= 7; ++ranks) {
    EXPECT_EQ(counts("ab c  ab\tdefgh\nab c", ranks), "      3 ab\n      2 c\n      1 defgh\n")
        << ranks << " ranks";
  }
}

TEST_F(WordCount, TakesFilesWithFewerWordsThanRanks) {
  EXPECT_EQ(counts(""), "");
  EXPECT_EQ(counts(" \n\r\n"), "");
  EXPECT_EQ(counts("\xEF\xBB\xBF"), "");
  EXPECT_EQ(counts("x"), "      1 x\n");
}

TEST_F(WordCount, TakesCrLfAByteOrderMarkAndUtf8) {
  EXPECT_EQ(counts("\xEF\xBB\xBFvoilà 日本語\r\nvoilà\r\n"), "      2 voilà\n      1 日本語\n");
}

TEST_F(WordCount, TakesWordsLongerThanAMessage) {
  const std::string word = std::string(150'000, 'a') + std::string(50'000, 'b');
  EXPECT_TRUE(counts(word + " x " + word) == "      2 " + word + "\n      1 x\n");
}

TEST_F(WordCount, SaysOnceWhatIsWrongWithThePath) {
  const std::string path = folder.path();
  for (const auto& [bad, problem] :
       {std::pair{path + "/missing", ": no such file"}, std::pair{path, ": not a regular file"}}) {
    const Result result = run_job(4, example("wordcount", {bad}));
    EXPECT_EQ(result.code, 1);
    EXPECT_EQ(result.out, "");
    EXPECT_EQ(occurrences(result.err, "wordcount: " + bad + problem), 1U) << result;
  }
}

TEST_F(WordCount, RefusesUtf16ByName) {
  using namespace std::string_literals;
  // "\u65e5\u672c" with each byte order mark, and "a b" with none.
  for (const std::string& text :
       {"\xFF\xFE\xE5\x65\x2C\x67"s, "\xFE\xFF\x65\xE5\x67\x2C"s, "a\0 \0b\0"s, "\0a\0 \0b"s}) {
    const Result result = run_job(2, example("wordcount", {folder.write("text", text)}));
    EXPECT_EQ(result.code, 1);
    EXPECT_EQ(result.out, "");
    EXPECT_EQ(occurrences(result.err, "it is UTF-16"), 1U) << result;
  }
}

TEST(Examples, ShowTheirUsageOnceForBadArguments) {
  for (const Command& command :
       {example("wordcount", {"--help"}), example("wordcount", {"one", "two"}),
        example("fock", {"0"}), example("fock", {"4", "4", "4"}), example("heat", {"12x"})}) {
    const Result result = run_job(2, command);
    EXPECT_EQ(result.code, 2) << result;
    EXPECT_EQ(occurrences(result.err, "usage: "), 1U) << result;
  }
}

void expect_demo_to_agree(const Command& arguments, const std::string& line) {
  const Result result = run(Command{DEMO_SCRIPT, BUILD_FOLDER} + arguments);
  EXPECT_EQ(result.code, 0) << result;
  EXPECT_EQ(occurrences(result.out, "All counts equal"), 2U) << result;
  EXPECT_EQ(occurrences(result.out, line), 2U) << result;
}

TEST(Demo, AgreesWithSortAndUniqOnItsDefaultText) {
  if (!std::filesystem::exists("/usr/share/common-licenses/GPL-3")) {
    GTEST_SKIP() << "this system lacks Debian's licence texts";
  }
  expect_demo_to_agree({}, " the\n");
}

TEST(Demo, AgreesWithSortAndUniqOnAwkwardFiles) {
  const TempFolder folder;
  expect_demo_to_agree({folder.write("empty", "")}, "0 words");
  const std::string text =
      "\xEF\xBB\xBFé\r\n" + std::string(100'000, 'w') + "\v\xFF\fa" + std::string(1, '\0') + "b\té";
  expect_demo_to_agree({folder.write("odd name's text", text)}, "      2 é\n");
}

TEST(Demo, FailsOnAMissingFile) {
  const TempFolder folder;
  const Result result = run({DEMO_SCRIPT, BUILD_FOLDER, folder.path() / "missing"});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.err, HasSubstr("no such file"));
}

TEST(Demo, FailsOnUtf16) {
  const TempFolder folder;
  const Result result =
      run({DEMO_SCRIPT, BUILD_FOLDER, folder.write("text", std::string("\xFF\xFEx\0\n\0", 6))});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.err, HasSubstr("it is UTF-16"));
  EXPECT_EQ(occurrences(result.out, "All counts equal"), 0U) << result;
}

TEST(Demo, FailsWhenTheCountsAreWrong) {
  const TempFolder build;
  const std::string counter =
      build.write("examples/wordcount",
                  "#!/bin/sh\n" + example("wordcount")[0] + " \"$@\" | sed 's/2 twice/3 twice/'\n");
  std::filesystem::permissions(counter, std::filesystem::perms::owner_all);
  std::filesystem::create_directory_symlink(BUILD_FOLDER "/bin", build.path() / "bin");
  const Result result = run({DEMO_SCRIPT, build.path(), build.write("text", "twice once twice")});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.err, HasSubstr("the counts differ"));
}

struct JobLayout {
  const char* name;
  int ranks;
  bool two_agents = false;
};

class SelfChecking : public testing::TestWithParam<JobLayout> {
 protected:
  static void expect_to_equal_serial(const Command& program, const std::string& size) {
    const auto [name, ranks, two_agents] = GetParam();
    const Result result = (two_agents ? run_job_on_two_agents : run_job)(ranks, program, {});
    EXPECT_EQ(result.code, 0) << result;
    EXPECT_THAT(result.out, HasSubstr(size + " on " + std::to_string(ranks) + " rank"));
    EXPECT_THAT(result.out, HasSubstr("equals the serial result"));
  }
};

TEST_P(SelfChecking, Fock) {
  expect_to_equal_serial(example("fock"), "40 x 40");
  expect_to_equal_serial(example("fock", {"1", "5"}), "1 x 1");
}

TEST_P(SelfChecking, Heat) {
  expect_to_equal_serial(example("heat"), "200 x 300 after 100 steps");
  expect_to_equal_serial(example("heat", {"3", "5", "7"}), "3 x 5 after 7 steps");
}

TEST_P(SelfChecking, Tasks) {
  const auto [name, ranks, two_agents] = GetParam();
  for (const auto& [queens, ways] : {std::pair{"13", "73712"}, {"1", "1"}, {"3", "0"}}) {
    const Result result =
        (two_agents ? run_job_on_two_agents : run_job)(ranks, example("tasks", {queens}), {});
    EXPECT_EQ(result.code, 0) << result;
    EXPECT_THAT(result.out, HasSubstr(std::string("tasks: ") + ways + " ways for " + queens));
    EXPECT_EQ(result.err, "");
  }
}

INSTANTIATE_TEST_SUITE_P(, SelfChecking,
                         testing::Values(JobLayout{"OneRank", 1}, JobLayout{"ThreeRanks", 3},
                                         JobLayout{"FourRanks", 4},
                                         JobLayout{"TwoAgents", 4, true}),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace farside::test
