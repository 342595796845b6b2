#include "telemetry/message_log.hpp"

#include <atomic>

#include "base/clock.hpp"
#include "transport/envelope.hpp"

namespace farside {

void MessageLog::name(std::uint64_t label, std::string_view text) noexcept {
  if (status_.name_count.get() == status_.names.size()) return;
  telemetry::LabelName& entry = status_.names[status_.name_count.get()];
  entry.label.set(label);
  text.copy(entry.text.data(), entry.text.size() - 1);
  std::atomic_thread_fence(std::memory_order_release);
  status_.name_count.add(1);
}

void MessageLog::note(int peer, std::uint64_t label, bool sent, std::uint64_t time_ns) noexcept {
  if (label == kTaggedHandlers || label == kTaggedHandlers + 1) return;
  const std::uint64_t number = status_.message_event_count.add_concurrently(1);
  telemetry::MessageEvent& event = status_.message_events[number % status_.message_events.size()];
  const std::uint64_t now = time_ns != 0 ? time_ns : monotonic_ns();
  event.time_ns.set(now);
  event.label.set(label);
  event.peer.set(peer);
  event.sent.set(sent ? 1 : 0);
  if (trace_ == nullptr) return;
  using Kind = telemetry::TraceEvent::Kind;
  const std::lock_guard held(mutex_);
  trace_->add({sent ? Kind::kSend : Kind::kHandle, now, label, static_cast<std::uint64_t>(peer),
               counts_[{peer, label, sent}]++});
}

}  // namespace farside
