#include "control/roster.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "common/limits.hpp"
#include "common/ranks.hpp"
#include "host/messages.hpp"

namespace farside::services {
namespace {

std::vector<int> sorted(std::vector<int> ranks) {
  std::sort(ranks.begin(), ranks.end());
  return ranks;
}

}  // namespace

std::string Host::describe() const { return concat(name_ranks(sorted(ranks)), " (", name, ')'); }

Roster::Roster(int size, std::string first_host)
    : first_host_(std::move(first_host)), owner_(size), joined_(size) {}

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
  if (host.ranks.size() + fresh.size() > host::kMaxRanksPerHost) {
    fail(ErrorCode::kTooLarge, "host ", host.name, " has ", host.ranks.size() + fresh.size(),
         " ranks; the limit is ", host::kMaxRanksPerHost);
  }
  for (const int rank : fresh) owner_[rank] = &host;
  host.ranks.insert(host.ranks.end(), fresh.begin(), fresh.end());
  claimed_ += static_cast<int>(fresh.size());
}

void Roster::join(Host& host, const v1::Join& join) {
  const std::vector<int> ranks = from_ranges(join.ranks(), size());
  if (ranks.empty()) return;
  claim(host, size(), ranks);
  const Terms terms{.holder = concat("rank ", ranks.front(), " (", host.name, ')'),
                    .library_version = join.library_version(),
                    .settings = join.settings()};
  if (joined_.count() == 0) terms_ = terms;
  check_agreement(*terms_, terms);
  for (const int rank : ranks) joined_.insert(rank);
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

std::vector<Response> Roster::layout(std::uint64_t attempt) const {
  std::vector<Response> parts;
  v1::Started* part = nullptr;
  std::size_t bytes = 0;
  RankSet listed(size());
  for (int rank = 0; rank < size(); ++rank) {
    if (!listed.insert(rank)) continue;
    if (part == nullptr || bytes > kChunkBytes) {
      if (part != nullptr) part->set_more(true);
      parts.push_back(make_response([&](auto& response) { part = response.mutable_started(); }));
      part->set_attempt(attempt);
      bytes = 0;
    }
    const std::vector<int> ranks = sorted(owner_[rank]->ranks);
    for (const int neighbour : ranks) listed.insert(neighbour);
    v1::HostLayout* host = part->add_hosts();
    *host->mutable_ranks() = to_ranges(ranks);
    bytes += host->ByteSizeLong();
  }
  return parts;
}

}  // namespace farside::services
