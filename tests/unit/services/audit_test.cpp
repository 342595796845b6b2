#include "auth/audit_log.hpp"
#include "fake_agents.hpp"

namespace farside::services {
namespace {

TEST(AuditLogs, LimitEachCallerApartAndSayWhatIsLeftOut) {
  std::vector<std::string> lines;
  AuditLog audit([&](const std::string& line) { lines.push_back(line); });
  const auto add = [&](AuditLog::Kind kind, const char* token, TimePoint now) {
    audit.add({kind, "a\ncall", token, {"10.0.0.1", 5}, absl::OkStatus()}, now);
  };
  const TimePoint now = Clock::now();
  for (int count = 0; count < 150; ++count) add(AuditLog::Kind::kRefusal, "loud", now);
  EXPECT_EQ(lines.size(), 100U);
  lines.clear();
  add(AuditLog::Kind::kRefusal, "quiet", now);
  add(AuditLog::Kind::kAction, "loud", now);
  for (int count = 0; count < 2; ++count) add(AuditLog::Kind::kRefusal, "loud", now + 100ms);
  audit.flush();
  EXPECT_THAT(lines,
              ElementsAre(testing::ContainsRegex(
                              "^audit: refused a[^\n]*call by token 'quiet' at 10.0.0.1:5: OK$"),
                          HasSubstr("'loud'"), HasSubstr("refused"),
                          "audit: 51 more refusals by token 'loud' were left out"));
}

}  // namespace
}  // namespace farside::services
