#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "control/roster.hpp"

namespace farside::services {

/// The named groups of one job. A group exists while it has members.
class Groups {
 public:
  /// Takes the members that a host had before this service knew the job.
  void restore(const std::string& name, std::span<const int> ranks);

  /// Acts at once, and keeps the answer for `answer_all`. The rank must be the host's. Throws
  /// `Error` for a malformed call.
  void call(Host& host, const v1::GroupCall& call);

  /// Takes the ranks out of every group.
  void remove(std::span<const int> ranks);

  /// For when every host has told its members, and the lists are whole.
  void answer_all();

  /// Ascending.
  [[nodiscard]] std::set<int> members_of(const std::string& name) const {
    const auto group = members_.find(name);
    return group == members_.end() ? std::set<int>() : group->second;
  }

 private:
  struct Asked {
    std::string name;
    std::string refusal;
  };

  std::map<std::string, std::set<int>> members_;
  /// By host and call id, so that a call that is repeated is answered once.
  std::map<std::pair<Host*, std::uint64_t>, Asked> unanswered_;
};

}  // namespace farside::services
