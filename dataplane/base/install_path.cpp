#include "base/install_path.hpp"

#include <dlfcn.h>

#include "base/failure.hpp"

namespace farside {

std::filesystem::path own_folder() {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(&own_folder), &info) == 0) {
    fail(ErrorCode::kSystem, "cannot find where libfarside is installed");
  }
  return std::filesystem::weakly_canonical(info.dli_fname).parent_path();
}

}  // namespace farside
