// Real control clients against a real coordinator, over streams that deliver in a seeded order,
// break, and lose the service with all that it knows.

#include <deque>
#include <random>

#include "agent/control_client.hpp"
#include "fake_agents.hpp"

namespace farside::services {
namespace {

constexpr int kHosts = 3;
constexpr int kRounds = 4;

/// What is in flight between one agent and the service.
struct Flight final : Stream {
  void send(Response response) override { down.push_back(std::move(response)); }
  void close(const absl::Status& how) override { ADD_FAILURE() << how; }

  Link::Handlers agent;
  std::deque<Request> up;
  std::deque<Response> down;
};

struct FlightLink final : Link {
  explicit FlightLink(Flight& own) : wire(own) {}
  void send(Sent request) override { wire.up.push_back(std::move(request)); }

  Flight& wire;
};

/// A host of one rank. In each round it makes an exchange, joins a group, passes a barrier, and
/// then expects everyone in that group.
class Marcher final : private ControlClient::Listener {
 public:
  Marcher(EventLoop& loop, int rank, std::array<int, kHosts>& arrivals)
      : rank_(rank),
        arrivals_(arrivals),
        client_(
            loop, [this](Link::Handlers handlers) { return dial(std::move(handlers)); },
            {"j", kHosts, "host", {rank}}, *this) {
    client_.join({&rank_, 1}, {}, Clock::now() + 1h);
    client_.announce({});
  }

  std::unique_ptr<Flight> wire;
  bool started = false;
  int round = 0;

 private:
  std::unique_ptr<Link> dial(Link::Handlers handlers) {
    wire = std::make_unique<Flight>();
    wire->agent = std::move(handlers);
    return std::make_unique<FlightLink>(*wire);
  }

  /// Each answer must come once, and in its turn.
  void advance(int from) { EXPECT_EQ(std::exchange(stage_, (from + 1) % 4), from); }

  void contribute() {
    client_.contribute(false,
                       {from_text<v1::Entry>(concat("rank: ", rank_, " data: '", round, '\''))});
  }

  void on_started(const Layout& /*layout*/) override {
    EXPECT_FALSE(std::exchange(started, true));
    contribute();
  }

  void on_exchanged(std::span<const std::string_view> entries) override {
    advance(0);
    EXPECT_EQ(std::count(entries.begin(), entries.end(), concat(round)), kHosts);
    client_.call_group(rank_, {1, bootstrap::Group::Action::kJoin, concat(round)});
  }

  void on_group_answer(int /*rank*/, const bootstrap::GroupDone& answer,
                       std::span<const int> members) override {
    EXPECT_TRUE(answer.ok) << answer.message;
    advance(static_cast<int>(answer.call));
    if (answer.call == 1) {
      ++arrivals_.at(rank_);
      return client_.arrive("same", {&rank_, 1}, Clock::now() + 1h);
    }
    EXPECT_EQ(members.size(), kHosts);
    if (++round < kRounds) contribute();
  }

  void on_barrier_passed(const std::string& /*name*/) override {
    advance(2);
    EXPECT_THAT(arrivals_, testing::Each(testing::Gt(round)));
    client_.call_group(rank_, {3, bootstrap::Group::Action::kList, concat(round)});
  }

  void on_barrier_failed(const std::string& name, std::span<const int> /*missing*/) override {
    ADD_FAILURE() << name;
  }
  void on_ended(const v1::Outcome& outcome) override { ADD_FAILURE() << outcome.message(); }
  void on_exposed(int /*rank*/, const bootstrap::ExposeDone& /*answer*/) override {}
  void on_inspect(const v1::Inspect& /*question*/) override {}
  void on_stall(std::span<const std::string> /*findings*/) override {}
  void on_attached() override {}
  void on_detached(const absl::Status& /*status*/) override {}
  void on_dismissed() override {}

  int rank_;
  int stage_ = 0;
  std::array<int, kHosts>& arrivals_;
  ControlClient client_;
};

class Recovery : public WithCoordinator, public testing::WithParamInterface<int> {
 protected:
  void cut(Marcher& host) {
    service->detach(*host.wire);
    std::exchange(host.wire, nullptr)->agent.closed(absl::UnavailableError("cut"));
    loop.run_until([&] { return host.wire != nullptr; });
  }

  void deliver(Flight& wire, bool upwards) {
    if (upwards && !wire.up.empty()) {
      service->receive(wire, *wire.up.front());
      wire.up.pop_front();
    } else if (!upwards && !wire.down.empty()) {
      wire.agent.receive(*wire.down.front());
      wire.down.pop_front();
    }
  }

  EventLoop loop;
};

TEST_P(Recovery, LosesNothingAndDoesNothingTwice) {
  std::mt19937 random(GetParam());
  std::array<int, kHosts> arrivals{};
  std::deque<Marcher> hosts;
  for (int rank = 0; rank < kHosts; ++rank) hosts.emplace_back(loop, rank, arrivals);
  const auto all = [&](auto holds) { return std::all_of(hosts.begin(), hosts.end(), holds); };

  for (int step = 0; !all([](auto& host) { return host.round == kRounds; }); ++step) {
    ASSERT_LT(step, 100'000) << "the job hangs";
    Marcher& host = hosts[random() % kHosts];
    const auto dice = random() % 200;
    if (dice > 3 || step > 800 || !all([](auto& each) { return each.started; })) {
      deliver(*host.wire, dice % 2 == 0);
    } else if (dice > 0) {
      cut(host);
    } else {
      restart();
      for (Marcher& each : hosts) cut(each);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Recovery, testing::Range(0, 12));

}  // namespace
}  // namespace farside::services
