#include "agent/clock_offset.hpp"
#include "agent/trace_reader.hpp"
#include "fake_agents.hpp"

namespace farside::services {
namespace {

TEST(ClockOffsets, TakeTheWallClocksOnlyIfTheRoundTripsAllow) {
  for (const std::int64_t by_wall : {5010, 9000}) {
    ClockOffset offset;
    for (std::int64_t round = 0; round < 8; ++round) {
      EXPECT_EQ(offset.get(), std::nullopt);
      offset.add(1000 * round, 5000 + 1000 * round + 50, 1000 * round + (round == 3 ? 100 : 700),
                 by_wall);
    }
    EXPECT_EQ(offset.get(), by_wall == 5010 ? 5010 : 5000);
  }
}

TEST(TraceReaders, CountWhatIsOverwritten) {
  const auto page = std::make_unique<telemetry::StatusPage>();
  const auto ring = std::make_unique<telemetry::TraceRing>();
  TraceReader reader(0, *page, *ring);
  for (std::uint64_t count = 0; count < 20'000; ++count) {
    ring->add({telemetry::TraceEvent::Kind::kAccess, count, 0, 1, count});
  }
  reader.stop();
  std::string text;
  while (!reader.read(text, 0, 1000)) continue;
  const auto kept = std::ranges::count(text, '\n') - 4;
  EXPECT_GT(kept, 8000);
  EXPECT_EQ(kept + reader.lost(), 20'000U);
  EXPECT_THAT(text, AllOf(HasSubstr(concat("\"count\":", reader.lost())), HasSubstr(":19999}}")));
}

}  // namespace
}  // namespace farside::services
