#pragma once

#include <string>

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// Right after `join`: acts on GASNET_BACKTRACE, GASNET_FREEZE_ON_ERROR and GASNET_FREEZE.
void prepare_debugging();

/// For `JoinOptions::describe_call`.
std::string describe_waiting_call();

}  // namespace farside::gasnet
#pragma GCC visibility pop
