#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>
#include <tuple>

#include "telemetry/status_page.hpp"
#include "telemetry/trace_ring.hpp"

namespace farside {

/// Puts the names of handlers and opcodes, and on request each message, on the status page.
class MessageLog {
 public:
  /// With a `trace`, which may be null, the messages go there too.
  MessageLog(telemetry::StatusPage& status, bool on, telemetry::TraceRing* trace = nullptr) noexcept
      : status_(status), on_(on), trace_(trace) {}

  [[nodiscard]] bool on() const noexcept { return on_; }

  /// One thread at a time.
  void name(std::uint64_t label, std::string_view text) noexcept;

  /// A tagged message is logged once, by its opcode, and not by the handlers that carry it.
  /// `time_ns` is 0 for now.
  void note_sent(int peer, std::uint64_t label, std::uint64_t time_ns = 0) noexcept {
    note(peer, label, true, time_ns);
  }
  void note_handled(int peer, std::uint64_t label) noexcept { note(peer, label, false, 0); }

 private:
  void note(int peer, std::uint64_t label, bool sent, std::uint64_t time_ns) noexcept;

  telemetry::StatusPage& status_;
  bool on_;
  telemetry::TraceRing* trace_;
  std::mutex mutex_;
  /// For the trace: how many messages there have been of each peer, label and direction.
  std::map<std::tuple<int, std::uint64_t, bool>, std::uint64_t> counts_;
};

}  // namespace farside
