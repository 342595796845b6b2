#include "common/tokens.hpp"

#include "fake_agents.hpp"
#include "support/temp_folder.hpp"

namespace farside::services {
namespace {

TEST(TokenText, IsReadAsPeopleSaveIt) {
  const Tokens tokens = Tokens::parse(
      "\xef\xbb\xbf# comment\r\n\r\n  abc== \t# all rights\r\n"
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

TEST(TokenText, IsReloadedOnlyWhenItHasChanged) {
  const test::TempFolder folder;
  const Tokens tokens = Tokens::load(folder.write("tokens", "old"));
  EXPECT_FALSE(tokens.reloaded());
  folder.write("tokens", "new");
  EXPECT_TRUE(tokens.reloaded().value().find("Bearer new"));
}

TEST(TokenFiles, RefuseASlipThatWouldGrantMoreThanWasMeant) {
  for (const char* text :
       {"t1 name=board,scopes=read", "t1 name= scopes=read", "t1 jobs=lab-*, scopes=read",
        "t1 name=Team #1 scopes=read", "t1 name=lab\nscopes=read", "t1,scopes=read", "t1\n---",
        "t1 jobs=\"lab-*\""}) {
    EXPECT_THAT([&] { Tokens::parse(text, "the file"); },
                refuses(ErrorCode::kInvalidArgument, "must read TOKEN"))
        << text;
  }
  EXPECT_EQ(Tokens::parse("dDE= # the first\r# t3 scopes=read\rt2 scopes=read", "the file").size(),
            2U);
}

TEST(TokenFiles, RevokeAllWhenOnlyCommentsAreLeft) {
  EXPECT_FALSE(Tokens::parse("# t1", "the file", true).find("Bearer t1"));
  EXPECT_THAT([] { Tokens::parse("\n", "the file", true); },
              refuses(ErrorCode::kInvalidArgument, "no token"));
}

}  // namespace
}  // namespace farside::services
