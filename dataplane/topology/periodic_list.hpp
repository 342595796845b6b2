#pragma once

#include <algorithm>

#include "topology/sequence.hpp"

namespace farside {

/// An ascending `Sequence` that keeps only one period if its steps repeat, but for the first and
/// the last. They do where a team has every third rank of hosts that have 128 each.
class PeriodicList {
 public:
  PeriodicList() = default;
  explicit PeriodicList(Sequence values);

  [[nodiscard]] int size() const noexcept { return size_; }
  [[nodiscard]] int at(int index) const noexcept {
    if (period_ == 0 || index == 0) return head_.at(index);
    const int periods = (index - 1) / period_;
    return index == size_ - 1 ? last_ : head_.at(index - periods * period_) + periods * rise_;
  }
  /// The last index whose value is at most `value`, or -1.
  [[nodiscard]] int last_at_most(int value) const noexcept {
    if (period_ == 0) return head_.last_at_most(value);
    if (value >= last_) return size_ - 1;
    const int periods = std::max(0, value - head_.at(1)) / rise_;
    return std::min(size_ - 2, head_.last_at_most(value - periods * rise_) + periods * period_);
  }

  [[nodiscard]] Sequence unfolded() const;
  [[nodiscard]] std::size_t runs() const noexcept { return head_.runs(); }

 private:
  /// All, or the first and one period.
  Sequence head_;
  int size_ = 0;
  int period_ = 0;
  /// By how much the values grow in a period.
  int rise_ = 0;
  int last_ = 0;
};

}  // namespace farside
