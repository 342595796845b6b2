#pragma once

#include <array>
#include <farside/token.hpp>

#include "am/am_sender.hpp"

namespace farside {

inline void check_medium_size(std::size_t bytes) {
  if (bytes > kMaxMediumBytes) [[unlikely]] {
    fail(ErrorCode::kTooLarge, "a message's payload has ", bytes, " bytes; the limit is ",
         kMaxMediumBytes, ", so send more with a put or a long message");
  }
}

/// Checks and sends the raw layer's messages, as requests or as replies.
class RawSender {
 public:
  explicit RawSender(AmSender& am_sender) : am_sender_(am_sender), engine_(am_sender.engine()) {}

  /// Throws for what would keep any message from being sent.
  void check(int rank, int handler, Arguments arguments) const {
    am_sender_.check_rank(rank);
    if (handler < kFirstLibraryHandler || !engine_.dispatcher().has_raw(handler)) [[unlikely]] {
      fail(ErrorCode::kUnknownHandler, "a message to rank ", rank, " names handler ", handler,
           ", which is not registered; call register_handlers on every rank first");
    }
    if (arguments.size() > kMaxArguments && arguments.size() > max_arguments_of(handler))
        [[unlikely]] {
      fail(ErrorCode::kTooLarge, "a message has ", arguments.size(), " arguments; the limit is ",
           max_arguments_of(handler));
    }
  }

  /// A short message is a medium one with no payload.
  template <Lane Which>
  [[gnu::always_inline]] void send_medium(int rank, int handler, Arguments arguments,
                                          Bytes payload) {
    check(rank, handler, arguments);
    check_medium_size(payload.size());
    const Envelope envelope = envelope_for(handler, arguments, payload.size());
    am_sender_.send<Which>(rank, envelope, arguments.size_bytes() + payload.size(),
                           [=, offset = envelope.payload_offset()](std::byte* body) {
                             write_arguments(body, arguments);
                             copy_bytes(body + offset, payload);
                           });
  }

  /// `send_medium` for a request that must not wait. False if it has not been sent.
  bool try_send_medium(int rank, int handler, Arguments arguments, Bytes payload) {
    check(rank, handler, arguments);
    check_medium_size(payload.size());
    if (!am_sender_.deferred().empty()) [[unlikely]] {
      const ProgressEngine::Lock held = engine_.lock();
      if (am_sender_.deferred().has_any_for(rank, Lane::kRequest)) return false;
    }
    const Envelope envelope = envelope_for(handler, arguments, payload.size());
    return am_sender_.try_send(Lane::kRequest, rank, envelope,
                               arguments.size_bytes() + payload.size(), [&](std::byte* body) {
                                 write_arguments(body, arguments);
                                 copy_bytes(body + envelope.payload_offset(), payload);
                               });
  }

  /// Sends a short request that fits one slot, where there is nothing to wait for or complain of.
  [[gnu::always_inline]] bool try_request(int rank, int handler, Arguments arguments) {
    return arguments.size_bytes() <= shm::Slot::kBodyBytes && handler >= kFirstLibraryHandler &&
           engine_.dispatcher().has_raw(handler) &&
           am_sender_.try_ring<Lane::kRequest>(
               rank, envelope_for(handler, arguments, 0), arguments.size_bytes(),
               [=](std::byte* body) { write_arguments(body, arguments); });
  }

  /// Tells `to.rank` of a payload that has been put, or whose put has been started, at `to`.
  /// It must have passed `check`.
  template <Lane Which>
  void send_long(const detail::Place& to, std::uint64_t bytes, int handler, Arguments arguments) {
    Envelope envelope = envelope_for(handler, arguments, sizeof(LongTarget));
    envelope.is_long = 1;
    std::array<std::byte, Envelope::kMaxBodyBytes - kMaxMediumBytes + sizeof(LongTarget)> whole{};
    write_arguments(whole.data(), arguments);
    copy_bytes(whole.data() + envelope.payload_offset(),
               bytes_of(LongTarget{to.segment, to.offset, bytes}));
    am_sender_.send<Which, AmSender::Writer::kOwns>(
        to.rank, envelope, arguments.size_bytes(),
        [whole, size = envelope.body_bytes()](std::byte* body) {
          copy_bytes(body, {whole.data(), size});
        });
  }

 private:
  static Envelope envelope_for(int handler, Arguments arguments, std::size_t payload_bytes) {
    return {.handler = static_cast<std::uint16_t>(handler),
            .argument_count = static_cast<std::uint8_t>(arguments.size()),
            .payload_bytes = static_cast<std::uint32_t>(payload_bytes)};
  }

  static void write_arguments(std::byte* body, Arguments arguments) noexcept {
    // Word by word: for the usual few that beats a call of memcpy.
    for (std::uint32_t argument : arguments) {
      asm("" : "+r"(argument));  // keeps the compiler from making that call after all
      copy_bytes(body, bytes_of(argument));
      body += sizeof argument;
    }
  }

  AmSender& am_sender_;
  ProgressEngine& engine_;
};

}  // namespace farside
