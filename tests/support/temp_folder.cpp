#include "support/temp_folder.hpp"

#include <cstdlib>
#include <fstream>

#include "base/failure.hpp"

namespace farside::test {

TempFolder::TempFolder() {
  std::string name = std::filesystem::temp_directory_path() / "farside-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail_errno("create a temporary folder");
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::write(const std::string& name, std::string_view contents) const {
  const std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

std::string config_home() {
  static const TempFolder folder;
  return folder.path();
}

}  // namespace farside::test
