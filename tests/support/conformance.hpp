#pragma once

#include <gtest/gtest.h>

#include <cstdio>
#include <set>
#include <sstream>
#include <string>

#include "support/jobs.hpp"

namespace farside::test {

/// The tests that a GoogleTest program would run with these arguments.
inline std::set<std::string> tests_of(const Command& program) {
  const Result listing = run(program + Command{"--gtest_list_tests"});
  EXPECT_EQ(listing.code, 0) << listing;
  std::set<std::string> names;
  std::istringstream lines(listing.out);
  for (std::string line, suite, word; std::getline(lines, line);) {
    std::istringstream(line) >> word;
    if (line.starts_with(' ')) {
      names.insert(suite + word);
    } else {
      suite = word;
    }
  }
  return names;
}

/// Expects `out`, which a job of the conformance ranks has printed, to say of every test of
/// `program` that it passed or why it skipped. Prints the skips, for .ci/strict_ctest.py.
inline void expect_every_outcome(const Command& program, const std::string& out) {
  const std::string passed = "passed case ";
  const std::string skipped = "skipped case ";
  std::set<std::string> ended;
  std::set<std::string> skips;
  for (const std::string& line : sorted_lines(out)) {
    if (line.starts_with(passed)) ended.insert(line.substr(passed.size()));
    if (line.starts_with(skipped) && skips.insert(line).second) {
      ended.insert(line.substr(skipped.size(), line.find(':') - skipped.size()));
      EXPECT_FALSE(line.ends_with(": ")) << "there is no reason in: " << line;
      std::puts(line.c_str());
    }
  }
  const std::set<std::string> all = tests_of(program);
  for (const std::string& name : all) EXPECT_TRUE(ended.contains(name)) << name << " has not run";
  EXPECT_EQ(ended.size(), all.size());
  EXPECT_NE(occurrences(out, passed), 0U);
}

}  // namespace farside::test
