#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "agent/link.hpp"
#include "bootstrap/messages.hpp"

namespace farside::services {

/// What this host's ranks expose, which is all that a restarted control service needs.
class ExposedParts {
 public:
  /// The request to send. Throws `Error` for a bad name.
  Request expose(int rank, const bootstrap::Expose& notice);
  Request withdraw(int rank, std::uint64_t handle);

  /// Whether the part's rank has been waiting for an answer, which it is now to get.
  bool confirm(int rank, std::uint64_t handle);

  /// What to say on a new stream.
  [[nodiscard]] std::vector<Request> restate() const;

 private:
  struct Entry {
    Request request;
    bool confirmed = false;
  };

  /// By rank and handle.
  std::map<std::pair<int, std::uint64_t>, Entry> parts_;
};

}  // namespace farside::services
