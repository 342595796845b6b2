#include "topology/membership.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace farside {

Membership::Membership(const Placement& job) : placement_(&job) {}

Membership::Membership(const Placement& job, std::vector<int> job_ranks) : placement_(&job) {
  if (std::ssize(job_ranks) == job.size() && std::is_sorted(job_ranks.begin(), job_ranks.end())) {
    return;
  }
  job_ranks_ = std::move(job_ranks);
  by_job_rank_.resize(job_ranks_.size());
  std::iota(by_job_rank_.begin(), by_job_rank_.end(), 0);
  std::sort(by_job_rank_.begin(), by_job_rank_.end(),
            [this](int left, int right) { return job_ranks_[left] < job_ranks_[right]; });

  std::unordered_map<int, std::int32_t> numbers;
  std::vector<std::int32_t> node_of_rank;
  node_of_rank.reserve(job_ranks_.size());
  for (const int member : job_ranks_) {
    node_of_rank.push_back(numbers.try_emplace(job.node_of(member), numbers.size()).first->second);
  }
  placement_ = &own_placement_.emplace(node_of_rank, search(job.rank()));
}

std::vector<int> Membership::sorted_job_ranks() const {
  std::vector<int> sorted(size());
  for (int at = 0; at < size(); ++at) {
    sorted[at] = job_ranks_.empty() ? at : job_ranks_[by_job_rank_[at]];
  }
  return sorted;
}

int Membership::search(int job_rank) const noexcept {
  const auto found = std::partition_point(by_job_rank_.begin(), by_job_rank_.end(),
                                          [&](int rank) { return job_ranks_[rank] < job_rank; });
  return found != by_job_rank_.end() && job_ranks_[*found] == job_rank ? *found : -1;
}

}  // namespace farside
