#include "bootstrap/membership_log.hpp"

#include <algorithm>

namespace farside::bootstrap {

void MembershipLog::add(const HostLost& loss) {
  const std::lock_guard held(mutex_);
  Incarnations& incarnations = hosts_[loss.host];
  incarnations.try_emplace(0);
  incarnations.rbegin()->second.loss = loss;
  ++version_;
}

void MembershipLog::add(const HostAdmitted& admission, Gathered addresses) {
  const std::lock_guard held(mutex_);
  hosts_.at(admission.host)[admission.epoch].addresses.emplace(std::move(addresses));
  ++version_;
}

void MembershipLog::add(const Revoke& revocation) {
  const std::lock_guard held(mutex_);
  if (!revoked_.try_emplace(revocation.team, revocation.epoch).second) return;
  revocations_.emplace(revocation.epoch, revocation.team);
  ++version_;
}

const MembershipLog::Incarnations::value_type* MembershipLog::find(int host,
                                                                   std::uint64_t epoch) const {
  const auto found = hosts_.find(host);
  return found == hosts_.end() ? nullptr : &*std::prev(found->second.upper_bound(epoch));
}

std::optional<HostLost> MembershipLog::loss_of(int host, std::uint64_t epoch) const {
  const std::lock_guard held(mutex_);
  const auto* incarnation = find(host, epoch);
  return incarnation == nullptr ? std::nullopt : incarnation->second.loss;
}

std::vector<HostLost> MembershipLog::losses(std::uint64_t epoch) const {
  const std::lock_guard held(mutex_);
  std::vector<HostLost> all;
  for (const auto& [host, incarnations] : hosts_) {
    if (const std::optional<HostLost>& loss = find(host, epoch)->second.loss) all.push_back(*loss);
  }
  std::ranges::stable_sort(all, {}, &HostLost::epoch);
  return all;
}

std::uint64_t MembershipLog::incarnation_of(int host, std::uint64_t epoch) const {
  const std::lock_guard held(mutex_);
  const auto* incarnation = find(host, epoch);
  return incarnation == nullptr ? 0 : incarnation->first;
}

const Gathered* MembershipLog::addresses_of(int host, std::uint64_t epoch) const {
  const std::lock_guard held(mutex_);
  const auto* incarnation = find(host, epoch);
  return incarnation == nullptr || incarnation->first == 0 ? nullptr
                                                           : &*incarnation->second.addresses;
}

std::vector<int> MembershipLog::admitted(std::uint64_t earlier, std::uint64_t epoch) const {
  const std::lock_guard held(mutex_);
  std::vector<int> hosts;
  for (const auto& [host, incarnations] : hosts_) {
    if (find(host, epoch)->first > earlier) hosts.push_back(host);
  }
  return hosts;
}

std::optional<std::uint64_t> MembershipLog::revocation_of(std::uint64_t team) const {
  const std::lock_guard held(mutex_);
  const auto found = revoked_.find(team);
  return found == revoked_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::uint64_t> MembershipLog::revoked_after(std::uint64_t epoch) const {
  const std::lock_guard held(mutex_);
  std::vector<std::uint64_t> teams;
  for (auto entry = revocations_.upper_bound(epoch); entry != revocations_.end(); ++entry) {
    teams.push_back(entry->second);
  }
  return teams;
}

}  // namespace farside::bootstrap
