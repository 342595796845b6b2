#pragma once

#include <vector>

namespace farside::services {

/// The ranks of a job that have done something, such as joined or arrived.
class RankSet {
 public:
  explicit RankSet(int size) : present_(size) {}

  /// False if it was there already.
  bool insert(int rank) {
    if (present_[rank]) return false;
    present_[rank] = true;
    ++count_;
    return true;
  }
  void erase(int rank) {
    if (present_[rank]) --count_;
    present_[rank] = false;
  }

  [[nodiscard]] int size() const { return static_cast<int>(present_.size()); }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] bool complete() const { return count_ == size(); }

  [[nodiscard]] std::vector<int> missing() const {
    std::vector<int> ranks;
    for (int rank = 0; rank < size(); ++rank) {
      if (!present_[rank]) ranks.push_back(rank);
    }
    return ranks;
  }

 private:
  std::vector<bool> present_;
  int count_ = 0;
};

}  // namespace farside::services
