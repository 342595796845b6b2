#include "control/roster.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"

namespace farside::services {
namespace {

Terms terms_of(const std::string& holder, const v1::Join& join) {
  return {.holder = holder,
          .library_version = join.library_version(),
          .settings = join.settings(),
          .survives = join.survives()};
}

}  // namespace

std::vector<int> Host::sorted_ranks() const {
  std::vector<int> result = ranks;
  std::sort(result.begin(), result.end());
  return result;
}

Roster::Roster(int size, std::string first_host, bool resumed)
    : first_host_(std::move(first_host)), resumed_(resumed), owner_(size), joined_(size) {}

void Roster::claim(Host& host, int size, std::span<const int> ranks) {
  check_agreement({.holder = concat("host ", first_host_), .size = this->size()},
                  {.holder = concat("host ", host.name), .size = size});
  std::vector<int> fresh;
  for (const int rank : ranks) {
    if (owner_[rank] == nullptr) {
      fresh.push_back(rank);
    } else if (owner_[rank] != &host) {
      fail(ErrorCode::kAlreadyExists, "rank ", rank, " is taken twice, on ", owner_[rank]->name,
           " and on ", host.name,
           "; give each host its own index or ranks, and each job its own name");
    }
  }
  if (host.ranks.size() + fresh.size() > bootstrap::kMaxRanksPerHost) {
    fail(ErrorCode::kTooLarge, "host ", host.name, " has ", host.ranks.size() + fresh.size(),
         " ranks; the limit is ", bootstrap::kMaxRanksPerHost);
  }
  for (const int rank : fresh) owner_[rank] = &host;
  host.ranks.insert(host.ranks.end(), fresh.begin(), fresh.end());
  claimed_ += static_cast<int>(fresh.size());
}

void Roster::join(Host& host, const v1::Join& join) {
  const std::vector<int> ranks = from_ranges(join.ranks(), size());
  if (ranks.empty()) return;
  claim(host, size(), ranks);
  const std::string holder = concat("rank ", ranks.front(), " (", host.name, ')');
  if (joined_.count() == 0 || !terms_) terms_ = terms_of(holder, join);
  check_terms(holder, join);
  for (const int rank : ranks) joined_.insert(rank);
}

void Roster::check_terms(const std::string& holder, const v1::Join& join) const {
  if (terms_) check_agreement(*terms_, terms_of(holder, join));
}

void Roster::excuse(const Host& host) {
  for (const int rank : host.ranks) joined_.insert(rank);
}

void Roster::release(Host& host) {
  for (const int rank : host.ranks) {
    owner_[rank] = nullptr;
    joined_.erase(rank);
  }
  claimed_ -= static_cast<int>(host.ranks.size());
  host.ranks.clear();
}

bool Roster::owns(const Host& host, int rank) const {
  return rank >= 0 && rank < size() && owner_[rank] == &host;
}

std::vector<const Host*> Roster::hosts() const {
  std::vector<const Host*> result;
  RankSet listed(size());
  for (int rank = 0; rank < size(); ++rank) {
    if (!listed.insert(rank)) continue;
    result.push_back(owner_[rank]);
    for (const int neighbour : owner_[rank]->ranks) listed.insert(neighbour);
  }
  return result;
}

}  // namespace farside::services
