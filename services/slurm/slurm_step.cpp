#include "slurm/slurm_step.hpp"

#include <absl/strings/ascii.h>

#include <limits>

#include "base/failure.hpp"
#include "base/settings.hpp"
#include "common/names.hpp"

namespace farside::services {

std::string first_node_of(std::string_view list) {
  const auto refuse = [&] {
    fail(ErrorCode::kInvalidArgument, quote(list), " is not a Slurm node list such as n[1-4,7]");
  };
  std::string name;
  for (std::string_view rest = trim(list); !rest.empty() && rest.front() != ',';) {
    if (rest.front() != '[') {
      if (!absl::ascii_isgraph(rest.front()) || rest.front() == ']') refuse();
      name += rest.front();
      rest.remove_prefix(1);
      continue;
    }
    const std::size_t number_end = rest.find_first_not_of("0123456789", 1);
    const std::size_t end = rest.find_first_not_of("0123456789,-", 1);
    if (number_end == 1 || end == std::string_view::npos || rest[end] != ']') refuse();
    name += rest.substr(1, number_end - 1);
    rest.remove_prefix(end + 1);
  }
  if (name.empty()) refuse();
  return name;
}

SlurmStep SlurmStep::of_this_task() {
  const auto number = [](const char* name) {
    return integer_setting(name, 0, std::numeric_limits<std::uint32_t>::max()).value_or(0);
  };
  SlurmStep step{.job = number("SLURM_JOB_ID"),
                 .step = number("SLURM_STEP_ID"),
                 .restarts = number("SLURM_RESTART_COUNT"),
                 .first_node = first_node_of(text_setting("SLURM_STEP_NODELIST").value_or("")),
                 .spans_nodes = number("SLURM_STEP_NUM_NODES") > 1};
  step.on_first_node = !step.spans_nodes || text_setting("SLURMD_NODENAME") == step.first_node;
  return step;
}

std::vector<int> SlurmStep::ports() const {
  // Below the ports that Linux hands out by itself. The steps of one job, and of its neighbours in
  // the queue, get different first choices.
  constexpr int kFirst = 20'000;
  constexpr int kCount = 10'000;
  constexpr int kChoices = 4;
  std::vector<int> ports;
  for (int choice = 0; choice < kChoices; ++choice) {
    const std::int64_t place = 101 * job + step + 53 * restarts + choice * (kCount / kChoices);
    ports.push_back(kFirst + static_cast<int>(place % kCount));
  }
  return ports;
}

std::string SlurmStep::key_purpose(int port) const {
  return concat("slurm ", job, '.', step, '/', restarts, ' ', first_node, ':', port);
}

std::string SlurmStep::key(const Tokens& tokens, int port) const {
  return tokens.derive(key_purpose(port));
}

std::vector<Access> SlurmStep::candidates(const Tokens& tokens, const Tls& tls) const {
  std::vector<Access> candidates;
  for (const int port : ports()) {
    candidates.push_back({{first_node, port}, "Bearer " + key(tokens, port), tls});
  }
  return candidates;
}

}  // namespace farside::services
