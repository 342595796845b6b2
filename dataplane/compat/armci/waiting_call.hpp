#pragma once

#include <string>

namespace farside::armci {

/// For `JoinOptions::describe_call`: the Global Arrays call that the thread is in, or else the
/// ARMCI call, and its callers.
std::string describe_waiting_call();

}  // namespace farside::armci
