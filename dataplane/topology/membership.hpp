#pragma once

#include <optional>
#include <span>
#include <vector>

#include "topology/placement.hpp"

namespace farside {

/// Which of the job's ranks are in a team, and which of those share memory.
class Membership {
 public:
  /// All of the job, in its order.
  explicit Membership(const Placement& job);
  /// `job_ranks` are distinct, and this rank is among them.
  Membership(const Placement& job, std::vector<int> job_ranks);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;

  /// In the team's ranks.
  [[nodiscard]] const Placement& placement() const noexcept { return *placement_; }
  [[nodiscard]] int rank() const noexcept { return placement_->rank(); }
  [[nodiscard]] int size() const noexcept { return placement_->size(); }

  /// Empty where the team's ranks are the job's.
  [[nodiscard]] std::span<const int> renumbering() const noexcept { return job_ranks_; }
  [[nodiscard]] int job_rank(int rank) const noexcept {
    return job_ranks_.empty() ? rank : job_ranks_[rank];
  }
  /// -1 for a rank that is no member.
  [[nodiscard]] int rank_of(int job_rank) const noexcept {
    if (!job_ranks_.empty()) [[unlikely]]
      return search(job_rank);
    return placement_->contains(job_rank) ? job_rank : -1;
  }

  /// The members' job ranks, ascending.
  [[nodiscard]] std::vector<int> sorted_job_ranks() const;

 private:
  [[nodiscard]] int search(int job_rank) const noexcept;

  std::vector<int> job_ranks_;
  /// The team's ranks in the order of their job ranks.
  std::vector<int> by_job_rank_;
  std::optional<Placement> own_placement_;
  const Placement* placement_;
};

}  // namespace farside
