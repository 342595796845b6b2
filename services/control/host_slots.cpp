#include "control/host_slots.hpp"

#include <utility>

#include "base/failure.hpp"

namespace farside::services {

void HostSlots::take(Host& host, const v1::HostSlot& slot, bool unplaced) {
  release(host);
  if (!taken_.empty() && slot.hosts() != hosts_) {
    const auto& [index, first] = *taken_.begin();
    fail(ErrorCode::kMismatch, "hosts disagree on the job's size: host ", index, " (",
         first.host->name, ") has --hosts ", hosts_, ", and host ", slot.index(), " (", host.name,
         ") has --hosts ", slot.hosts(), "; give all the same");
  }
  const auto [entry, free] = taken_.try_emplace(slot.index(), Taken{&host, slot.ranks(), unplaced});
  if (!free) {
    fail(ErrorCode::kAlreadyExists, "host index ", slot.index(), " is taken twice, on ",
         entry->second.host->name, " and on ", host.name,
         "; give each host its own --host-index, and each job its own name");
  }
  hosts_ = slot.hosts();
  host.index = slot.index();
  unplaced_ += unplaced ? 1 : 0;
}

void HostSlots::release(const Host& host) {
  const auto found = host.index ? taken_.find(*host.index) : taken_.end();
  if (found == taken_.end() || found->second.host != &host) return;
  unplaced_ -= found->second.unplaced ? 1 : 0;
  taken_.erase(found);
}

std::int64_t HostSlots::size() const {
  std::int64_t total = 0;
  for (const auto& [index, slot] : taken_) total += slot.ranks;
  return total;
}

std::vector<HostSlots::Share> HostSlots::place() {
  std::vector<Share> shares;
  int first_rank = 0;
  for (auto& [index, slot] : taken_) {
    if (std::exchange(slot.unplaced, false)) shares.push_back({slot.host, first_rank, slot.ranks});
    first_rank += slot.ranks;
  }
  unplaced_ = 0;
  return shares;
}

std::string HostSlots::describe_missing() const {
  std::vector<int> missing;
  for (int index = 0; index < hosts_; ++index) {
    if (!taken_.contains(index)) missing.push_back(index);
  }
  const std::string list = name_ranks(missing);
  return concat("its ", hosts_, " hosts; missing: host ",
                missing.size() == 1 ? "index " : "indexes ", list.substr(list.find(' ') + 1));
}

}  // namespace farside::services
