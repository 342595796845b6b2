#include "control/seating.hpp"

#include <utility>

#include "base/failure.hpp"

namespace farside::services {

void Seating::take(Host& host, const v1::Seat& seat, bool unplaced) {
  release(host);
  if (!seats_.empty() && seat.hosts() != hosts_) {
    const auto& [index, first] = *seats_.begin();
    fail(ErrorCode::kMismatch, "hosts disagree on the job's size: host ", index, " (",
         first.host->name, ") has --hosts ", hosts_, ", and host ", seat.index(), " (", host.name,
         ") has --hosts ", seat.hosts(), "; give all the same");
  }
  const auto [entry, free] = seats_.try_emplace(seat.index(), Taken{&host, seat.ranks(), unplaced});
  if (!free) {
    fail(ErrorCode::kAlreadyExists, "host index ", seat.index(), " is taken twice, on ",
         entry->second.host->name, " and on ", host.name,
         "; give each host its own --host-index, and each job its own name");
  }
  hosts_ = seat.hosts();
  host.index = seat.index();
  unplaced_ += unplaced ? 1 : 0;
}

void Seating::release(const Host& host) {
  const auto found = host.index ? seats_.find(*host.index) : seats_.end();
  if (found == seats_.end() || found->second.host != &host) return;
  unplaced_ -= found->second.unplaced ? 1 : 0;
  seats_.erase(found);
}

std::int64_t Seating::size() const {
  std::int64_t total = 0;
  for (const auto& [index, seat] : seats_) total += seat.ranks;
  return total;
}

std::vector<Seating::Share> Seating::place() {
  std::vector<Share> shares;
  int first_rank = 0;
  for (auto& [index, seat] : seats_) {
    if (std::exchange(seat.unplaced, false)) shares.push_back({seat.host, first_rank, seat.ranks});
    first_rank += seat.ranks;
  }
  unplaced_ = 0;
  return shares;
}

std::string Seating::describe_missing() const {
  std::vector<int> missing;
  for (int index = 0; index < hosts_; ++index) {
    if (!seats_.contains(index)) missing.push_back(index);
  }
  const std::string list = name_ranks(missing);
  return concat("its ", hosts_, " hosts; missing: host ",
                missing.size() == 1 ? "index " : "indexes ", list.substr(list.find(' ') + 1));
}

}  // namespace farside::services
