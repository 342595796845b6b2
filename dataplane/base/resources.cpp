#include "base/resources.hpp"

#include <algorithm>
#include <fstream>
#include <limits>

#include "base/text.hpp"

namespace farside {
namespace {

namespace fs = std::filesystem;

// Version 1 writes "no limit" as a number near 2^63.
constexpr std::uint64_t kNoLimit = std::uint64_t{1} << 62;

std::optional<std::uint64_t> read_number(const fs::path& file) {
  std::int64_t value = 0;
  if (std::ifstream(file) >> value && value >= 0) return value;
  return std::nullopt;
}

/// The number on the line of `file` that begins with the word `key`.
std::optional<std::uint64_t> read_field(const fs::path& file, std::string_view key) {
  std::ifstream lines(file);
  std::string word;
  for (std::uint64_t value = 0; lines >> word >> value;) {
    if (word == key) return value;
    lines.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return std::nullopt;
}

}  // namespace

Resources::Resources(const fs::path& root) : meminfo_(root / "proc/meminfo") {
  std::ifstream lines(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    const bool version2 = controllers.empty();
    if (!version2 && controllers != "memory" && controllers != "cpu" &&
        controllers != "cpu,cpuacct") {
      continue;
    }
    // A limit on any ancestor applies too, and a container may see only the top folder.
    fs::path folder = root / "sys/fs/cgroup" / controllers;
    read_limits(folder, version2);
    for (const fs::path& step : fs::path(group).relative_path()) {
      read_limits(folder /= step, version2);
    }
  }
}

void Resources::read_limits(const fs::path& folder, bool version2) {
  const auto limit = read_number(folder / (version2 ? "memory.max" : "memory.limit_in_bytes"));
  if (limit && *limit < kNoLimit) memory_groups_.push_back({folder, version2, *limit});

  double quota = 0;
  double period = 0;
  if (version2) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else if (std::ifstream(folder / "cpu.cfs_quota_us") >> quota) {
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) {
    cpu_quota_ = std::min(cpu_quota_.value_or(quota / period), quota / period);
  }
}

MemoryRoom Resources::memory_room() const {
  MemoryRoom room{.bytes = read_field(meminfo_, "MemAvailable:").value_or(kNoLimit / 1024) * 1024};
  for (const auto& [folder, version2, limit] : memory_groups_) {
    std::uint64_t used =
        read_number(folder / (version2 ? "memory.current" : "memory.usage_in_bytes")).value_or(0);
    // The kernel drops cached files before it calls the group full.
    for (const char* list : {"active_file", "inactive_file"}) {
      const std::string key = concat(version2 ? "" : "total_", list);
      used -= std::min(used, read_field(folder / "memory.stat", key).value_or(0));
    }
    const std::uint64_t left = limit - std::min(limit, used);
    if (left < room.bytes) room = {left, limit};
  }
  return room;
}

}  // namespace farside
