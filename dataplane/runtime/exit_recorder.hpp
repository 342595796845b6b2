#pragma once

#include "telemetry/status_page.hpp"

namespace farside {

/// The process notes on the status page the signal or the exit code that ends it.
/// That is for an agent which is not its parent, and has no other way to learn them. Signals that
/// the program handles or ignores are left alone.
///
/// Under `farside run` that ends with this object. Otherwise it lasts beyond `finish()`, and the
/// process then also waits at its end until the agent has passed that on, since Slurm kills the
/// agent as soon as a node's tasks have exited.
class ExitRecorder {
 public:
  ExitRecorder(telemetry::StatusPage& status, int agent_socket);
  ExitRecorder(const ExitRecorder&) = delete;
  ExitRecorder& operator=(const ExitRecorder&) = delete;
  ~ExitRecorder();

 private:
  int agent_socket_;
};

}  // namespace farside
