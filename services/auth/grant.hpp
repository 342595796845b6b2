#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace farside::services {

enum class Scope { kRead, kWrite, kJoin, kAdmin, kMetrics };
inline constexpr std::array<std::string_view, 5> kScopeNames{"read", "write", "join", "admin",
                                                             "metrics"};

/// What the holder of a token may do.
struct Grant {
  /// For logs and messages. It is no secret.
  std::string name;
  std::bitset<kScopeNames.size()> scopes = ~0ULL;
  /// Job names, in which `*` stands for any text. All jobs if empty.
  std::vector<std::string> jobs;
  /// Whose its jobs are: the token's `name=`, or else a word that stands for the token.
  std::string owner;
  /// For all live jobs of its owner together.
  std::optional<int> max_jobs;
  std::optional<int> max_ranks;
  std::optional<std::chrono::system_clock::time_point> expiry;

  bool operator==(const Grant&) const = default;

  /// `admin` includes the other scopes, and `read` includes `metrics`.
  [[nodiscard]] bool has(Scope scope) const;
  [[nodiscard]] bool covers(std::string_view job) const;
  /// The jobs of `job_owner`. Whoever may join an `embedded` service owns its job.
  [[nodiscard]] bool owns_or_administers(const std::string& job_owner, bool embedded) const {
    return has(Scope::kAdmin) || (embedded && has(Scope::kJoin)) ||
           (!job_owner.empty() && job_owner == owner);
  }

  /// `job` if that is covered, and else a pattern with `job` in place of its `*`, if one is.
  [[nodiscard]] std::string fitted(const std::string& job) const;

  /// Both throw `Error` with `kDenied`.
  void require(Scope scope) const;
  void require(Scope scope, std::string_view job) const;
};

}  // namespace farside::services
