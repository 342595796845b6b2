#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>

namespace farside::services {

/// What to add to this host's monotonic time to get another host's, from round trips as in NTP. All
/// are nanoseconds. The error is at most the shortest recent round trip.
class ClockOffset {
 public:
  static constexpr std::size_t kSamples = 8;

  /// The other host's clock has read `theirs` between `asked` and `answered`. `by_wall_clocks` is
  /// the offset if both hosts' times of day are equal. It is better than a round trip where PTP or
  /// one machine makes them so, and is taken unless the round trips rule it out.
  void add(std::int64_t asked, std::int64_t theirs, std::int64_t answered,
           std::int64_t by_wall_clocks) {
    if (samples_.size() == kSamples) samples_.pop_front();
    samples_.push_back({theirs - answered, theirs - asked});
    const Bounds best =
        std::ranges::min(samples_, {}, [](const Bounds& each) { return each.most - each.least; });
    const auto fits = [&](std::int64_t offset) {
      return best.least <= offset && offset <= best.most;
    };
    // A change moves events against each other, so one that still fits stays.
    if (samples_.size() < kSamples || (offset_ && fits(*offset_))) return;
    offset_ = fits(by_wall_clocks) ? by_wall_clocks : best.least + (best.most - best.least) / 2;
  }

  /// Empty until there are enough samples.
  [[nodiscard]] std::optional<std::int64_t> get() const { return offset_; }

 private:
  struct Bounds {
    std::int64_t least;
    std::int64_t most;
  };

  std::deque<Bounds> samples_;
  std::optional<std::int64_t> offset_;
};

}  // namespace farside::services
