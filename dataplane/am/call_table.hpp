#pragma once

#include <array>
#include <cstdint>
#include <farside/future.hpp>
#include <farside/handler.hpp>
#include <mutex>
#include <vector>

#include "am/am_sender.hpp"
#include "am/raw_sender.hpp"

namespace farside {

/// The typed layer's messages, and the results that its futures wait for.
class CallTable {
 public:
  explicit CallTable(AmSender& am_sender);

  template <class Write>
  [[gnu::always_inline]] void send(int rank, int handler, std::size_t bytes, Write write) {
    check(rank, handler, bytes);
    am_sender_.send<Lane::kRequest>(rank, envelope_for(handler, 0, bytes), bytes, write);
  }

  /// `send` for a small payload where there is nothing to wait for or complain of; else false.
  template <class Write>
  [[gnu::always_inline]] bool try_send(int rank, int handler, std::size_t bytes, Write write) {
    return handler != 0 &&
           am_sender_.try_ring<Lane::kRequest>(rank, envelope_for(handler, 0, bytes), bytes, write);
  }

  template <class Write>
  [[gnu::always_inline]] std::uint32_t call(int rank, int handler, std::size_t bytes, Write write) {
    check(rank, handler, bytes);
    const std::uint32_t number = open(rank);
    send_numbered<Lane::kRequest>(rank, handler, number, bytes, write);
    return number;
  }

  template <class Write>
  [[gnu::always_inline]] void answer(Token& token, std::size_t bytes, Write write) {
    Dispatcher::check_may_reply(token);
    check_medium_size(bytes);
    send_numbered<Lane::kReply>(token.source(), kResultHandler, token.arguments()[0], bytes, write);
  }

  [[nodiscard]] bool answered(std::uint32_t number);
  void take(std::uint32_t& number, detail::FunctionRef<void(const std::byte*)> read);
  void abandon(std::uint32_t number) noexcept;

 private:
  enum class State { kFree, kWaiting, kAbandoned, kAnswered };

  struct Slot {
    /// The result, unless it needs `large`.
    alignas(Envelope::kAlignment) std::array<std::byte, 48> small;
    std::vector<std::byte> large;
    State state = State::kFree;
    int rank = 0;
    std::uint32_t next_free = detail::kNoCall;
  };

  static Envelope envelope_for(int handler, std::uint8_t argument_count, std::size_t bytes) {
    return {.handler = static_cast<std::uint16_t>(handler),
            .argument_count = argument_count,
            .payload_bytes = static_cast<std::uint32_t>(bytes)};
  }

  void check(int rank, int handler, std::size_t bytes) const {
    am_sender_.check_rank(rank);
    if (handler == 0) [[unlikely]] {
      fail(ErrorCode::kUnknownHandler, "a message for a Handler that did not come from define");
    }
    check_medium_size(bytes);
  }

  template <Lane Which, class Write>
  [[gnu::always_inline]] void send_numbered(int rank, int handler, std::uint32_t number,
                                            std::size_t bytes, Write write) {
    am_sender_.send<Which>(rank, envelope_for(handler, 1, bytes), bytes, [=](std::byte* body) {
      write(body + Envelope::kAlignment);
      copy_bytes(body, bytes_of(number));
    });
  }

  std::uint32_t open(int rank) {
    const ProgressEngine::Lock held = engine_.lock();
    if (first_free_ == detail::kNoCall) [[unlikely]]
      grow();
    Slot& slot = slots_[first_free_];
    slot.state = State::kWaiting;
    slot.rank = rank;
    return std::exchange(first_free_, slot.next_free);
  }
  void grow();
  void give_up(std::uint32_t number) noexcept;
  void close(std::uint32_t number) noexcept;
  void on_result(Token& token);
  static void check_number(std::uint32_t number);

  AmSender& am_sender_;
  ProgressEngine& engine_;
  /// By call number. These need the engine's lock.
  std::vector<Slot> slots_;
  std::uint32_t first_free_ = detail::kNoCall;
  /// Calls that were abandoned without that lock.
  std::vector<std::uint32_t> deferred_;
  std::mutex deferred_mutex_;
};

}  // namespace farside
