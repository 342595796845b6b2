#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/link.hpp"
#include "bootstrap/messages.hpp"

namespace farside::services {

/// Which of this host's ranks are in which named groups, and their calls that await an answer. A
/// rank joins and leaves only by itself, so this is all that a restarted control service needs.
class GroupCalls {
 public:
  struct Caller {
    int rank;
    bootstrap::Group call;
    bool waits = true;
  };

  /// The request to send. Throws `Error` for a bad name, a second join or a needless leave.
  Request begin(int rank, const bootstrap::Group& call);

  /// Who has asked. Empty if the answer has come before.
  std::optional<Caller> complete(const v1::GroupAnswer& answer);

  /// Ends a call that the service has not answered. A join may still reach it, so that becomes a
  /// leave which nobody waits for, and `undo` is set to its request. Empty if it was answered.
  std::optional<Caller> give_up(std::uint64_t id, Request& undo);

  /// What to say on a new stream.
  [[nodiscard]] std::vector<Request> restate() const;

 private:
  [[nodiscard]] Request request_for(std::uint64_t id) const;

  /// A rank is added once its join has been answered, and removed as soon as it asks to leave. So
  /// restating these and then the open calls never undoes what the service has already done.
  std::map<std::string, std::set<int>> members_;
  std::map<std::uint64_t, Caller> open_;
  std::uint64_t last_id_ = 0;
};

}  // namespace farside::services
