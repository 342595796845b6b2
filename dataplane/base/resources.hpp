#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace farside {

/// Memory that can still be taken, and the limit that says so.
struct MemoryRoom {
  std::uint64_t bytes = 0;
  /// The cgroup's limit, or 0 where the host's available memory is the tighter one.
  std::uint64_t cgroup_limit = 0;
};

/// What the host and this process's cgroups (v1 or v2) allow.
class Resources {
 public:
  /// `root` stands in for `/` in tests.
  explicit Resources(const std::filesystem::path& root = "/");

  /// The least of the host's available memory and the room under each cgroup limit. Mapping a
  /// memfd of any size succeeds, so this is the only warning before the OOM killer.
  [[nodiscard]] MemoryRoom memory_room() const;

  /// The tightest CPU quota, in cores.
  [[nodiscard]] std::optional<double> cpu_quota() const { return cpu_quota_; }

 private:
  struct MemoryGroup {
    std::filesystem::path folder;
    bool version2;
    std::uint64_t limit;
  };

  void read_limits(const std::filesystem::path& folder, bool version2);

  std::filesystem::path meminfo_;
  std::vector<MemoryGroup> memory_groups_;
  std::optional<double> cpu_quota_;
};

}  // namespace farside
