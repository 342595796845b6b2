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

void* load_module(const char* path, const char* symbol) {
  void* module = dlopen((own_folder() / path).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* found = module == nullptr ? nullptr : dlsym(module, symbol);
  if (found == nullptr) fail(ErrorCode::kSystem, "cannot load a part of Farside: ", dlerror());
  return found;
}

}  // namespace farside
