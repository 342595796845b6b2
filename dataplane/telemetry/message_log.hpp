#pragma once

#include <cstdint>
#include <string_view>

#include "telemetry/status_page.hpp"

namespace farside {

/// Puts the names of handlers and opcodes, and on request each message, on the status page.
class MessageLog {
 public:
  MessageLog(telemetry::StatusPage& status, bool on) noexcept : status_(status), on_(on) {}

  [[nodiscard]] bool on() const noexcept { return on_; }

  /// One thread at a time.
  void name(std::uint64_t label, std::string_view text) noexcept;

  /// A tagged message is logged once, by its opcode, and not by the handlers that carry it.
  void note_sent(int peer, std::uint64_t label) noexcept { note(peer, label, true); }
  void note_handled(int peer, std::uint64_t label) noexcept { note(peer, label, false); }

 private:
  void note(int peer, std::uint64_t label, bool sent) noexcept;

  telemetry::StatusPage& status_;
  bool on_;
};

}  // namespace farside
