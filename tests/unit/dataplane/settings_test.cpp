#include "base/settings.hpp"

#include <cstdlib>

#include "refusal.hpp"

namespace farside {
namespace {

constexpr const char* kVariable = "FARSIDE_TEST_SETTING";

std::optional<std::int64_t> typed_number(const char* value) {
  setenv(kVariable, value, 1);
  return integer_setting(kVariable, -1, 100);
}

std::size_t typed_choice(const char* value) {
  setenv(kVariable, value, 1);
  return choice_setting(kVariable, {"auto", "ucx"});
}

TEST(Settings, ThatAreBlankCountAsUnset) {
  EXPECT_EQ(text_setting("FARSIDE_NEVER_SET"), std::nullopt);
  EXPECT_EQ(typed_number(""), std::nullopt);
  EXPECT_EQ(typed_number(" \t"), std::nullopt);
  EXPECT_EQ(typed_choice(" "), 0U);
}

TEST(Settings, LoseTheWhiteSpaceAroundThem) {
  EXPECT_EQ(typed_number(" 42\r\n"), 42);
  setenv(kVariable, "\tmy job \r", 1);
  EXPECT_EQ(text_setting(kVariable), "my job");
}

TEST(Settings, AreDecimalAndMayReachTheirBounds) {
  EXPECT_EQ(typed_number("010"), 10);
  EXPECT_EQ(typed_number("-1"), -1);
  EXPECT_EQ(typed_number("100"), 100);
}

TEST(Settings, TakeChoicesInAnyLetterCase) {
  EXPECT_EQ(typed_choice("Auto"), 0U);
  EXPECT_EQ(typed_choice("UCX "), 1U);
}

TEST(Settings, TakeSizesAsPeopleWriteThem) {
  for (const char* text :
       {"4G", "4GiB", " 4 gb\r\n", "4gi", "4096m", "4.0G", "4294967296", "4294967296B"}) {
    EXPECT_EQ(parse_size(text), std::uint64_t{4} << 30) << text;
  }
  EXPECT_EQ(parse_size("1.5k"), 1536U);
  for (const char* text :
       {"", "G", "-1", "4x", "4 G B", "4km", "4iB", "1,5G", "1e3", "inf", "nan", "9999999999T"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

TEST(Settings, ThatAreBadAreQuotedWithWhatIsAllowed) {
  for (const std::string value : {"101", "-2", "4x", "4.0", "0x4", "1 2", "99999999999999999999"}) {
    EXPECT_TRUE(refused(
        [&] { typed_number(value.c_str()); }, ErrorCode::kInvalidArgument,
        "FARSIDE_TEST_SETTING is '" + value + "'; it must be a whole number from -1 to 100"));
  }
  EXPECT_TRUE(refused([] { typed_choice("uc"); }, ErrorCode::kInvalidArgument, "one of auto, ucx"));
  EXPECT_TRUE(refused([] { typed_choice("a\x1b[2J"); }, ErrorCode::kInvalidArgument, "a\\x1b[2J"));
}

}  // namespace
}  // namespace farside
