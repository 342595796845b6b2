#include <prometheus/text_serializer.h>

#include "control/control_metrics.hpp"
#include "fake_agents.hpp"

namespace farside::services {
namespace {

class ControlMetrics : public WithCoordinator {
 protected:
  /// Each of its two agents reports five puts.
  void run_short_job(const std::string& job) {
    const auto [a, b] = run_job(job);
    for (FakeStream* agent : {&a, &b}) {
      say(*agent, "usage { operations { transport: 'ucx' kind: 'put' count: 5 bytes: 40 } }");
      say(*agent, "finish {}");
    }
  }

  std::string page() { return prometheus::TextSerializer().Serialize(service->metrics()); }

  static auto has_puts(int count) {
    return HasSubstr(
        concat("\nfarside_control_operations_total{transport=\"ucx\",kind=\"put\"} ", count, '\n'));
  }
};

TEST_F(ControlMetrics, AShortJobsTotalsSurviveIt) {
  run_short_job("brief");
  const auto own = HasSubstr(
      R"(farside_control_job_operation_bytes_total{farside_job="brief",transport="ucx",kind="put"} 80)");
  EXPECT_THAT(page(), AllOf(own, has_puts(10)));
  pass(EndedJobTotals::kKeptFor);
  EXPECT_THAT(page(), AllOf(Not(HasSubstr("brief")), has_puts(10)));
}

TEST_F(ControlMetrics, AResumedJobsPastIsNotCountedAgain) {
  FakeStream& agent = attach("a", 0, "attempt: 1");
  for (const int count : {500, 507}) {
    say(agent, concat("usage { operations { transport: 'ucx' kind: 'put' count: ", count, " } }"));
  }
  EXPECT_THAT(page(), AllOf(has_puts(7), HasSubstr("kind=\"put\"} 507\n")));
}

TEST_F(ControlMetrics, SeriesDoNotGrowWithEndedJobs) {
  const auto series_after = [&](int first, int last) {
    for (int job = first; job < last; ++job) run_short_job(concat("job", job));
    const std::string text = page();
    return std::count(text.begin(), text.end(), '\n');
  };
  const auto bound = series_after(0, EndedJobTotals::kKeptJobs);
  EXPECT_EQ(series_after(EndedJobTotals::kKeptJobs, 600), bound);
  EXPECT_THAT(page(), has_puts(6000));
}

TEST(ScrapeTargets, AreOnlyAddressesThatTheAgentHasCalledFrom) {
  const auto listed = [](const char* offered, const char* peer) {
    const std::optional<Address> address = address_to_scrape(offered, peer);
    return address ? address->text() : "nothing";
  };
  EXPECT_EQ(listed("0.0.0.0:9", "10.0.0.1"), "10.0.0.1:9");
  EXPECT_EQ(listed("0.0.0.0:9", "fd00::1"), "[fd00::1]:9");
  EXPECT_EQ(listed("10.0.0.1:9", "10.0.0.1"), "10.0.0.1:9");
  EXPECT_EQ(listed("127.0.0.1:9", "::1"), "127.0.0.1:9");
  for (const char* other : {"10.0.0.2:9", "127.0.0.1:9", "node1:9", "10.0.0.1:9/path", ""}) {
    EXPECT_EQ(listed(other, "10.0.0.1"), "nothing") << other;
  }
}

}  // namespace
}  // namespace farside::services
