// What Farside adds to a rank's process.

#include <gtest/gtest.h>

#include "support/jobs.hpp"

namespace farside::test {
namespace {

TEST(Footprint, IsUnderEightMebibytesForEachOfSixtyFourRanks) {
  const Result result = run_job(64, {ALL_TO_ALL});
  ASSERT_EQ(result.code, 0) << result;
  const std::vector<std::string> lines = sorted_lines(result.out);
  ASSERT_EQ(lines.size(), 64U) << result;
  // This counts the whole process, and so more than the runtime.
  for (const std::string& kibibytes : lines) EXPECT_LT(std::stol(kibibytes), 8 * 1024);
}

TEST(Footprint, HasNothingOfGrpcProtobufOrPrometheus) {
  const Result libraries = run({"ldd", LIBRARY});
  const Result symbols = run({"nm", "--demangle", LIBRARY});
  ASSERT_GT(occurrences(libraries.out, "libc.so"), 0U) << libraries;
  ASSERT_GT(occurrences(symbols.out, "farside::join"), 0U) << symbols;
  for (const std::string name : {"grpc", "protobuf", "prometheus", "absl"}) {
    EXPECT_EQ(occurrences(libraries.out, "lib" + name), 0U) << libraries;
    EXPECT_EQ(occurrences(symbols.out, name), 0U) << name << " is linked in";
  }
}

}  // namespace
}  // namespace farside::test
