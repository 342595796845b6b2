#pragma once

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// Right after `join`: acts on GASNET_BACKTRACE, GASNET_FREEZE_ON_ERROR and GASNET_FREEZE.
void prepare_debugging();

}  // namespace farside::gasnet
#pragma GCC visibility pop
