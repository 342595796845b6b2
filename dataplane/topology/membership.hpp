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
  Membership(const Placement& job, Sequence job_ranks);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;

  /// In the team's ranks.
  [[nodiscard]] const Placement& placement() const noexcept { return *placement_; }
  [[nodiscard]] int rank() const noexcept { return placement_->rank(); }
  [[nodiscard]] int size() const noexcept { return placement_->size(); }

  /// False where the team is the whole job, in its order.
  [[nodiscard]] bool is_renumbered() const noexcept { return own_placement_.has_value(); }
  /// `job_rank` for the inlined calls. Empty unless the team is renumbered and tabled.
  [[nodiscard]] std::span<const int> table() const noexcept { return table_; }
  [[nodiscard]] int job_rank(int rank) const noexcept {
    return is_renumbered() ? job_ranks_.at(rank) : rank;
  }
  /// -1 for a rank that is no member.
  [[nodiscard]] int rank_of(int job_rank) const noexcept {
    if (is_renumbered()) [[unlikely]]
      return search(job_rank);
    return placement_->contains(job_rank) ? job_rank : -1;
  }

  [[nodiscard]] const Sequence& job_ranks() const noexcept { return job_ranks_; }
  /// The same, ascending.
  [[nodiscard]] const Sequence& sorted_job_ranks() const noexcept { return sorted_; }

 private:
  [[nodiscard]] int search(int job_rank) const noexcept;

  Sequence job_ranks_;
  Sequence sorted_;
  /// The team's ranks in the order of `sorted_`.
  Sequence by_job_rank_;
  std::vector<int> table_;
  std::optional<Placement> own_placement_;
  const Placement* placement_;
};

}  // namespace farside
