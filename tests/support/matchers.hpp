#pragma once

#include <gmock/gmock.h>

#include "support/process.hpp"

namespace farside::test {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Matches a `Result` with this exit code.
inline testing::Matcher<Result> exits(int code) {
  return testing::Field("code", &Result::code, code);
}

/// Matches a `Result` with this exit code whose standard error holds the regular expression.
inline testing::Matcher<Result> fails(int code, const std::string& pattern) {
  return AllOf(exits(code), testing::Field("err", &Result::err, ContainsRegex(pattern)));
}

/// Matches a `Result` with exit code 0 whose standard output holds the regular expression.
inline testing::Matcher<Result> shows(const std::string& pattern) {
  return AllOf(exits(0), testing::Field("out", &Result::out, ContainsRegex(pattern)));
}

}  // namespace farside::test
