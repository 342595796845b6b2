#include "support/jobs.hpp"

#include <deque>
#include <sstream>

#include "base/failure.hpp"

namespace farside::test {
namespace {

Result wait_for_all(std::deque<Process>& processes) {
  Result all{.code = 0};
  for (Process& process : processes) {
    const Result one = process.wait();
    if (all.code == 0) all.code = one.code;
    all.out += one.out;
    all.err += one.err;
  }
  return all;
}

}  // namespace

Command operator+(Command front, const Command& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Command cli(const Command& arguments) { return Command{FARSIDE_BINARY} + arguments; }

Command puppet(const std::string& steps) {
  Command command{PUPPET_BINARY};
  std::istringstream words(steps);
  for (std::string step; words >> step;) command.push_back(step);
  return command;
}

Command shell(const std::string& script) { return {"sh", "-c", script}; }

Command launch(int ranks, const Command& flags) {
  // Tests run side by side, and would all be bound to the same cores.
  return cli({"run", "--bind", "none", "-n", concat(ranks)}) + flags + Command{"--"};
}

Command host_of(const FreePort& control, int index, int hosts, int ranks) {
  return cli({"run", "--hosts", concat(hosts), "--host-index", concat(index), "--control",
              control.address(), "--job", "test", "-n", concat(ranks)});
}

std::vector<std::string> variables_of_layout(const std::string& name) {
  if (name == "Tcp") return {"FARSIDE_TRANSPORT=tcp"};
  if (name == "TcpPlain") return {"FARSIDE_TRANSPORT=tcp", "FARSIDE_ENCRYPTION=off"};
  if (name == "Ucx") return {"FARSIDE_TRANSPORT=ucx"};
  // As in a job too large for tables of all ranks, or for a connection to each.
  if (name == "Large") return {"FARSIDE_TABLED_RANKS=1"};
  if (name == "LargeTcp") {
    return {"FARSIDE_TABLED_RANKS=1", "FARSIDE_TRANSPORT=tcp", "FARSIDE_MAX_CONNECTIONS=4"};
  }
  if (name == "LargeUcx") return {"FARSIDE_TABLED_RANKS=1", "FARSIDE_TRANSPORT=ucx"};
  if (name != "UcxNative") return {};
  return {"FARSIDE_TRANSPORT=ucx", "FARSIDE_ENCRYPTION=off", "FARSIDE_UCX_RMA=native"};
}

Result run_job(int ranks, const Command& program, ProcessOptions options) {
  return run(launch(ranks) + program, std::move(options));
}

Result run_job_on_two_agents(int ranks, const Command& program, ProcessOptions options) {
  if (ranks == 1) return run_job(1, program, std::move(options));
  const FreePort port;
  std::optional<ControlService> control;
  std::deque<Process> processes;
  if (ranks % 2 == 0) {
    const Command rest = Command{"--embed-control", "--bind", "none", "--"} + program;
    for (int index = 0; index < 2; ++index) {
      processes.emplace_back(host_of(port, index, 2, ranks / 2) + rest, options);
    }
    return wait_for_all(processes);
  }

  // Uneven halves get spawned agents, so that those are tested too. Ranks
  // share one of those when they spell the control service's address alike.
  control.emplace(port);
  for (int rank = 0; rank < ranks; ++rank) {
    std::string address = port.address();
    if (rank > ranks / 2) address = concat("127.0.0.1:0", address.substr(address.find(':') + 1));
    ProcessOptions own = options;
    own.variables.insert(
        own.variables.end(),
        {concat("FARSIDE_RANK=", rank), concat("FARSIDE_SIZE=", ranks), "FARSIDE_JOB=test",
         concat("FARSIDE_CONTROL=", address), concat("FARSIDE_BIN=", FARSIDE_BINARY)});
    processes.emplace_back(program, std::move(own));
  }
  return wait_for_all(processes);
}

ControlService::ControlService(const FreePort& port, const Command& flags, ProcessOptions options)
    : Process(cli({"control", "--listen", port.address()}) + flags, std::move(options)) {
  if (!prints("listening on")) fail(ErrorCode::kSystem, "farside control did not start: ", err());
}

}  // namespace farside::test
