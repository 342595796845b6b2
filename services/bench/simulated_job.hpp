#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "agent/control_client.hpp"

namespace farside::services {

/// A job whose hosts have no processes. Each has the agent's own `ControlClient` on a connection of
/// its own, and checks what it is told. Each call returns when all hosts are through, and throws
/// `Error` if one is told something wrong or the time is up.
class SimulatedJob {
 public:
  struct Shape {
    int hosts = 0;
    int ranks_per_host = 0;
    /// Of one rank's transport address.
    int address_bytes = 0;

    [[nodiscard]] int size() const { return hosts * ranks_per_host; }
  };

  SimulatedJob(Access control, std::string name, const Shape& shape);
  ~SimulatedJob();

  void join();
  /// As ranks do it: a broadcast of the job's key, and an all-gather of their addresses.
  void exchange_addresses();
  void pass_barrier();

  /// Runs `question` on another thread, while the hosts say that all ranks wait in a barrier but
  /// for the last, which computes.
  void answer_during(const std::function<void()>& question);

  /// The last host reports that its last rank has died.
  void fail_last_rank();
  void await_dismissal();

 private:
  class Host;

  /// Has each host `begin`, and runs until all have reached the step's end.
  void step(const char* what, const std::function<void(Host&)>& begin);
  void run_until_all(const char* what, const int& count);

  Access control_;
  std::string name_;
  Shape shape_;
  EventLoop loop_;
  std::vector<std::unique_ptr<Host>> hosts_;
  int through_ = 0;
  int dismissed_ = 0;
};

}  // namespace farside::services
