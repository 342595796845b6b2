#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/mapping.hpp"

namespace farside::bootstrap {

/// The result of an exchange through the control service: a list of byte strings that lands once
/// on each host, in memory that its ranks share.
class Gathered {
 public:
  /// For the agent.
  static Fd create(std::span<const std::string_view> entries);

  /// Maps a list that `create` made.
  explicit Gathered(const Fd& file);

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::string_view operator[](std::size_t index) const;

 private:
  Mapping memory_;
};

/// A list of ranks as a file, since one of a large job does not fit a message.
Fd write_members(std::span<const int> ranks);
std::vector<int> read_members(const Fd& file);

}  // namespace farside::bootstrap
