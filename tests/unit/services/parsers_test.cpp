#include "common/address.hpp"
#include "common/limits.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "common/variables.hpp"
#include "fake_agents.hpp"

namespace farside::services {
namespace {

TEST(Parsing, AddressesAsPeopleTypeThem) {
  EXPECT_EQ(Address::parse(" node1:7400\r\n").text(), "node1:7400");
  EXPECT_EQ(Address::parse("[::1]:0").host, "::1");
  for (const char* text : {"127.3.2.1:1", "LocalHost:1", "[::1]:1"}) {
    EXPECT_TRUE(Address::parse(text).is_loopback()) << text;
  }
  EXPECT_FALSE(Address::parse("127.example:1").is_loopback());
  for (const char* text :
       {"", "node", ":1", "a:", "a:65536", "a:-1", "::1:1", "http://a:1", "a\x1b:1"}) {
    EXPECT_THAT([&] { Address::parse(text); }, refuses(ErrorCode::kInvalidArgument, "address"))
        << text;
  }
}

TEST(Parsing, DurationsAsPeopleTypeThem) {
  EXPECT_EQ(parse_duration("500MS"), 500ms);
  EXPECT_EQ(parse_duration(" 1h 30m\r\n"), 90min);
  EXPECT_EQ(parse_duration("1 Hour 5 min 30 seconds"), 65min + 30s);
  EXPECT_EQ(parse_duration("1.5"), 1500ms);
  EXPECT_EQ(parse_duration("99999999999h"), kLongestTimeout);
  for (const char* text : {"", "0", "-1s", "soon", "1d"}) {
    EXPECT_THAT([&] { parse_duration(text); }, refuses(ErrorCode::kInvalidArgument, "duration"))
        << text;
  }
}

TEST(Parsing, RangesOfRanks) {
  const std::vector<int> ranks{0, 1, 2, 4, 6, 7};
  EXPECT_EQ(name_ranks(ranks), "ranks 0-2,4,6-7");
  RankRanges ranges = to_ranges(ranks);
  EXPECT_EQ(from_ranges(ranges, 8), ranks);
  EXPECT_THAT([&] { from_ranges(ranges, 7); }, refuses(ErrorCode::kOutOfRange, "rank 7"));
  ranges.SwapElements(0, 1);
  EXPECT_THAT([&] { from_ranges(ranges, 8); }, refuses(ErrorCode::kInvalidArgument, "ascend"));
}

TEST(PlainText, IsOneShortLineOfUtf8) {
  EXPECT_EQ(plain_text("na\u00efve"), "na\u00efve");
  for (const char* control : {"\n", "\r", "\x1b", "\x7f", "\xff", "\xc2\x9b"}) {
    EXPECT_THAT(plain_text(concat('a', control, 'b')), Not(HasSubstr(control)));
  }
  std::string longer;
  while (longer.size() <= kMaxTextBytes) longer += "\u00e9";
  EXPECT_LE(plain_text(longer).size(), kMaxTextBytes);
  EXPECT_THAT(plain_text(longer), testing::EndsWith("\u00e9..."));
}

TEST(Variables, ThatAreUnknownGetTheNearestName) {
  const std::array<const char*, 8> environment{"FARSIDE_JOB=a",
                                               "farside_token=secret",
                                               "FARSIDE_CONTORL=b:1",
                                               "FARSIDE_BLANK=",
                                               "FARSIDE_CONTROL_SERVICE_HOST=10.0.0.1",
                                               "FARSIDE_CONTROL_PORT=tcp://10.0.0.1:7400",
                                               "OTHER=1",
                                               nullptr};
  EXPECT_THAT(warn_of_unknown_variables(environment.data()),
              ElementsAre(AllOf(HasSubstr("mean FARSIDE_TOKEN?"), Not(HasSubstr("secret"))),
                          HasSubstr("mean FARSIDE_CONTROL?")));
}

}  // namespace
}  // namespace farside::services
