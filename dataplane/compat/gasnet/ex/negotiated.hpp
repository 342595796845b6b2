#pragma once

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// Whether the calling thread is between a Prepare call and its Commit or Cancel.
bool has_prepared_message();

}  // namespace farside::gasnet
#pragma GCC visibility pop
