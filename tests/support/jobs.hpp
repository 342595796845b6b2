#pragma once

#include <string>

#include "support/network.hpp"
#include "support/process.hpp"

namespace farside::test {

/// `farside` of this build, with these arguments.
Command cli(const Command& arguments);

Command operator+(Command front, const Command& back);

/// The program of puppet.cpp, with these steps, separated by spaces.
Command puppet(const std::string& steps);

Command shell(const std::string& script);

/// `farside run` of `ranks` unbound ranks, up to the program.
Command launch(int ranks, const Command& flags = {});

/// `farside run` for one host of the job "test" that meets at `control`, up to but without `--`.
Command host_of(const FreePort& control, int index, int hosts, int ranks);

/// The variables that send all of a job's traffic one way: `Tcp`, `TcpPlain`, `Ucx` or `UcxNative`.
/// Any other name has none.
std::vector<std::string> variables_of_layout(const std::string& name);

/// Runs `program` as a job of `ranks` ranks under one launcher.
Result run_job(int ranks, const Command& program, ProcessOptions options = {});

/// Runs `program` as a job of `ranks` ranks under two agents, so that traffic between the halves
/// crosses the network. The first has the larger half; one rank makes one agent. The result has all
/// the output, and the first exit code that is not 0.
Result run_job_on_two_agents(int ranks, const Command& program, ProcessOptions options = {});

/// `farside control` on `port`, ready for calls.
class ControlService : public Process {
 public:
  explicit ControlService(const FreePort& port, const Command& flags = {},
                          ProcessOptions options = {});
};

}  // namespace farside::test
