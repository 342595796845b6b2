#include "agent/trace_reader.hpp"

#include "base/clock.hpp"
#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

using telemetry::TraceEvent;
using telemetry::TraceRing;

/// Equal at a message's sender and receiver, on any host.
std::uint64_t arrow_id(std::initializer_list<std::uint64_t> parts) {
  std::uint64_t id = 0;
  for (const std::uint64_t part : parts) {
    id = (id ^ part) * 0x9e37'79b9'7f4a'7c15 + 1;
    id ^= id >> 29;
  }
  return id;
}

}  // namespace

void TraceReader::stop() {
  end_ = ring_->count();
  if (const TraceEvent wait = present_wait(*page_); wait.what != 0) last_wait_ = wait;
}

bool TraceReader::read(std::string& out, std::int64_t offset, std::uint64_t most) {
  TraceFormat format(out, rank_);
  if (!std::exchange(named_, true)) format.name_rank(plain_text(host_name()));
  const std::uint64_t end = end_.value_or(ring_->count());
  if (next_ >= end && !last_wait_) return true;
  const LabelNames names(*page_);
  for (; next_ < end && most != 0; --most) {
    if (const std::optional<TraceEvent> event = ring_->read(next_)) {
      if (const std::uint64_t gap = lost_ - std::exchange(shown_lost_, lost_)) {
        format.loss(gap, static_cast<std::int64_t>(event->began_ns) + offset);
      }
      write(format, *event, offset, names);
      ++next_;
      continue;
    }
    const std::uint64_t count = ring_->count();
    const bool overwritten = count - next_ > TraceRing::kEvents;
    if (!overwritten && !end_) return true;  // It is being written.
    // Well ahead of the writer, so that a stretch of events is whole.
    const std::uint64_t resumed =
        overwritten ? std::clamp(count - TraceRing::kEvents / 2, next_ + 1, end) : next_ + 1;
    lost_ += resumed - std::exchange(next_, resumed);
  }
  if (next_ < end) return false;
  if (const std::uint64_t gap = lost_ - std::exchange(shown_lost_, lost_)) {
    format.loss(gap, static_cast<std::int64_t>(monotonic_ns()) + offset);
  }
  if (const auto wait = std::exchange(last_wait_, std::nullopt))
    write(format, *wait, offset, names);
  return true;
}

void TraceReader::write(TraceFormat& format, const TraceEvent& event, std::int64_t offset,
                        const LabelNames& names) const {
  const auto time = static_cast<std::int64_t>(event.began_ns + offset);
  const auto peer = static_cast<int>(event.subject);
  const auto own = static_cast<std::uint64_t>(rank_);
  switch (event.kind) {
    case TraceEvent::Kind::kWait:
      if (event.what >= telemetry::kWaitCauseNames.size()) return;
      return format.wait(title_of_wait(event, *page_), telemetry::kWaitCauseNames.at(event.what),
                         time, static_cast<std::int64_t>(event.ended_ns - event.began_ns));
    case TraceEvent::Kind::kSend:
      format.message(names[event.what], "send", time, peer);
      return format.arrow(true, arrow_id({own, event.subject, event.what, event.detail}), time);
    case TraceEvent::Kind::kHandle:
      format.message(names[event.what], "handle", time, peer);
      return format.arrow(false, arrow_id({event.subject, own, event.what, event.detail}), time);
    case TraceEvent::Kind::kAccess:
      if (event.what >= telemetry::kOperationNames.size()) return;
      return format.message(telemetry::kOperationNames.at(event.what), "access", time, peer,
                            "bytes", event.detail);
  }
}

}  // namespace farside::services
