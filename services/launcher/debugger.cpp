#include "launcher/debugger.hpp"

#include <fstream>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace farside::services {

bool runs_debugger(pid_t pid) {
  for (std::vector<pid_t> unseen{pid}; !unseen.empty();) {
    const std::string process = concat("/proc/", unseen.back(), "/task/", unseen.back());
    unseen.pop_back();
    std::string name;
    std::getline(std::ifstream(process + "/comm"), name);
    name.insert(0, 1, '-').push_back('-');
    if (name.find("-gdb-") != std::string::npos || name.find("-lldb-") != std::string::npos) {
      return true;
    }
    std::ifstream children(process + "/children");
    for (pid_t child = 0; children >> child;) unseen.push_back(child);
  }
  return false;
}

}  // namespace farside::services
