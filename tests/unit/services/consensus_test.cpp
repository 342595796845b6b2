// The real consensus among simulated agents, whose states arrive late, under seeded faults.

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "agent/consensus.hpp"
#include "agent/membership.hpp"

namespace farside::services {
namespace {

class SimulatedAgents {
 public:
  SimulatedAgents(int hosts, unsigned seed) : chance_(seed), agents_(hosts) {
    v1::Membership membership;
    for (int host = 0; host < hosts; ++host) {
      v1::Member& member = *membership.add_members();
      member.set_host(host);
      member.set_agent_id(std::to_string(host));
      member.add_ranks()->set_first(host);
      member.mutable_ranks(0)->set_last(host);
    }
    for (int host = 0; host < hosts; ++host) {
      Agent& agent = agents_[host];
      agent.inbox.resize(hosts);
      const auto publish = [this, host] {
        for (Agent& other : agents_) {
          if (&other != &agents_[host]) other.inbox[host].push_back(agents_[host].log->state());
        }
      };
      const auto note = [&agent](const v1::Change& change) {
        agent.changes.push_back(change.SerializeAsString());
        agent.decisions += change.decided_size();
      };
      agent.log.emplace(membership.members(host), membership, Consensus::Handlers{publish, note});
    }
    for (Agent& agent : agents_) agent.log->publish();
  }

  /// Each agent votes three times, one after the other. Up to `faults` crash or are wrongly
  /// suspected.
  void run(int faults) {
    for (int idle = 0; idle < 2000; ++idle) {
      const int host = pick();
      const int other = pick();
      Agent& agent = agents_[host];
      if (!agent.alive) continue;
      if (faults != 0 && chance_() % 40 == 0) {
        --faults;
        host == other ? static_cast<void>(agent.alive = false)
                      : agent.log->suspect(other, false, {});
      } else if (!agent.inbox[other].empty()) {
        agent.log->receive(other, agent.inbox[other].front());
        agent.inbox[other].pop_front();
      } else if (!agents_[other].alive && !agent.log->suspects(other) &&
                 agent.log->membership().members(other).until() == 0) {
        agent.log->suspect(other, chance_() % 2 == 0, {});
      } else if (agent.votes == agent.decisions && agent.votes < kVotes) {
        ++agent.votes;
        agent.log->vote({});
      } else {
        continue;
      }
      idle = 0;
      agent.alive &= agent.log->is_member() && !agent.log->left_behind();
      check_logs(agent);
      agent.alive &= agent.log->has_quorum();
    }
  }

  /// How many have gone on.
  [[nodiscard]] std::size_t check_end() const {
    std::vector<int> living;
    for (int host = 0; host < std::ssize(agents_); ++host) {
      if (agents_[host].alive) living.push_back(host);
    }
    for (const int host : living) {
      EXPECT_EQ(living_hosts(agents_[host].log->membership()), living);
      EXPECT_EQ(agents_[host].decisions, kVotes);
    }
    return living.size();
  }

 private:
  static constexpr int kVotes = 3;

  struct Agent {
    std::optional<Consensus> log;
    /// By sender.
    std::vector<std::deque<v1::AgentState>> inbox;
    std::vector<std::string> changes;
    bool alive = true;
    int votes = 0;
    int decisions = 0;
  };

  int pick() { return static_cast<int>(chance_() % agents_.size()); }

  void check_logs(const Agent& agent) const {
    for (const Agent& other : agents_) {
      const auto [own, theirs] = std::ranges::mismatch(agent.changes, other.changes);
      EXPECT_TRUE(!agent.alive || !other.alive || own == agent.changes.end() ||
                  theirs == other.changes.end());
    }
  }

  std::mt19937 chance_;
  std::vector<Agent> agents_;
};

TEST(Consensus, LivingAgentsHaveOneLogAndDecideEveryVote) {
  int outlived = 0;
  for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const std::size_t hosts = 2 + seed % 6;
    const int faults = static_cast<int>(seed / 6 % 4);
    SimulatedAgents agents(static_cast<int>(hosts), seed);
    agents.run(faults);
    const std::size_t living = agents.check_end();
    EXPECT_TRUE(faults != 0 || living == hosts);
    outlived += living != 0 && living < hosts ? 1 : 0;
  }
  EXPECT_GT(outlived, 150);
}

}  // namespace
}  // namespace farside::services
