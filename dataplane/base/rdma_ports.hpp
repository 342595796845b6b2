#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace farside {

/// The RDMA ports that are up, as UCX names them: `mlx5_0:1`.
struct RdmaPorts {
  /// `root` stands in for `/` in tests.
  explicit RdmaPorts(const std::filesystem::path& root = "/");

  std::set<std::string> active;
  /// A container sees the host's devices in sysfs even where it may not open them.
  std::set<std::string> usable;
};

}  // namespace farside
