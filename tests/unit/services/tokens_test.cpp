#include "auth/tokens.hpp"

#include "common/names.hpp"
#include "fake_agents.hpp"
#include "support/temp_folder.hpp"

namespace farside::services {
namespace {

TEST(TokenText, IsReadAsPeopleSaveIt) {
  const Tokens tokens = Tokens::parse(
      "\xef\xbb\xbf# comment\r\n\r\n  abc== name=root \t# all rights\r\n"
      "def Name = ci  SCOPES= Read , join jobs=a*,b",
      "text");
  EXPECT_EQ(tokens.authorization(), "Bearer abc==");
  EXPECT_TRUE(tokens.find("bearer  abc== ").value().has(Scope::kAdmin));
  const Grant ci = tokens.find("Bearer def").value();
  EXPECT_EQ(ci.name, "ci");
  EXPECT_TRUE(ci.has(Scope::kRead) && ci.has(Scope::kJoin));
  EXPECT_FALSE(ci.has(Scope::kWrite) || ci.has(Scope::kAdmin));
  EXPECT_TRUE(ci.covers("a/1") && ci.covers("b"));
  EXPECT_FALSE(ci.covers("ba") || ci.covers(std::string_view("b\0c", 3)));
}

TEST(TokenText, MatchesOnlyInFull) {
  const Tokens tokens = Tokens::parse("abc", "text");
  for (const char* shown :
       {"", "abc", "Bearer ", "Bearer ab", "Bearer abcd", "Bearer ABC", "Basic abc"}) {
    EXPECT_FALSE(tokens.find(shown)) << shown;
  }
}

TEST(TokenText, ThatIsWrongIsRefusedWithoutBeingShown) {
  for (const std::string& text : std::vector<std::string>{
           "# hush", "a hush", "a scopes=hush", "hush scopes=", "hush jobs=", "hush\nhush",
           "hush\xc3\xa9", "hush" + std::string(1024, 'x')}) {
    EXPECT_THAT(
        [&] { Tokens::parse(text, "the source"); },
        testing::ThrowsMessage<Error>(AllOf(HasSubstr("the source"), Not(HasSubstr("hush")))))
        << text;
  }
}

TEST(TokenText, IsParsedOnlyWhenItHasChanged) {
  const test::TempFolder folder;
  Tokens tokens = Tokens::load(folder.write("tokens", "old"));
  EXPECT_FALSE(tokens.reload());
  folder.write("tokens", "Tokens\nnew");
  EXPECT_THAT([&] { tokens.reload(); }, refuses(ErrorCode::kInvalidArgument, "line 1 of"));
  EXPECT_FALSE(tokens.reload());
  EXPECT_TRUE(tokens.find("Bearer old"));
  folder.write("tokens", "new");
  EXPECT_TRUE(tokens.reload());
  EXPECT_TRUE(tokens.find("Bearer new") && !tokens.find("Bearer old"));
  EXPECT_EQ(tokens.authorization(), "Bearer new");
}

TEST(TokenText, TakesADerivedKeyWithItWhenItGoes) {
  const test::TempFolder folder;
  Tokens tokens = Tokens::load(folder.write("tokens", "old"));
  tokens.accept_derived("step");
  const std::string old_key = "Bearer " + tokens.derive("step");
  ASSERT_TRUE(tokens.find(old_key));
  folder.write("tokens", "new");
  tokens.reload();
  EXPECT_FALSE(tokens.find(old_key));
  EXPECT_TRUE(tokens.find("Bearer " + Tokens::parse("new", "text").derive("step")));
  folder.write("tokens", "# new");
  tokens.reload();
  EXPECT_EQ(tokens.size(), 0U);
}

TEST(TokenFiles, RefuseAStrayLineWithItsNumberAndCause) {
  const std::vector<std::pair<const char*, std::vector<const char*>>> slips{
      {"may be a heading",
       {"Tokens", "read", "Tokens:", "host_state scopes=read", "lab-experiments-of-2026-*",
        "Tokens_for_the_production_cluster", "TokensForTheProductionCluster2026",
        "internationalization", "k8s-prod-v2-2026Q4-gpu01", "2026-12-30T01:33:05Z",
        "2026-12-30-01-33-05", "2026-10-01-2026-12-31", "alice.example@example.com",
        "https://example.com/a1b2c3d4e5f6", "/etc/farside/production/tokens",
        "6f1c0e9d4b7a2358,read", "scope=read", "EOF"}},
      {"in brackets", {"[tokens]", "<6f1c0e9d4b7a2358> name=a", "{{token}} name=a"}},
      {"in quotes", {"\"6f1c0e9d4b7a2358\"", "'t' name=a", "`t` name=a", "t\" name=a"}},
      {"comma or semicolon", {"6f1c0e9d4b7a2358,", "t, name=a", ",read name=a", "t; name=a"}},
      {"sets a variable", {"FARSIDE_TOKEN=6f1c0e9d4b7a2358", "FARSIDE_TOKEN=", "token=t name=a"}},
      {"no shell has expanded", {"$ADMIN_TOKEN name=a", "${token} name=a"}},
      {"only # starts one", {"//6f1c0e9d4b7a2358 name=a", ";t name=a"}},
      {"is the template", {"TOKEN name=NAME"}},
      {"is indented", {"  llama3b70v2-training"}},
      {"twice", {"t name=a scopes=read scopes=admin", "t name=at2 name=b"}}};
  for (const auto& [cause, lines] : slips) {
    for (const char* line : lines) {
      EXPECT_THAT(
          [&] { Tokens::parse(concat("t1 name=one\n", line, "\nt3 name=c"), "the file"); },
          testing::ThrowsMessage<Error>(AllOf(HasSubstr("line 2 of the file"), HasSubstr(cause))))
          << line;
    }
  }
  for (const char* alone : {"\"t\"", "t,", "FARSIDE_TOKEN=t", "[tokens]"}) {
    EXPECT_THAT([&] { Tokens::parse(alone, "the file"); },
                refuses(ErrorCode::kInvalidArgument, "line 1 of"));
  }
  for (const char* wrapped : {"t1 scopes=join,\nread name=a", "t1 scopes=join\nread name=a"}) {
    EXPECT_THAT([&] { Tokens::parse(wrapped, "the file"); },
                refuses(ErrorCode::kInvalidArgument, "may be the rest of line 1"));
  }
  EXPECT_THAT([] { Tokens::parse("Tokens\n# t1 name=a", "the file"); },
              refuses(ErrorCode::kInvalidArgument, "may be a heading"));
  EXPECT_THAT([] { Tokens::parse(std::string_view("\xff\xfet\0", 4), "the file"); },
              refuses(ErrorCode::kInvalidArgument, "UTF-16"));
}

TEST(TokenFiles, TakeShortTokensAloneOrNamedAndGeneratedOnesAnywhere) {
  EXPECT_TRUE(Tokens::parse("# mine\nx scopes=read", "the file").find("Bearer x"));
  EXPECT_TRUE(Tokens::parse("x name=a\nread name=b", "the file").find("Bearer read"));
  for (const char* token :
       {"6f1c0e9d4b7a2358", "0000000000000001", "123e4567-e89b-12d3-a456-426614174000",
        "q3Zk+7Vw/1xGm9TbYp0LrA==", "Jx_4nQ-r8WcT2vLk0sHy9A", "kqzvnwpxhtrbmcylsdfgjaue",
        "//x9Lq2Vt7Rb4Nw1Zc8Kd3=="}) {
    EXPECT_TRUE(
        Tokens::parse(concat("x name=a\n", token), "the file").find(concat("Bearer ", token)))
        << token;
  }
}

TEST(TokenFiles, HoldManyThousands) {
  std::string text;
  for (int count = 0; count < 15'000; ++count) text += random_hex(32) + '\n';
  const Tokens tokens = Tokens::parse(text, "the file");
  EXPECT_EQ(tokens.size(), 15'000U);
  EXPECT_EQ(tokens.find("Bearer " + text.substr(text.size() - 65)).value().name, "line 15000");
  EXPECT_THAT([&] { Tokens::parse(text + text.substr(65, 65), "the file"); },
              refuses(ErrorCode::kInvalidArgument, "repeats the token of line 2"));
}

TEST(TokenFiles, RefuseASlipThatWouldGrantMoreThanWasMeant) {
  for (const char* text :
       {"t1 name=host_state,scopes=read", "t1 name= scopes=read", "t1 jobs=lab-*, scopes=read",
        "t1 name=Team #1 scopes=read", "t1 name=lab\nscopes=read", "t1,scopes=read", "t1\n---",
        "t1 jobs=\"lab-*\""}) {
    EXPECT_THAT([&] { Tokens::parse(text, "the file"); },
                refuses(ErrorCode::kInvalidArgument, "must read TOKEN"))
        << text;
  }
  EXPECT_EQ(
      Tokens::parse("dDE= name=a # the first\r# t3 scopes=read\rt2 name=b", "the file").size(), 2U);
}

TEST(TokenFiles, RevokeAllWhenOnlyCommentsAreLeft) {
  EXPECT_FALSE(Tokens::parse("# t1", "the file", true).find("Bearer t1"));
  EXPECT_THAT([] { Tokens::parse("\n", "the file", true); },
              refuses(ErrorCode::kInvalidArgument, "no token"));
}

}  // namespace
}  // namespace farside::services
