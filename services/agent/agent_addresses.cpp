// How the agent's ranks come by the addresses of the job's others.
#include "agent/agent.hpp"
#include "base/failure.hpp"
#include "bootstrap/gathered.hpp"

namespace farside::services {

void Agent::exchange(int rank, bootstrap::Exchange step) {
  if (contributions_.contains(rank)) return blame(rank, " has given its address twice");
  if (step.contribution.size() > bootstrap::kMaxContributionBytes) {
    return blame(rank,
                 concat(" gave ", step.contribution.size(), " bytes to an exchange; the limit is ",
                        bootstrap::kMaxContributionBytes));
  }
  contributions_[rank] = std::move(step.contribution);
  if (contributions_.size() < ranks_.count()) return;
  if (is_replacement()) return exchange_as_replacement();

  std::vector<v1::Entry> entries;
  for (const auto& [giver, data] : contributions_) {
    entries.emplace_back().set_rank(giver);
    entries.back().set_data(data);
  }
  client_->contribute(step.on_need, std::move(entries));
  join_timer_.start(options_.join_timeout, [this] { give_up_joining(); });
}

void Agent::on_shortcuts(const v1::Gathered& result) {
  AddressDirectory::Parts parts{
      .hosts = hosts_,
      .host = hosts_.node_of(ranks_.numbers().front()),
      .entries = contributions_,
      .shortcuts = {result.shortcuts().begin(), result.shortcuts().end()},
      .ask_service = [this](const v1::Locate& question) { return client_->locate(question); },
      .call_agent =
          [this](const v1::Endpoint& agent, PeerLink::Handlers handlers) {
            return call_peer(loop_, access_to_agent(agent, options_.ring.tls), std::move(handlers),
                             true);
          },
      .tell =
          [this](int asker, int rank, std::string_view entry) {
            if (const RankConnection* connection = ranks_[asker].connection) {
              connection->send(bootstrap::Locate{rank, std::string(entry)});
            }
          }};
  for (const v1::Entry& leader : result.leaders()) parts.entries[leader.rank()] = leader.data();
  directory_.emplace(loop_, std::move(parts));
}

void Agent::on_exchanged(std::span<const std::string_view> entries) {
  join_timer_.cancel();
  if (outcome_) return;
  if (survival_ && survival_->addresses().empty()) survival_->set_addresses(entries);
  try {
    ranks_.send(bootstrap::Exchanged{}, {bootstrap::Gathered::create(entries).get()});
  } catch (const Error& error) {
    fail_host(error);
  }
}

void Agent::on_located(const v1::Located& answer) {
  if (directory_) directory_->receive(answer);
}

}  // namespace farside::services
