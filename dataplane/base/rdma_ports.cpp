#include "base/rdma_ports.hpp"

#include <fstream>

#include "base/text.hpp"

namespace farside {

RdmaPorts::RdmaPorts(const std::filesystem::path& root) {
  namespace fs = std::filesystem;
  constexpr int kActive = 4;
  std::error_code absent;
  for (const auto& device : fs::directory_iterator(root / "sys/class/infiniband", absent)) {
    for (const auto& port : fs::directory_iterator(device.path() / "ports", absent)) {
      if (int state = 0; std::ifstream(port.path() / "state") >> state && state == kActive) {
        active.insert(
            concat(device.path().filename().string(), ':', port.path().filename().string()));
      }
    }
  }
  if (fs::exists(root / "dev/infiniband", absent)) usable = active;
}

}  // namespace farside
