#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "bootstrap/launch_info.hpp"

namespace farside::bootstrap {

/// Where `farside agent` finds its listening socket.
inline constexpr int kAgentListenerFd = 3;

/// Starts `farside agent` for the placement's job, as a process that is not the caller's child.
/// Throws `Error`.
void spawn_agent(const Fd& listener, const LaunchInfo& info);

/// Replaces this process with `farside run -n ranks` of its own program. Throws `Error`.
[[noreturn]] void exec_launcher(int ranks, std::span<const std::string> arguments);

/// This process's environment, in which `variables` (`NAME=value`) replace those of their names.
std::vector<std::string> environment_with(std::vector<std::string> variables);

/// Pointers into `strings` and a null, as exec takes them.
std::vector<char*> c_strings(std::vector<std::string>& strings);

/// Starts `command` with `gift` as its `kAgentListenerFd`. `action` is for the error.
pid_t spawn_service(std::vector<std::string> command, const Fd& gift,
                    std::vector<std::string> variables, std::string_view action);

}  // namespace farside::bootstrap
