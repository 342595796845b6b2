#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/control_client.hpp"

namespace farside::services {

/// A job whose hosts have no processes. Each has the agent's own `ControlClient` on a connection of
/// its own and the agent's `AddressDirectory`, and checks what it is told. Each call returns when
/// all hosts are through, and throws `Error` if one is told something wrong or the time is up.
class SimulatedJob {
 public:
  /// Host 0, where `farside run --hosts` starts it.
  struct RealHost {
    int ranks = 0;
    /// What that finds as the agent of host 1.
    v1::Endpoint successor;
    /// A simulated rank's entry in the exchange of addresses.
    std::function<std::string(int rank)> entry_of;
  };

  struct Shape {
    int hosts = 0;
    int ranks_per_host = 0;
    /// Of one rank's transport address.
    int address_bytes = 0;
    std::optional<RealHost> real = std::nullopt;

    [[nodiscard]] int first_rank_of(int host) const {
      return host * ranks_per_host + (real && host != 0 ? real->ranks - ranks_per_host : 0);
    }
    [[nodiscard]] int size() const { return first_rank_of(hosts); }
  };

  SimulatedJob(Access control, std::string name, Shape shape);
  ~SimulatedJob();

  void join();
  /// Returns rank 0's entry.
  std::string exchange_addresses();
  /// Each host's first rank finds the addresses to which the rounds of `allocate` go.
  void find_partners();
  /// Every rank finds those of `count` ranks of other hosts.
  void find_peers(int count);
  void pass_barrier();

  /// Runs `question` on another thread, while the hosts say that all ranks wait in a barrier but
  /// for the last, which computes.
  void answer_during(const std::function<void()>& question);

  /// The last host reports that its last rank has died.
  void fail_last_rank();
  void await_dismissal();

  [[nodiscard]] EventLoop& loop() { return loop_; }

 private:
  class Host;

  /// Has each host `begin`, and runs until all have reached the step's end.
  void step(const char* what, const std::function<void(Host&)>& begin);
  void start_next();
  void run_until_all(const char* what, const int& count);
  [[nodiscard]] std::string entry_of(int rank) const;

  Access control_;
  std::string name_;
  Shape shape_;
  EventLoop loop_;
  std::vector<std::unique_ptr<Host>> hosts_;
  std::string first_entry_;
  std::size_t started_ = 0;
  int through_ = 0;
  int dismissed_ = 0;
};

}  // namespace farside::services
