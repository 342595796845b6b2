#pragma once

#include <cstdint>
#include <string>

#include "agent/page_reader.hpp"
#include "agent/trace_format.hpp"
#include "telemetry/trace_ring.hpp"

namespace farside::services {

/// Takes one rank's events out of its ring, as text. `offset` turns its times into the trace's.
class TraceReader {
 public:
  TraceReader(int rank, const telemetry::StatusPage& page, const telemetry::TraceRing& ring)
      : rank_(rank), page_(&page), ring_(&ring) {}

  /// Up to `most` events. False if more are there already.
  bool read(std::string& out, std::int64_t offset, std::uint64_t most);

  /// Later events are not read, and the wait that the rank is in ends here.
  void stop();

  [[nodiscard]] std::uint64_t lost() const { return lost_; }

 private:
  void write(TraceFormat& format, const telemetry::TraceEvent& event, std::int64_t offset,
             const LabelNames& names) const;

  int rank_;
  const telemetry::StatusPage* page_;
  const telemetry::TraceRing* ring_;
  bool named_ = false;
  std::uint64_t next_ = 0;
  std::optional<std::uint64_t> end_;
  std::optional<telemetry::TraceEvent> last_wait_;
  std::uint64_t lost_ = 0;
  std::uint64_t shown_lost_ = 0;
};

}  // namespace farside::services
