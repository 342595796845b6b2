#include "agent/origin.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "base/failure.hpp"
#include "base/settings.hpp"
#include "bootstrap/launch_info.hpp"
#include "common/names.hpp"

namespace farside::services {

v1::Origin origin_of(const std::string& program) {
  v1::Origin origin;
  origin.set_program(plain_text(bootstrap::public_part_of(program)));

  passwd entry{};
  passwd* user = nullptr;
  std::array<char, 4096> strings{};
  getpwuid_r(geteuid(), &entry, strings.data(), strings.size(), &user);
  origin.set_user(user != nullptr ? plain_text(user->pw_name) : concat(geteuid()));

  std::error_code unknown;
  origin.set_directory(plain_text(std::filesystem::current_path(unknown).string()));

  if (const auto job = text_setting("SLURM_JOB_ID")) {
    const auto step = text_setting("SLURM_STEP_ID");
    origin.set_slurm_job(plain_text(step ? concat(*job, '.', *step) : *job));
  }
  if (text_setting("KUBERNETES_SERVICE_HOST")) {
    const std::string pod = text_setting("POD_NAME").value_or(host_name());
    const auto space = text_setting("POD_NAMESPACE");
    origin.set_kubernetes_pod(plain_text(space ? concat(*space, '/', pod) : pod));
  }
  return origin;
}

std::vector<std::string> command_line_of(pid_t pid) {
  std::vector<std::string> words;
  std::ifstream file(concat("/proc/", pid, "/cmdline"));
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

}  // namespace farside::services
