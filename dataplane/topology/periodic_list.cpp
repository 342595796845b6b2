#include "topology/periodic_list.hpp"

#include <utility>
#include <vector>

namespace farside {

PeriodicList::PeriodicList(Sequence values) : head_(std::move(values)), size_(head_.size()) {
  constexpr std::size_t kFewRuns = 32;
  constexpr int kLongestPeriod = 512;
  if (head_.runs() <= kFewRuns) return;
  std::vector<int> all(size_);
  head_.for_each([&](int index, std::int64_t value) { all[index] = static_cast<int>(value); });
  for (int period = 1; period <= std::min(kLongestPeriod, size_ / 2); ++period) {
    const int rise = all[1 + period] - all[1];
    int index = 1;
    while (index + period < size_ - 1 && all[index + period] - all[index] == rise) ++index;
    if (index + period < size_ - 1) continue;
    head_ = Sequence(std::span(all).first(period + 1));
    period_ = period;
    rise_ = rise;
    last_ = all.back();
    return;
  }
}

Sequence PeriodicList::unfolded() const {
  Sequence all;
  for (int index = 0; index < size_; ++index) all.push_back(at(index));
  return all;
}

}  // namespace farside
