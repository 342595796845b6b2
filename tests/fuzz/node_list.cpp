// Slurm's lists of nodes.

#include "slurm/slurm_step.hpp"
#include "target.hpp"

namespace farside::fuzz {

std::vector<std::string> seeds() { return {"node7", "gpu[08-11,15],rack[1-2]n[1-4]", " a,b\n"}; }

void try_input(std::string_view input) {
  const std::string name = services::first_node_of(input);
  require(!name.empty() && name.find_first_of("[], ") == std::string::npos, "it is one name");
  require(accepted([&] { return services::first_node_of(name); }) == name,
          "a name is a list of itself");
}

}  // namespace farside::fuzz
