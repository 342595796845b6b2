// Asks squeue, since libslurm's binary interface changes with each of Slurm's releases.
#include "slurm/squeue.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <map>
#include <memory>

#include "base/settings.hpp"
#include "base/text.hpp"

namespace farside::services {
namespace {

using Fields = std::vector<std::string>;

bool slurm_is_configured() {
  return text_setting("SLURM_CONF") || text_setting("SLURM_CONF_SERVER") ||
         access("/etc/slurm/slurm.conf", F_OK) == 0 ||
         access("/run/slurm/conf/slurm.conf", F_OK) == 0;
}

/// The lines that have `count` fields. What goes wrong, squeue says itself.
std::vector<Fields> ask_squeue(const char* flags, std::size_t count) {
  // The user's own SQUEUE_ variables would filter the list or change its form.
  const std::string command = concat(
      "unset $(env | sed -n 's/^\\(SQUEUE_[A-Z0-9_]*\\)=.*/\\1/p'); squeue --me --all -h ", flags);
  const std::unique_ptr<FILE, decltype(&pclose)> output(popen(command.c_str(), "re"), pclose);
  std::string text;
  for (std::array<char, 4096> buffer{};
       output && std::feof(output.get()) == 0 && std::ferror(output.get()) == 0;) {
    text.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), output.get()));
  }
  std::vector<Fields> lines;
  for (const auto line : absl::StrSplit(text, '\n')) {
    Fields fields = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (fields.size() == count) lines.push_back(std::move(fields));
  }
  return lines;
}

}  // namespace

std::vector<SlurmStep> running_steps(const std::optional<std::string>& job) {
  const bool named = job && job->starts_with("slurm-");
  if (!named && !slurm_is_configured()) return {};

  // A step of an array's task is listed as 7_2.0, but its tasks know the job by a number of its
  // own.
  std::map<std::string, SlurmStep> jobs;
  for (const Fields& line : ask_squeue("-t R,S,ST -O JobArrayID:40,JobID:20,RestartCnt:10", 3)) {
    SlurmStep step;
    if (absl::SimpleAtoi(line[1], &step.job) && absl::SimpleAtoi(line[2], &step.restarts)) {
      jobs[line[0]] = step;
    }
  }
  std::vector<SlurmStep> steps;
  if (jobs.empty()) return steps;
  for (const Fields& line : ask_squeue("--steps -o '%i %N'", 2)) {
    const std::size_t dot = line[0].find('.');
    const auto found = jobs.find(line[0].substr(0, dot));
    if (found == jobs.end()) continue;
    SlurmStep step = found->second;
    if (!absl::SimpleAtoi(line[0].substr(dot + 1), &step.step)) continue;  // Such as 7.batch.
    step.first_node = first_node_of(line[1]);
    if (job == concat("slurm-", step.job, '.', step.step)) return {step};
    steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace farside::services
