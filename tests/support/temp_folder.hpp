#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace farside::test {

/// A new folder that is removed with all that is in it.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string file(const std::string& name) const { return path_ / name; }

  /// Writes a file, and the folders above it, and returns its path.
  std::string write(const std::string& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

/// The XDG_CONFIG_HOME of every process that this test starts.
std::string config_home();

}  // namespace farside::test
