#pragma once

#include <gasnetex.h>

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

void report_inlined_traffic_slowly();

/// Adds what the calling thread's inlined operations have counted to the job's metrics.
inline void report_inlined_traffic() {
  const struct farside_gex_thread& own = farside_gex_thread;
  if ((own.puts.operations | own.gets.operations | own.atomics.operations) != 0) {
    report_inlined_traffic_slowly();
  }
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
