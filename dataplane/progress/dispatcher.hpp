#pragma once

#include <array>
#include <cstdint>
#include <farside/detail/fast_path.hpp>
#include <farside/token.hpp>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "telemetry/message_log.hpp"
#include "transport/envelope.hpp"

namespace farside {

/// The bit of `detail::restrictions` that says a handler runs. The rest count held handler locks.
inline constexpr std::uint32_t kInHandler = 1U << 31;

/// Thrown by `Dispatcher::run` when a message cannot be handled.
struct HandlerFailure {
  std::string cause;
  /// The message is one that no correct rank sends. Otherwise a user's handler has failed.
  bool malformed = false;
};

/// The table of handlers, raw and typed, and the running of them.
class Dispatcher {
 public:
  using Function = std::function<void(Token&)>;
  /// Finds a long message's payload in this rank's segments, or throws `ProtocolError`.
  using FindLongTarget = std::function<std::span<std::byte>(const LongTarget&)>;

  static constexpr int kMaxHandlers = 1 << 16;
  static constexpr int kRawHandlers = 256;

  explicit Dispatcher(MessageLog& log) : log_(log) {}

  void find_long_targets_with(FindLongTarget find) { find_long_target_ = std::move(find); }

  /// Gets the token of a handler that has let the loss of a rank out, which is no failure of its
  /// own.
  std::function<void(const Token&, const Error&)> on_loss;

  void set(int index, std::string name, Function function);

  [[nodiscard]] bool has(int index) const noexcept {
    return static_cast<std::size_t>(index) < functions_.size() && functions_[index];
  }

  /// The one call that needs no lock, so that a sender can check its index.
  [[nodiscard]] bool has_raw(int index) const noexcept {
    return static_cast<std::size_t>(index) < raw_is_set_.size() && raw_is_set_[index];
  }

  /// Whether the program has added a handler.
  [[nodiscard]] bool has_users_handlers() const noexcept {
    return functions_.size() > kFirstLibraryHandler;
  }
  [[nodiscard]] bool has_typed_handlers() const noexcept {
    return functions_.size() > kRawHandlers;
  }
  /// `handler 'twice'`, or `handler 130`.
  [[nodiscard]] std::string describe(int index) const;

  [[gnu::always_inline]] void run(Lane lane, int source, const Envelope& envelope,
                                  std::byte* body) {
    Token token;
    token.arguments_ = {reinterpret_cast<const std::uint32_t*>(body), envelope.argument_count};
    token.payload_ = {body + envelope.payload_offset(), envelope.payload_bytes};
    token.source_ = source;
    token.handler_ = envelope.handler;
    token.is_long_ = envelope.is_long;
    token.state_ = lane == Lane::kRequest ? Token::State::kRequest : Token::State::kReply;
    const std::uint32_t outer = std::exchange(detail::restrictions, kInHandler);
    try {
      if (!has(envelope.handler)) [[unlikely]]
        fail_unknown();
      if (envelope.is_long != 0) [[unlikely]] {
        token.payload_ = find_long_target_(load<LongTarget>(token.payload_.data()));
      }
      functions_[envelope.handler](token);
      if (detail::restrictions != kInHandler) [[unlikely]]
        fail_still_locked();
    } catch (...) {
      detail::restrictions = outer;
      on_exception(token);
    }
    detail::restrictions = outer;
  }

  /// For the handler of a message's last piece: makes `token` the whole message, and runs that.
  void run_as(Token& token, int handler, std::span<const std::uint32_t> arguments,
              std::span<std::byte> payload) {
    token.handler_ = static_cast<std::uint16_t>(handler);
    token.arguments_ = arguments;
    token.payload_ = payload;
    if (!has(handler)) fail_unknown();
    functions_[handler](token);
  }

  /// Throws unless the token's handler may reply now.
  static void check_may_reply(const Token& token) {
    if (token.state_ != Token::State::kRequest || detail::restrictions != kInHandler) [[unlikely]] {
      fail_reply(token);
    }
  }

  static void note_reply(Token& token) noexcept { token.state_ = Token::State::kAnswered; }

 private:
  [[noreturn]] static void fail_unknown();
  [[noreturn]] static void fail_still_locked();
  [[noreturn]] static void fail_reply(const Token& token);
  /// In a `catch` block: throws `HandlerFailure`, or calls `on_loss`.
  [[gnu::cold]] void on_exception(const Token& token) const;

  MessageLog& log_;
  std::vector<Function> functions_;
  std::vector<std::string> names_;
  std::array<bool, kRawHandlers> raw_is_set_{};
  FindLongTarget find_long_target_;
};

}  // namespace farside
