#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "auth/access.hpp"
#include "auth/tokens.hpp"

namespace farside::services {

/// One run of a Slurm step. A job that has no other control service has one on the step's first
/// node, at a port that every node and the login node can work out.
struct SlurmStep {
  /// From the variables that srun gives a task. Throws `Error`.
  static SlurmStep of_this_task();

  /// The service takes the first of these that is free.
  [[nodiscard]] std::vector<int> ports() const;

  /// What the service at `port` accepts. Anything may listen there, and what it learns from this
  /// opens no other port.
  [[nodiscard]] std::string key(const Tokens& tokens, int port) const;
  /// What `Tokens::derive` makes that key from.
  [[nodiscard]] std::string key_purpose(int port) const;

  /// A way in for each port.
  [[nodiscard]] std::vector<Access> candidates(const Tokens& tokens, const Tls& tls) const;

  std::int64_t job = 0;
  std::int64_t step = 0;
  /// After a requeue only this differs.
  std::int64_t restarts = 0;
  std::string first_node;
  bool spans_nodes = false;
  bool on_first_node = false;
};

/// The first name in a list such as `gpu[08-11,15],rack[1-2]n[1-4]`. Throws `Error`.
std::string first_node_of(std::string_view list);

}  // namespace farside::services
