#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>

#include "am/am_sender.hpp"

namespace farside {

/// Typed messages past `kMaxMediumBytes`. They go in pieces, and the last one runs the handler.
class LargeMessages {
 public:
  explicit LargeMessages(AmSender& am_sender);

  /// `call` is the number of the call, or `detail::kNoCall`. With `defers` it is as
  /// `AmSender::send_or_defer`.
  void send(Lane lane, int rank, int handler, std::uint32_t call, Bytes payload, bool defers);
  /// Drops the messages that a lost rank has begun. Needs the engine's lock.
  void forget_sender(int rank) { partials_.erase(rank); }

 private:
  /// Each piece's arguments.
  struct Header {
    std::uint64_t total_bytes;
    /// The sender's number for the message, since its threads and handlers may interleave several.
    std::uint32_t number;
    std::uint32_t call;
    std::uint32_t handler;
    std::uint32_t unused = 0;
  };
  struct Partial {
    /// It takes memory only as it is filled.
    std::unique_ptr<std::byte[]> payload;
    std::uint64_t bytes = 0;
    std::uint64_t filled = 0;
  };

  void on_piece(Token& token);

  AmSender& am_sender_;
  std::atomic<std::uint32_t> sent_ = 0;
  /// By sender, and then by number. Needs the engine's lock.
  std::map<int, std::map<std::uint32_t, Partial>> partials_;
};

}  // namespace farside
