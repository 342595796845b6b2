#include "gateway/counters.hpp"

namespace farside::services {

Metrics GatewayCounters::metrics() const {
  Metrics metrics = describe_process("gateway");
  Family("farside_gateway_calls_in_progress", "Calls in progress, subscriptions included.")
      .add({}, calls_in_progress)
      .append_to(metrics);
  Family("farside_gateway_bytes_total", "Bytes of jobs' memory that were read or written.")
      .add({{"direction", "read"}}, static_cast<double>(bytes_read))
      .add({{"direction", "written"}}, static_cast<double>(bytes_written))
      .append_to(metrics);
  Family("farside_gateway_dropped_frames_total", "Frames that a subscriber was not ready for.")
      .add({}, static_cast<double>(dropped_frames))
      .append_to(metrics);
  return metrics;
}

}  // namespace farside::services
