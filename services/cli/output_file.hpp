#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cli/temporary_name.hpp"

namespace farside::services::cli {

/// A regular file is replaced only once all of the new one is on the disk, and keeps its owner and
/// permissions. However the process ends, it leaves no other file. Anything else, such as a pipe,
/// is written in place, and `-` is standard output. Its calls throw `Error`.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);

  void write(std::string_view data) const;
  void commit() const;

 private:
  /// The descriptor of a new file beside `target_`, or -1.
  int open_draft();
  void replace_target() const;

  std::string action_;
  std::filesystem::path target_;
  /// Empty where the file is written in place.
  std::optional<TemporaryName> draft_name_;
  bool draft_is_nameless_ = true;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened_{nullptr, std::fclose};
  std::FILE* file_ = stdout;
};

}  // namespace farside::services::cli
