#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace farside::detail {

inline constexpr std::uint64_t kWorldTeam = 1;

/// What the classes that make up `Team` know of it.
class TeamHandle {
 public:
  /// This rank's place in the team.
  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return size_; }
  /// The same on all its members, and never used again.
  [[nodiscard]] std::uint64_t key() const noexcept { return key_; }

 protected:
  std::uint64_t key_ = 0;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace farside::detail
#pragma GCC visibility pop
