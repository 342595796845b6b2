#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "support/process.hpp"

namespace farside::test {

/// Hosts named node0, node1 and so on, each with a network, a /dev/shm and System V memory of its
/// own, and joined by a switch that leads nowhere else. Nothing of them outlives this object.
class Hosts {
 public:
  /// The switch's own address, for a control service.
  static constexpr const char* kSwitchAddress = "10.9.0.254";

  /// Why this machine cannot make hosts, if it cannot.
  static std::optional<std::string> obstacle();

  explicit Hosts(int count);

  /// What to put before a command to run it there. UCX is left to choose its device.
  [[nodiscard]] Command on(int host) const;
  [[nodiscard]] Command on_switch() const;

  static std::string address(int host);

  /// From now on the host drops this share of the packets that come to it or leave it, silently.
  void lose_packets(int host, int percent) const;
  /// Undoes every `lose_packets`.
  void lose_no_packets() const;
  [[nodiscard]] long packets_lost(int host) const;

  /// Takes the host's link down, so that it has no route to the others.
  void unplug(int host) const;

  /// The processes that run on the host.
  [[nodiscard]] std::vector<pid_t> processes(int host) const;
  /// Its shared memory and its Unix sockets, one on each line.
  [[nodiscard]] std::string litter(int host) const;

 private:
  /// Each keeps its namespaces alive for as long as its input is open.
  Process switch_;
  std::deque<Process> hosts_;
};

}  // namespace farside::test
