#pragma once

#include <string>

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// For `JoinOptions::describe_call`. Where a runtime such as Caffeine or Realm has called GASNet,
/// it names the call that the user's program has made to that runtime.
std::string describe_waiting_call();

}  // namespace farside::gasnet
#pragma GCC visibility pop
