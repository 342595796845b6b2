#include "topology/membership.hpp"

#include <algorithm>
#include <numeric>

namespace farside {

Membership::Membership(const Placement& job) : Membership(job, Sequence::identity(job.size())) {}

Membership::Membership(const Placement& job, Sequence job_ranks)
    : job_ranks_(std::move(job_ranks)),
      sorted_(job_ranks_),
      by_job_rank_(Sequence::identity(job_ranks_.size())),
      placement_(&job) {
  const int count = job_ranks_.size();
  if (count == job.size() && job_ranks_.is_identity()) return;
  if (!job_ranks_.is_sorted()) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [this](int rank) { return job_ranks_[rank]; });
    by_job_rank_ = Sequence(order);
    sorted_ = {};
    for (const int rank : order) sorted_.push_back(job_ranks_[rank]);
  }
  const auto node_of = [&](int rank) { return job.node_of(job_ranks_.at(rank)); };
  placement_ = &own_placement_.emplace(job.node_count() == job.size()
                                           ? NodeMap::flat(count)
                                           : NodeMap(count, job.node_count(), node_of),
                                       search(job.rank()), job.most_tabled());
  for (int rank = 0; placement_->is_tabled() && rank < count; ++rank) {
    table_.push_back(job_ranks_.at(rank));
  }
}

int Membership::search(int job_rank) const noexcept {
  const int place = sorted_.last_at_most(job_rank);
  return place >= 0 && sorted_[place] == job_rank ? by_job_rank_.at(place) : -1;
}

}  // namespace farside
