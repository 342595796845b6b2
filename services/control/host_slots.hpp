#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "control/roster.hpp"

namespace farside::services {

/// The hosts of a job that `farside run --hosts` starts. Each knows only its index and how many
/// ranks it has, so the ranks' numbers and the job's size are known once all hosts are here.
class HostSlots {
 public:
  struct Share {
    Host* host;
    int first_rank;
    int ranks;
  };

  /// `unplaced` if the host has yet to hear of its ranks. Throws `Error` if its index is taken, or
  /// it disagrees on the number of hosts.
  void take(Host& host, const v1::HostSlot& slot, bool unplaced);
  void release(const Host& host);

  [[nodiscard]] bool has_unplaced() const { return unplaced_ != 0; }
  [[nodiscard]] bool full() const { return std::ssize(taken_) == hosts_; }

  /// Both need `full()`. The second gives the unplaced hosts, which then count as placed.
  [[nodiscard]] std::int64_t size() const;
  std::vector<Share> place();

  /// Such as `its 4 hosts; missing: host indexes 1,3`.
  [[nodiscard]] std::string describe_missing() const;

 private:
  struct Taken {
    Host* host;
    int ranks;
    bool unplaced;
  };

  int hosts_ = 0;
  int unplaced_ = 0;
  /// By index.
  std::map<int, Taken> taken_;
};

}  // namespace farside::services
