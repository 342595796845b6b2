#pragma once

#include <array>
#include <cstdint>
#include <farside/future.hpp>
#include <farside/handler.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "am/am_sender.hpp"
#include "am/large_messages.hpp"

namespace farside {

/// The typed layer's messages, and the results that its futures wait for.
class CallTable {
 public:
  explicit CallTable(AmSender& am_sender);

  // These four are for payloads of up to `kMaxMediumBytes`, and the first three for no handler.

  template <class Write>
  [[gnu::always_inline]] void send(int rank, int handler, std::size_t bytes, Write write) {
    check(rank, handler);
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
    check(rank, handler);
    const std::uint32_t number = open(rank);
    try {
      send_numbered<Lane::kRequest>(rank, handler, number, bytes, write);
    } catch (const Error& error) {
      close_unsent(number, error);
      throw;
    }
    return number;
  }

  template <class Write>
  [[gnu::always_inline]] void answer(Token& token, std::size_t bytes, Write write) {
    Dispatcher::check_may_reply(token);
    send_numbered<Lane::kReply>(token.source(), kResultHandler, token.arguments()[0], bytes, write);
  }

  /// `send`, or with `wants_result` a `call`, of any size and in a handler too.
  std::uint32_t request(int rank, int handler, bool wants_result, std::size_t bytes,
                        detail::PayloadWriter write);
  void answer_large(Token& token, std::size_t bytes, detail::PayloadWriter write);
  /// The result of call `number` will be the token's answer. It takes the call over.
  void forward(Token& token, std::uint32_t number);

  /// These two throw for a number that no `define` has given, and one that is no future's.
  void check_defined(int handler) const;
  void check_open(std::uint32_t number) const;

  [[nodiscard]] bool answered(std::uint32_t number);
  /// A `deadline_ns` of 0 is none.
  std::optional<std::size_t> wait_for_any(std::span<const std::uint32_t> numbers,
                                          std::uint64_t deadline_ns);
  void take(std::uint32_t& number, detail::FunctionRef<void(Bytes)> read);
  void read_later(std::uint32_t number, std::function<void(Bytes)> read);
  void abandon(std::uint32_t number) noexcept;

  /// Fails the calls to these ranks, and answers none of theirs. Needs the engine's lock.
  void fail_lost(std::span<const int> sorted_ranks);

 private:
  enum class State { kFree, kWaiting, kForwarded, kHasReader, kAbandoned, kAnswered };

  struct Slot {
    /// The result, unless it needs `large`.
    alignas(Envelope::kAlignment) std::array<std::byte, 48> small;
    std::vector<std::byte> large;
    std::size_t bytes = 0;
    State state = State::kFree;
    /// Who has been called.
    int rank = 0;
    /// With `kForwarded`, who gets the result, as that of its `next`.
    int origin = 0;
    /// With `kAnswered`, a rank whose loss has ended the call. The result is then the error's text.
    int lost_rank = Error::kNoRank;
    /// With `kFree`, the next free slot.
    std::uint32_t next = detail::kNoCall;

    [[nodiscard]] Bytes result() const noexcept {
      return {large.empty() ? small.data() : large.data(), bytes};
    }
    [[nodiscard]] Error loss() const {
      return {
          ErrorCode::kRankLost, lost_rank, {reinterpret_cast<const char*>(large.data()), bytes}};
    }
  };

  static Envelope envelope_for(int handler, std::uint8_t argument_count, std::size_t bytes) {
    return {.handler = static_cast<std::uint16_t>(handler),
            .argument_count = argument_count,
            .payload_bytes = static_cast<std::uint32_t>(bytes)};
  }

  void check(int rank, int handler) const {
    am_sender_.check_rank(rank);
    if (handler == 0) [[unlikely]] {
      fail(ErrorCode::kUnknownHandler, "a message for a Handler that did not come from define");
    }
  }

  template <Lane Which, class Write>
  [[gnu::always_inline]] void send_numbered(int rank, int handler, std::uint32_t number,
                                            std::size_t bytes, Write write) {
    am_sender_.send<Which>(rank, envelope_for(handler, 1, bytes), bytes, [=](std::byte* body) {
      write(body + Envelope::kAlignment);
      copy_bytes(body, bytes_of(number));
    });
  }
  /// For a handler, and a payload of up to `kMaxMediumBytes`. `number` may be `kNoCall`.
  void send_or_defer(Lane lane, int rank, int handler, std::uint32_t number, std::size_t bytes,
                     detail::PayloadWriter write);
  void pass_on(int rank, std::uint32_t number, Bytes result);
  /// Answers call `number` of `rank` with the loss of another.
  void pass_on(int rank, std::uint32_t number, const Error& loss);
  void fail_call(std::uint32_t number, const Error& loss);
  [[gnu::noinline]] void on_failure(Token& token);
  [[gnu::cold]] void close_unsent(std::uint32_t number, const Error& error);

  std::uint32_t open(int rank) {
    const ProgressEngine::Lock held = engine_.lock();
    if (first_free_ == detail::kNoCall) [[unlikely]]
      grow();
    Slot& slot = slots_[first_free_];
    slot.state = State::kWaiting;
    slot.rank = rank;
    return std::exchange(first_free_, slot.next);
  }
  void grow();
  void give_up(std::uint32_t number) noexcept;
  void close(std::uint32_t number) noexcept;
  void on_result(Token& token);
  [[gnu::noinline]] void on_unawaited_result(std::uint32_t number, Bytes result);
  static void check_number(std::uint32_t number);

  AmSender& am_sender_;
  ProgressEngine& engine_;
  LargeMessages large_;
  /// By call number. These need the engine's lock.
  std::vector<Slot> slots_;
  std::uint32_t first_free_ = detail::kNoCall;
  std::map<std::uint32_t, std::function<void(Bytes)>> readers_;
  /// Counts the calls that `fail_call` has ended.
  std::uint64_t failures_ = 0;
  /// Calls that were abandoned without that lock.
  std::vector<std::uint32_t> abandoned_;
  std::mutex abandoned_mutex_;
};

}  // namespace farside
