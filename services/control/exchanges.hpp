#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "control/rank_set.hpp"
#include "control/stream.hpp"

namespace farside::services {

/// A job's exchanges of addresses.
class Exchanges {
 public:
  struct Result {
    std::uint64_t exchange;
    /// Empty if the entries are fetched on need.
    std::vector<Response> parts;
    /// By rank, if they are.
    std::vector<std::string> entries;
    std::size_t bytes;
  };

  explicit Exchanges(int size) : size_(size) {}

  /// True if that completed an exchange. The entries' ranks must be in range. Throws `Error` if
  /// ranks disagree on its kind or number.
  bool add(const v1::Contribution& contribution);
  /// Of the entries that it keeps.
  [[nodiscard]] std::size_t bytes() const;

  /// The last result, kept for a host that was away when it went out. No host can need an older
  /// one, since it took part in this.
  [[nodiscard]] const std::optional<Result>& latest() const { return latest_; }

  /// Those of the entries that it has.
  [[nodiscard]] Response locate(const v1::Locate& question) const;

 private:
  struct Open {
    bool on_need;
    RankSet given;
    std::vector<std::string> entries;
    std::size_t bytes = 0;
  };

  Open& open(const v1::Contribution& contribution);

  int size_;
  std::map<std::uint64_t, Open> open_;
  std::optional<Result> latest_;
};

}  // namespace farside::services
